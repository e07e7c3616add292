//! RBAC that installs without an error and grants nothing; and RBAC that only looks so.

use serde_json::{Value, json};

use crate::support::objects::*;
use crate::support::{Report, preflight, text, yaml_stream};

/// The objects as an admin's install into `app`.
#[track_caller]
fn check(objects: &[Value], code: i32) -> Report {
    let words = "check --offline --as admin --as-group system:masters -n app --installer kubectl-ssa --manifests -";
    preflight(words).stdin(yaml_stream(objects)).report(code)
}

#[track_caller]
fn is_error(code: &str, words: &str, objects: &[Value]) {
    let report = check(objects, 1);
    assert_eq!(report.finding(code)["severity"], "error");
    report.mentions(words);
}

#[track_caller]
fn is_quiet(objects: &[Value]) {
    let report = check(objects, 0);
    assert!(report.findings().is_empty(), "{report}");
}

/// The rule gets a warning whose hint holds `meant`.
#[track_caller]
fn rule_warns(rule: Value, meant: &str) {
    let report = check(&[kettle_definition("example.com"), role("a", &[rule])], 0);
    let finding = report.finding("rule-matches-nothing");
    assert_eq!(finding["severity"], "warning");
    assert!(text(&finding["hint"]).contains(meant), "{report}");
}

fn reader() -> Value {
    role("reader", &[rule("get", "", "pods")])
}

fn worker() -> Value {
    account_subject("app", "worker")
}

fn running_as(account: &str) -> Value {
    let mut deployment = workload("Deployment", "web");
    deployment["spec"]["template"]["spec"]["serviceAccountName"] = account.into();
    deployment
}

#[test]
fn a_reference_to_a_role_with_another_name_kind_or_namespace() {
    let wired = |role: Value, referred: Value| {
        [
            service_account("worker"),
            role,
            role_binding("a", &referred, &worker()),
        ]
    };
    is_quiet(&wired(reader(), reader()));
    is_error(
        "role-missing",
        "did you mean Role reader?",
        &wired(reader(), role("raeder", &[])),
    );
    is_error(
        "role-missing",
        "roleRef.kind must match",
        &wired(reader(), cluster_role("reader", &[])),
    );
    is_error(
        "role-missing",
        "other",
        &wired(reader().within("other"), reader()),
    );
}

#[test]
fn a_reference_to_a_built_in_role_is_fine() {
    let in_kube_system = role("extension-apiserver-authentication-reader", &[]);
    is_quiet(&[
        service_account("worker"),
        role_binding("a", &cluster_role("view", &[]), &worker()),
        role_binding("b", &in_kube_system, &worker()).within("kube-system"),
    ]);
}

#[test]
fn a_subject_that_misses_the_charts_account() {
    let bound = |subject: Value| {
        [
            service_account("worker"),
            reader(),
            role_binding("a", &reader(), &subject),
        ]
    };
    is_error(
        "subject-mismatch",
        "default",
        &bound(account_subject("default", "worker")),
    );
    is_error(
        "subject-mismatch",
        "worker",
        &bound(account_subject("app", "wroker")),
    );
    is_quiet(&bound(json!({"kind": "ServiceAccount", "name": "worker"})));
    is_quiet(&bound(subject("User", "system:serviceaccount:app:worker")));
}

#[test]
fn a_grant_to_somebody_elses_account_is_fine() {
    let binding = role_binding("a", &reader(), &account_subject("monitoring", "prometheus"));
    is_quiet(&[service_account("worker"), reader(), binding]);
}

#[test]
fn a_workload_whose_account_will_not_exist() {
    is_error(
        "account-missing",
        "runner",
        &[service_account("worker"), running_as("runner")],
    );
    is_quiet(&[service_account("worker"), running_as("worker")]);
    is_quiet(&[running_as("default")]);
}

#[test]
fn a_role_binding_to_cluster_scoped_rules_alone() {
    let bound = |resources| {
        let role = cluster_role("a", &[rule("get", "", resources)]);
        [
            service_account("worker"),
            role.clone(),
            role_binding("a", &role, &worker()),
        ]
    };
    is_error("binding-grants-nothing", "nodes", &bound("nodes"));
    is_quiet(&bound("nodes pods"));
    // A request for a Namespace counts as one inside it.
    is_quiet(&bound("namespaces"));
}

#[test]
fn a_rule_that_matches_nothing_gets_its_likely_spelling() {
    rule_warns(
        rule("get", "", "deployments"),
        "deployments in group \"apps\"",
    );
    rule_warns(
        rule("get", "apps/v1", "deployments"),
        "deployments in group \"apps\"",
    );
    rule_warns(rule("get", "core", "pods"), "pods in group \"\"");
    rule_warns(rule("get", "", "pod"), "pods");
    rule_warns(rule("get", "", "ConfigMaps"), "configmaps");
    rule_warns(rule("get", "example.com", "kettlees"), "kettles");
    rule_warns(
        named(rule("create", "coordination.k8s.io", "leases"), "lock"),
        "without resourceNames",
    );
}

