//! The embedded copy of a stock cluster's APIs and RBAC is what the real server has.
//!
//! After a change of the pinned server, run this with `RBAC_PREFLIGHT_TEST_BLESS=1` to rewrite the copy.

use serde_json::{Value, json};

use crate::support::objects::*;
use crate::support::{Cluster, items, repository, text, yaml_stream};

#[test]
fn the_embedded_apis_and_rbac_are_the_servers() {
    // Without controllers, aggregated roles stay as the server writes them.
    let cluster = Cluster::private().current().start();
    matches("apis.jsonl", &apis(&cluster));
    matches("rbac.jsonl", &rbac(&cluster));
}

#[test]
#[ignore = "make test-full runs it"]
fn what_is_certain_of_an_unread_built_in_role_holds_on_both_servers() {
    let exact = [
        "cluster-admin",
        "system:auth-delegator",
        "system:discovery",
        "system:public-info-viewer",
    ];
    for options in [Cluster::private().old(), Cluster::private().current()] {
        let cluster = options.controllers().start();
        for name in exact.into_iter().chain(["admin", "edit", "view"]) {
            let account = cluster.new_account("binder");
            cluster.grant_cluster_wide(
                &account,
                &json!([rule("create patch", RBAC, "clusterrolebindings")]).to_string(),
            );
            let role = cluster_role(name, &[]);
            let binding = yaml_stream([&cluster_role_binding(
                &account.namespace,
                &role,
                &subject("User", "someone"),
            )]);
            let check = || {
                account
                    .preflight("check --installer kubectl-ssa --manifests -")
                    .stdin(&binding)
            };
            let apply = || {
                account
                    .kubectl("apply --server-side --validate=false -f -")
                    .stdin(&binding)
            };
            // Every account holds the two roles for discovery.
            if !["system:discovery", "system:public-info-viewer"].contains(&name) {
                check().exits(1);
                apply().exits(1);
            }
            let live = cluster
                .get(&format!("/apis/{RBAC}/v1/clusterroles/{name}"))
                .unwrap();
            cluster.grant_cluster_wide(&account, &live["rules"].to_string());
            // Other roles may have added to an aggregated one.
            check().exits(if exact.contains(&name) { 0 } else { 3 });
            apply().succeeds();
        }
    }
}

#[track_caller]
fn matches(file: &str, served: &[Value]) {
    let path = repository("src/rbac/stock").join(file);
    if std::env::var_os("RBAC_PREFLIGHT_TEST_BLESS").is_some() {
        std::fs::write(
            &path,
            served
                .iter()
                .map(|line| format!("{line}\n"))
                .collect::<String>(),
        )
        .unwrap();
    }
    let embedded = std::fs::read_to_string(path).unwrap();
    let embedded: Vec<Value> = embedded
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    for (lines, others, side) in [
        (served, &embedded[..], "the server"),
        (&embedded, served, file),
    ] {
        let alone: Vec<_> = lines
            .iter()
            .filter(|line| !others.contains(line))
            .map(Value::to_string)
            .collect();
        assert!(alone.is_empty(), "only {side} has:\n{}", alone.join("\n"));
    }
}

fn apis(cluster: &Cluster) -> Vec<Value> {
    let mut versions = vec![(String::new(), "v1".to_owned())];
    for group in items(&cluster.get("/apis").unwrap()["groups"]) {
        let name = text(&group["name"]);
        versions.extend(
            items(&group["versions"])
                .iter()
                .map(|v| (name.to_owned(), text(&v["version"]).to_owned())),
        );
    }
    let mut apis = Vec::new();
    for (group, version) in versions {
        let path = if group.is_empty() {
            "/api/v1".into()
        } else {
            format!("/apis/{group}/{version}")
        };
        let list = cluster.get(&path).unwrap();
        let resources = items(&list["resources"]);
        for resource in resources
            .iter()
            .filter(|resource| !text(&resource["name"]).contains('/'))
        {
            let stem = format!("{}/", text(&resource["name"]));
            let subresources: Vec<_> = resources
                .iter()
                .filter_map(|r| text(&r["name"]).strip_prefix(&stem))
                .collect();
            let mut api = json!({
                "group": group, "version": version, "resource": resource["name"], "kind": resource["kind"],
                "namespaced": resource["namespaced"], "subresources": subresources,
                "shortNames": items(&resource["shortNames"]), "categories": items(&resource["categories"]),
            });
            if !items(&resource["verbs"]).contains(&json!("delete")) {
                api["lacksDelete"] = true.into();
            }
            apis.push(api);
        }
    }
    apis
}

fn rbac(cluster: &Cluster) -> Vec<Value> {
    let mut objects = Vec::new();
    for kind in ["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"] {
        for mut object in cluster.list(&format!("/apis/{RBAC}/v1/{}s", kind.to_lowercase())) {
            object["apiVersion"] = format!("{RBAC}/v1").into();
            object["kind"] = kind.into();
            let metadata = &mut object["metadata"];
            metadata["labels"]
                .as_object_mut()
                .unwrap()
                .remove("kubernetes.io/bootstrapping");
            let is_kept = |field: &str, value: &Value| {
                ["name", "namespace", "labels"].contains(&field) && *value != json!({})
            };
            metadata
                .as_object_mut()
                .unwrap()
                .retain(|field, value| is_kept(field, value));
            object
                .as_object_mut()
                .unwrap()
                .retain(|_, value| !value.is_null());
            objects.push(object);
        }
    }
    objects
}
