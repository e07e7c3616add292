//! Inputs whose cost must grow with their size, and no faster. Each is run at two sizes, with no cluster.

use serde_json::{Value, json};

use crate::support::objects::{cluster_role, cluster_role_binding, rule, subject};
use crate::support::{file, oversized, yaml_stream};
use crate::table::Table;
use crate::{Bench, shapes};

/// What it is, and the roles and bindings that give the user `count` rules.
type Grant = (&'static str, fn(usize) -> Vec<Value>);

const GRANTS: [Grant; 3] = [
    ("rules held by one role", |count| {
        bound(cluster_role("held", &rules(count)), "someone").to_vec()
    }),
    ("rules held by a role each", |count| {
        let roles = oversized::names(count).into_iter().zip(rules(count));
        roles
            .flat_map(|(name, rule)| bound(cluster_role(&name, &[rule]), "someone"))
            .collect()
    }),
    ("rules held by an aggregated role each", |count| {
        let mut objects = Vec::new();
        for (name, rule) in oversized::names(count).into_iter().zip(rules(count)) {
            let mut member = cluster_role(&format!("{name}-member"), &[rule]);
            member["metadata"]["labels"] = json!({"aggregate-to": name});
            let mut role = cluster_role(&name, &[]);
            role["aggregationRule"] =
                json!({"clusterRoleSelectors": [{"matchLabels": {"aggregate-to": name}}]});
            objects.push(member);
            objects.extend(bound(role, "someone"));
        }
        objects
    }),
];

fn rules(count: usize) -> Vec<Value> {
    let names = oversized::names(count);
    names
        .iter()
        .map(|name| rule("get list", "example.com", name))
        .collect()
}

fn bound(role: Value, user: &str) -> [Value; 2] {
    let name = role["metadata"]["name"].as_str().unwrap();
    let binding = cluster_role_binding(name, &role, &subject("User", user));
    [role, binding]
}

pub fn with_size(bench: &Bench) {
    let mut table = Table::new("Growth");
    let measure = |words: String| {
        let check = bench.preflight(&format!("check --offline --as someone {words}"));
        bench.measure(&bench.cluster.admin, &check, 1)
    };
    for (name, grant) in GRANTS {
        for count in [900, 9000] {
            table.row(&format!("{count} {name}"), || {
                let pending = file(yaml_stream(&grant(count)));
                let written = bound(cluster_role("written", &rules(count)), "another");
                let manifests = file(yaml_stream(&written));
                let (pending, manifests) = (pending.path().display(), manifests.path().display());
                measure(format!("--pending {pending} --manifests {manifests}"))
            });
        }
    }
    for (name, flags, shape) in shapes::ALL {
        for count in [300, 3000] {
            table.row(&format!("{count} {name}"), || {
                let objects =
                    Vec::from_iter(oversized::names(count).iter().flat_map(|name| shape(name)));
                let manifests = file(yaml_stream(&objects));
                let inputs = flags
                    .iter()
                    .map(|flag| format!(" {flag} {}", manifests.path().display()));
                measure(format!(
                    "--installer helm4 --release web{}",
                    inputs.collect::<String>()
                ))
            });
        }
    }
    for (count, format) in [
        (200, "text"),
        (2000, "text"),
        (2000, "junit"),
        (2000, "rbac"),
    ] {
        table.row(
            &format!("kiali refused in {count} namespaces, as {format}"),
            || {
                let values = file(oversized::kiali_in(count));
                measure(format!(
                    "-o {format} --template kiali -f {}",
                    values.path().display()
                ))
            },
        );
    }
}
