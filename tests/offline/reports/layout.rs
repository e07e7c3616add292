//! What the text report leads with, and what it tells once.

use serde_json::Value;

use crate::support::objects::{self, account_subject, cluster_role, cluster_role_binding, rule};
use crate::support::{Run, preflight, yaml_stream};

fn install(objects: &[Value], flags: &str) -> Run {
    preflight("check --offline --as ci -n shop --installer helm4 --release web --manifests -")
        .words(flags)
        .stdin(yaml_stream(objects))
        .exits(1)
}

fn bound_roles(count: usize) -> Vec<Value> {
    let mut objects = vec![objects::service_account("web")];
    for index in 0..count {
        let rules = [
            rule("get list", "", "secrets"),
            rule("watch", &format!("g{index}.example.com"), "*"),
        ];
        let role = cluster_role(&format!("web-{index}"), &rules);
        let subject = account_subject("shop", "web");
        objects.push(cluster_role_binding(
            &format!("web-{index}"),
            &role,
            &subject,
        ));
        objects.push(role);
    }
    objects
}

#[test]
fn a_refused_install_is_told_by_its_objects() {
    install(&bound_roles(1), "")
        .says("permissions to install web")
        .says("2 objects are outside namespace shop")
        .says("cannot create, get, patch  ClusterRole/web-0")
        .says("1 object is in namespace shop")
        .says("these read every Secret")
        .says("it amounts to cluster admin")
        .never_says("Helm reads each object first");
    install(&bound_roles(1), "--verbose").says("Helm reads each object first");
}

#[test]
fn the_steps_of_a_hook_that_cannot_be_created_are_not_told_apart() {
    let mut hook = cluster_role("setup", &[]);
    hook["metadata"]["annotations"]["helm.sh/hook"] = "pre-install".into();
    install(&[hook], "")
        .says("cannot create, delete, list, patch, watch  ClusterRole/setup")
        .never_says("Helm deletes a hook");
}

#[test]
fn a_harmless_grant_is_not_called_cluster_admin() {
    install(&[objects::config_map("web")], "")
        .says("-o fix")
        .never_says("cluster admin");
}

#[test]
fn many_roles_make_no_longer_report() {
    let printed = install(&bound_roles(40), "")
        .says("80 objects are outside")
        .stdout;
    assert!(printed.lines().count() <= 30, "{printed}");
}

#[test]
fn a_permission_stands_under_each_cause_and_a_hint_once() {
    let need = |because: &str| {
        format!(
            "{{because: {because}, hint: ask the platform team, rules: [{{apiGroups: [''], resources: [pods], verbs: [list]}}]}}"
        )
    };
    let template = format!(
        "needs: [{}, {}]",
        need("metrics are on"),
        need("logs are on")
    );
    let printed = preflight("check --offline --as ci -n shop --template /dev/stdin")
        .stdin(template)
        .exits(1)
        .says("lacks 1 of 1")
        .says("logs are on\n  cannot list  pods")
        .says("metrics are on\n  cannot list  pods")
        .stdout;
    assert_eq!(printed.matches("ask the platform team").count(), 1);
}