#[test]
fn rules_for_optional_retired_or_virtual_apis_are_fine() {
    is_quiet(&[cluster_role(
        "a",
        &[
            rule("get", "monitoring.coreos.com", "servicemonitors"),
            rule("get", "route.openshift.io", "routes"),
            rule("use", "policy", "podsecuritypolicies"),
            rule("impersonate", "", "users groups"),
            rule("approve", "certificates.k8s.io", "signers"),
            rule("update", "apps", "deployments/finalizers"),
            rule("get", "", "nodes/metrics"),
            rule("get", "*", "*/scale"),
            named(rule("create", "", "serviceaccounts/token"), "worker"),
        ],
    )]);
}

#[test]
fn rules_that_aggregation_will_overwrite() {
    let mut role = aggregated_role("a", "gather");
    is_quiet(std::slice::from_ref(&role));
    role["rules"] = json!([rule("get", "", "pods")]);
    assert_eq!(
        check(&[role], 0).finding("rules-overwritten")["severity"],
        "warning"
    );
}

fn without_a_token(mut workload: Value) -> Value {
    workload["spec"]["template"]["spec"]["automountServiceAccountToken"] = false.into();
    workload
}

#[track_caller]
fn warns(code: &str, objects: &[Value]) {
    let report = check(objects, 0);
    assert_eq!(report.codes(), [code], "{report}");
}

#[test]
fn a_missing_role_only_warns_if_no_pod_could_use_it() {
    let binding = role_binding("a", &reader(), &worker());
    warns(
        "role-missing",
        &[
            service_account("worker"),
            binding.clone(),
            without_a_token(running_as("worker")),
        ],
    );
    warns("role-missing", std::slice::from_ref(&binding));
    is_error(
        "role-missing",
        "reader",
        &[service_account("worker"), binding, running_as("worker")],
    );
    is_error(
        "role-missing",
        "reader",
        &[role_binding("a", &reader(), &subject("Group", "ops"))],
    );
}

#[test]
fn a_component_that_is_switched_off_may_stay_in_a_binding() {
    let mut binding = role_binding("a", &reader(), &worker());
    binding["subjects"] = json!([worker(), account_subject("app", "addon")]);
    is_quiet(&[
        service_account("worker"),
        service_account("idle"),
        reader(),
        binding,
    ]);
}

#[test]
fn a_role_is_of_no_use_without_a_token() {
    let bound = |rule: Value, workload: Value| {
        let role = role("a", &[rule]);
        [
            service_account("worker"),
            role_binding("a", &role, &worker()),
            workload,
            role,
        ]
        .into_iter()
        .rev()
        .collect::<Vec<_>>()
    };
    let tokenless = without_a_token(running_as("worker"));
    warns(
        "token-not-mounted",
        &bound(rule("get", "", "pods"), tokenless.clone()),
    );
    is_quiet(&bound(
        rule("use", "security.openshift.io", "securitycontextconstraints"),
        tokenless.clone(),
    ));
    let projecting = |token: Value| {
        let mut workload = tokenless.clone();
        workload["spec"]["template"]["spec"]["volumes"] =
            json!([{"name": "token", "projected": {"sources": [{"serviceAccountToken": token}]}}]);
        bound(rule("get", "", "pods"), workload)
    };
    is_quiet(&projecting(json!({"path": "token"})));
    warns(
        "token-not-mounted",
        &projecting(json!({"path": "token", "audience": "vault"})),
    );
}

#[test]
fn a_bound_account_that_nothing_runs_as_beside_a_pod_on_default() {
    let bound = [
        service_account("worker"),
        reader(),
        role_binding("a", &reader(), &worker()),
    ];
    let with = |more: &[Value]| [&bound[..], more].concat();
    warns("account-unused", &with(&[workload("Deployment", "plain")]));
    is_quiet(&with(&[]));
    is_quiet(&with(&[
        workload("Deployment", "plain"),
        running_as("worker"),
    ]));
    is_quiet(&with(&[without_a_token(workload("Deployment", "plain"))]));
}

#[test]
fn a_stock_data_store_is_not_harmed_by_a_missing_role() {
    let running = |container: Value| {
        let mut cache = running_as("worker");
        cache["spec"]["template"]["spec"]["containers"] = json!([container]);
        [
            service_account("worker"),
            role_binding("a", &reader(), &worker()),
            cache,
        ]
    };
    warns(
        "role-missing",
        &running(json!({"name": "a", "image": "redis:7.0.11-alpine"})),
    );
    is_error(
        "role-missing",
        "reader",
        &running(json!({"name": "a", "image": "redis:7", "command": ["/elect"]})),
    );
    is_error(
        "role-missing",
        "reader",
        &running(json!({"name": "a", "image": "example.com/redis/operator:1"})),
    );
}

#[test]
fn an_unrelated_subject_is_certainly_wrong_only_beside_a_single_account() {
    let with = |accounts: &[Value]| {
        [
            accounts,
            &[reader(), role_binding("a", &reader(), &worker())],
        ]
        .concat()
    };
    let other_binding = role_binding(
        "b",
        &cluster_role("view", &[]),
        &account_subject("app", "api"),
    );
    is_error(
        "subject-mismatch",
        "controller",
        &with(&[service_account("controller")]),
    );
    is_error(
        "subject-mismatch",
        "web-worker",
        &with(&[service_account("web-worker"), service_account("api")]),
    );
    warns(
        "subject-mismatch",
        &with(&[
            service_account("controller"),
            service_account("api"),
            other_binding,
        ]),
    );
    is_quiet(&with(&[
        service_account("controller"),
        service_account("api"),
    ]));
}
