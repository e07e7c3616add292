//! The harness itself: every other test trusts it.

use crate::support::{Cluster, Helm};

#[test]
fn a_grant_is_in_force_at_once_and_requests_are_audited() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("harness");
    account.kubectl("get secrets").exits(1).says("forbidden");

    cluster.grant(
        &account,
        &account.namespace,
        "[{apiGroups: [''], resources: [secrets], verbs: [list]}]",
    );
    for helm in Helm::BOTH {
        account.helm(helm, "list").succeeds();
    }

    let requests = cluster.requests_by(&account.username);
    let statuses: Vec<_> = requests
        .iter()
        .filter(|r| r.resource == "secrets")
        .map(|r| r.status)
        .collect();
    assert_eq!(statuses, [403, 200, 200]);
}

#[test]
fn applied_and_deleted_bindings_take_effect_at_once() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("harness");
    let namespace = &account.namespace;
    let binding = format!(
        "apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{name: viewer, namespace: {namespace}}}
roleRef: {{kind: ClusterRole, name: view}}
subjects: [{{kind: ServiceAccount, name: harness}}]"
    );
    cluster.apply(&binding);
    account.kubectl("get pods").succeeds();
    cluster.delete(&binding);
    account.kubectl("get pods").exits(1).says("forbidden");
}

#[test]
#[ignore = "make test-full runs it"]
fn a_private_cluster_goes_down_when_dropped() {
    let cluster = Cluster::private().old().start();
    assert_eq!(cluster.get("/version").unwrap()["minor"], "24");
    let process = format!(
        "/proc/{}/cwd",
        std::fs::read_to_string(cluster.file("apiserver.pid"))
            .unwrap()
            .trim()
    );
    assert!(std::fs::read_link(&process).is_ok());
    drop(cluster);
    assert!(std::fs::read_link(&process).is_err());
}

#[test]
fn the_proxy_forwards_rewrites_and_injects() {
    use crate::support::proxy::{Action, Proxy};
    let admin = &Cluster::shared().admin;
    let proxy = Proxy::start(&admin.kubeconfig, |call| {
        if !call.strip_prefix("/clusters/root") {
            Action::status(418)
        } else if call.is("version") {
            Action::edit(|version| version["major"] = "9".into())
        } else {
            Action::Forward
        }
    });
    let prefixed = proxy.kubeconfig_with_prefix("/clusters/root");
    admin
        .kubectl("get namespace default")
        .env("KUBECONFIG", &prefixed)
        .succeeds();
    assert_eq!(
        admin
            .kubectl("version -o json")
            .env("KUBECONFIG", &prefixed)
            .succeeds()
            .json()["serverVersion"]["major"],
        "9"
    );
    admin
        .kubectl("get --raw /api")
        .env("KUBECONFIG", proxy.kubeconfig())
        .exits(1)
        .says("injected");
    assert_eq!(proxy.count("default"), 1);
}
