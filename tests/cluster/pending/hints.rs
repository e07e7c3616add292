//! A refusal names the binding that nearly grants it, whether that is pending or live.

use serde_json::Value;

use super::{need, with_inputs};
use crate::support::objects::*;
use crate::support::{Cluster, Folder, Identity, items, text, yaml_stream};

/// The account needs to watch Pods in `namespace` (its own if empty), and the RBAC that `make` gives just misses.
#[track_caller]
fn hints(namespace: &str, words: &[&str], make: impl Fn(&Identity, Value) -> Vec<Value>) {
    let cluster = Cluster::shared();
    for live in [false, true] {
        let account = cluster.new_account("hints");
        let mut rbac = make(
            &account,
            cluster_role(&account.namespace, &[rule("watch", "", "pods")]),
        );
        if live {
            cluster.apply_in(&account.namespace, &yaml_stream(&std::mem::take(&mut rbac)));
        }
        let needs = [need(
            if namespace.is_empty() {
                &account.namespace
            } else {
                namespace
            },
            rule("watch", "", "pods"),
        )];
        let check = cluster.admin.preflight(&format!(
            "check --as {} -n {}",
            account.username, account.namespace
        ));
        let report = with_inputs(check, &Folder::new(), &needs, &rbac).report(1);
        let finding = report.finding("missing-permission");
        let said: String = items(&finding["because"])
            .iter()
            .chain([&finding["hint"]])
            .map(text)
            .collect();
        assert!(
            words.iter().all(|word| said.contains(word)),
            "live: {live}; expected {words:?} in {report}"
        );
    }
}

fn itself(account: &Identity) -> Value {
    account_subject(&account.namespace, &account.name)
}

#[test]
fn a_role_binding_under_a_cluster_wide_watch() {
    hints(
        "*",
        &["nearly-right", "ClusterRoleBinding"],
        |account, role| vec![role_binding("nearly-right", &role, &itself(account)), role],
    );
}

#[test]
fn a_binding_in_another_namespace() {
    hints("kube-node-lease", &["nearly-right"], |account, role| {
        vec![role_binding("nearly-right", &role, &itself(account)), role]
    });
}

#[test]
fn a_subject_in_the_wrong_namespace() {
    hints("", &["nearly-right", "kube-public"], |account, role| {
        vec![
            role_binding(
                "nearly-right",
                &role,
                &account_subject("kube-public", &account.name),
            ),
            role,
        ]
    });
}

#[test]
fn a_reference_to_a_role_that_does_not_exist() {
    hints("", &["nearly-right", "-typo"], |account, role| {
        let typo = cluster_role(&format!("{}-typo", account.namespace), &[]);
        vec![role_binding("nearly-right", &typo, &itself(account)), role]
    });
}
