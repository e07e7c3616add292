//! An uninstall deletes roles and bindings on its way, by an account that may not list the live ones.

use serde_json::Value;

use crate::support::objects::*;
use crate::support::{Cluster, Folder, Helm, Identity, unique, yaml_stream};

/// Installs `objects` as an admin. The account may keep the release's record and delete its RBAC.
fn installed(objects: impl Fn(&Identity) -> Vec<Value>) -> Identity {
    let (cluster, chart) = (Cluster::shared(), Folder::new());
    let account = cluster.new_account("ci");
    chart.write("Chart.yaml", "{apiVersion: v2, name: demo, version: 1.0.0}");
    chart.write("templates/all.yaml", yaml_stream(&objects(&account)));
    let admin = cluster.in_namespace(&cluster.admin, &account.namespace);
    admin
        .helm(Helm::V3, "install demo")
        .arg(chart.path())
        .succeeds();
    let rbac = rule(
        "delete",
        "rbac.authorization.k8s.io",
        "clusterroles roles rolebindings",
    );
    cluster.grant_cluster_wide(
        &account,
        &Value::from([rule("get list delete", "", "secrets"), rbac]).to_string(),
    );
    account
}

const CHECK: &str = "check --installer helm3 --action uninstall --release demo";

#[test]
fn a_deleted_role_that_only_has_the_same_permission_takes_nothing_away() {
    let reader = cluster_role(&unique("reader"), &[rule("get delete", "", "secrets")])
        .labelled("app", "demo");
    let account = installed(|_| vec![reader.clone()]);
    account.preflight(CHECK).exits(0);
    account.helm(Helm::V3, "uninstall demo").succeeds();
}

#[test]
fn one_fix_replaces_the_rights_that_the_release_itself_gave() {
    let account = installed(|account| {
        let cleaner = role("cleaner", &[rule("delete", "", "configmaps")]);
        let binding = role_binding(
            "cleaner",
            &cleaner,
            &account_subject(&account.namespace, "ci"),
        );
        vec![cleaner, binding, config_map("settings")]
    });
    let missing = account.preflight(CHECK).report(1).missing();
    assert_eq!(
        missing,
        [format!(
            "delete configmaps settings in {}",
            account.namespace
        )]
    );
    Cluster::shared().apply(&account.preflight(CHECK).words("-o fix").exits(1).stdout);
    account.preflight(CHECK).exits(0);
    account.helm(Helm::V3, "uninstall demo").succeeds();
}
