//! A real API server that asks a webhook authorizer before RBAC.

use std::sync::LazyLock;

use serde_json::Value;

use crate::support::objects::{config_map, rule, service};
use crate::support::webhook::{self, BROKEN, DENIED, GRANTED};
use crate::support::{Cluster, Cmd, Identity, file, yaml_stream};

pub fn cluster() -> &'static Cluster {
    static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| webhook::behind_it(Cluster::private()));
    &CLUSTER
}

fn check_pods(account: &Identity, namespaces: &[String]) -> Cmd {
    let rules = "[{apiGroups: [''], resources: [pods], verbs: [list]}]";
    let template =
        format!("needs: [{{because: it lists pods, namespaces: {namespaces:?}, rules: {rules}}}]");
    account
        .preflight("check --template /dev/stdin")
        .stdin(template)
}

#[test]
fn a_denial_in_one_namespace_is_found_among_many() {
    let account = cluster().new_account("denied");
    cluster().grant_cluster_wide(
        &account,
        "[{apiGroups: [''], resources: [pods], verbs: [list]}]",
    );
    let mut namespaces: Vec<_> = (0..100).map(|_| cluster().namespace("team")).collect();
    namespaces.insert(50, DENIED.into());

    assert_eq!(
        check_pods(&account, &namespaces).report(1).missing(),
        [format!("list pods in {DENIED}")]
    );
    account
        .kubectl("get pods -n")
        .arg(DENIED)
        .exits(1)
        .says("closed by policy");
}

#[test]
fn a_right_that_only_the_webhook_gives_meets_a_need() {
    let account = cluster().new_account("granted");
    check_pods(&account, &[GRANTED.into()]).succeeds();
    account.kubectl("get pods -n").arg(GRANTED).succeeds();
}

#[test]
fn a_right_that_only_the_webhook_gives_cannot_be_granted_on() {
    let account = cluster().new_account("granter");
    let roles =
        "[{apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [get, create]}]";
    cluster().grant(&account, GRANTED, roles);
    let role = file(format!(
        "{{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {{name: pods, namespace: {GRANTED}}},
          rules: [{{apiGroups: [''], resources: [pods], verbs: [list]}}]}}"
    ));
    let check = || {
        account
            .preflight("check --installer kubectl --manifests")
            .arg(role.path())
    };

    assert_eq!(
        check().report(1).mentions("only RBAC counts").missing(),
        [format!("list pods in {GRANTED}")]
    );
    account
        .kubectl("apply --validate=false -f")
        .arg(role.path())
        .exits(1)
        .says("not currently held");

    cluster().grant(
        &account,
        GRANTED,
        "[{apiGroups: [''], resources: [pods], verbs: [list]}]",
    );
    check().succeeds();
    account
        .kubectl("apply --validate=false -f")
        .arg(role.path())
        .succeeds();
}

#[test]
fn a_webhook_that_fails_is_no_refusal() {
    let account = cluster().new_account("unlucky");
    let report = check_pods(&account, &[BROKEN.into()]).report(3);
    assert_eq!(report.codes(), ["review-failed"]);
}

#[test]
fn the_note_on_a_later_uninstall_waits_for_no_second_round() {
    let account = cluster().new_account("foreseen");
    let check = || {
        account
            .preflight("check --installer kubectl-ssa --manifests -")
            .stdin(yaml_stream([&config_map("a"), &service("a")]))
            .env("RBAC_PREFLIGHT_DEBUG", "true")
    };
    let may = |verbs, resources| {
        let rules = Value::from([rule(verbs, "", resources)]).to_string();
        cluster().grant(&account, &account.namespace, &rules);
    };
    may("get create patch", "configmaps services");
    let run = check()
        .succeeds()
        .says("a later uninstall would be refused");
    assert_eq!(run.stderr.matches("asking reads=").count(), 1, "{run}");

    may("delete", "configmaps");
    check().succeeds().says("(delete services");
    may("delete list watch", "configmaps services");
    check().succeeds().never_says("would be refused");
}
