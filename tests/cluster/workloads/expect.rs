//! `--expect`.

use serde_json::Value;

use super::{admin, as_worker, grant_worker, worker_may, worker_of};
use crate::support::objects::*;
use crate::support::{Cluster, Cmd, Identity, file, preflight, yaml_stream};

fn expecting(command: Cmd, objects: &[Value]) -> Cmd {
    command.words("--expect -").stdin(yaml_stream(objects))
}

#[test]
fn each_bound_account_is_asked_and_the_fix_closes_its_gap() {
    let admin = admin("expect");
    let expected = worker_may(
        "worker",
        &[
            rule("get list", "", "pods"),
            rule("use", "policy", "no-such-things"),
        ],
    );
    grant_worker(&admin, &[rule("get", "", "pods")]);
    let check = |words| expecting(admin.preflight(words), &expected);
    let report = check("check").report(1);
    assert_eq!(
        report.missing(),
        [format!("list pods in {}", admin.namespace)]
    );
    assert_eq!(
        report.finding("missing-permission")["identity"],
        worker_of(&admin)
    );
    assert!(
        report["notes"]
            .to_string()
            .contains("no-such-things.policy"),
        "{report}"
    );

    let worker = Cluster::shared().account(&admin.namespace, "worker");
    worker.kubectl("get pods").exits(1).says("orbidden");
    Cluster::shared().apply(&check("check -o fix").exits(1).stdout);
    check("check").succeeds();
    worker.kubectl("get pods").succeeds();
}

#[test]
fn without_impersonation_the_readable_rbac_answers_and_with_neither_it_is_unknown() {
    let cluster = Cluster::shared();
    let caller = cluster.new_account("auditor");
    let expected = worker_may("worker", &[rule("get list", "", "pods")]);
    let check = |who: &Identity, words| expecting(who.preflight(words), &expected);
    assert_eq!(
        check(&caller, "check").report(3).codes(),
        ["workload-unchecked"]
    );
    check(&caller, "check -o fix")
        .exits(3)
        .says("There is no fix")
        .never_says("apiVersion:");

    cluster.grant_cluster_wide(
        &caller,
        &Value::from([rule("get list", RBAC, "*")]).to_string(),
    );
    grant_worker(&caller, &[rule("get", "", "pods")]);
    assert_eq!(
        check(&caller, "check").report(1).missing(),
        [format!("list pods in {}", caller.namespace)]
    );
    grant_worker(&caller, &[rule("list", "", "pods")]);
    check(&caller, "check").succeeds();
}

#[test]
fn an_install_is_judged_with_the_rbac_that_it_brings() {
    let admin = admin("expect");
    let chart = [
        &[
            service_account("worker"),
            as_worker(workload("Deployment", "web")),
        ][..],
        &worker_may("own", &[rule("get", "", "pods")]),
    ];
    let manifests = file(yaml_stream(&chart.concat()));
    let check = |verbs| {
        let command = admin
            .preflight("check --installer kubectl --manifests")
            .arg(manifests.path());
        expecting(command, &worker_may("wanted", &[rule(verbs, "", "pods")]))
    };
    check("get").succeeds();
    check("get watch")
        .exits(1)
        .says("Deployment web")
        .says("watch");
}

#[test]
fn a_role_with_no_binding_is_asked_of_the_named_identity_where_the_operator_watches() {
    let rules = [
        rule("list", "", "pods"),
        rule("list", "", "nodes"),
        rule("list", "example.com", "widgets gadgets"),
    ];
    let expected = [
        cluster_role("manager", &rules),
        role("election", &[rule("get", "coordination.k8s.io", "leases")]),
    ];
    let chart = worker_may(
        "own",
        &[
            rule("list", "", "pods"),
            rule("list", "example.com", "widgets"),
        ],
    );
    let pending = file(yaml_stream(&chart));
    let check = |words: &str| {
        let command =
            preflight("check --offline -n app --as system:serviceaccount:app:worker --pending")
                .arg(pending.path());
        expecting(command.words(words), &expected)
            .report(1)
            .missing()
    };
    assert_eq!(
        check("--target-namespaces app"),
        [
            "get leases.coordination.k8s.io in app",
            "list gadgets.example.com in app",
            "list nodes"
        ]
    );
    assert!(check("").contains(&"list pods".to_owned()));
    // An admin would pass, and say nothing about the operator.
    expecting(admin("expect").preflight("check"), &expected)
        .exits(2)
        .says("--as");
}

#[test]
fn rbac_that_states_nothing_never_passes() {
    let check = |objects: &[Value]| expecting(preflight("check --offline -n app"), objects);
    let [role, binding] = worker_may("worker", &[rule("get", "", "pods")]);
    check(&[config_map("a")]).exits(2).says("nothing to check");
    check(&[
        role.clone(),
        role_binding("a", &role, &subject("Group", "ops")),
    ])
    .exits(2)
    .says("nothing to check");
    check(&[binding]).report(3).mentions("Role worker");
}
