//! An operator's template is not answered for an admin by accident.

use super::kubeconfig::in_a_pod;
use crate::support::{Cluster, Cmd, Identity};

const RULES: &str = "[{apiGroups: [''], resources: [pods], verbs: [list]}]";

fn template(usual_account: &str) -> String {
    format!(
        "{{#---\noperator: true\naccount: '{usual_account}'\n---#}}\nneeds: [{{because: it lists pods, rules: {RULES}}}]\n"
    )
}

fn check(program: Cmd, usual_account: &str) -> Cmd {
    program
        .words("check --template /dev/stdin")
        .stdin(template(usual_account))
}

fn cluster_admin() -> Identity {
    let account = Cluster::shared().new_account("ci");
    Cluster::shared().bind(&account, "cluster-admin", None);
    account
}

#[test]
fn a_cluster_admins_kubeconfig_needs_as_or_self() {
    let ci = cluster_admin();
    let run = || check(ci.preflight(""), "widgets:widgets");
    run()
        .exits(2)
        .says("may do anything")
        .says("--as system:serviceaccount:widgets:widgets");
    run().arg("--self").succeeds();
    run()
        .words("--as system:serviceaccount:widgets:widgets")
        .exits(1);
}

#[test]
fn a_cluster_admin_that_is_plainly_the_operator_needs_neither() {
    let operator = cluster_admin();
    check(
        operator.preflight(""),
        &format!("{}:ci", operator.namespace),
    )
    .succeeds();
    check(in_a_pod(&operator), "widgets:widgets").succeeds();
}

#[test]
fn an_ordinary_accounts_kubeconfig_needs_neither() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("operator");
    check(account.preflight(""), "widgets:widgets").exits(1);
    cluster.grant(&account, &account.namespace, RULES);
    check(account.preflight(""), "widgets:widgets").succeeds();
}
