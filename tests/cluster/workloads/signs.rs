//! Inferred needs, beyond those in `tests/cases`.

use serde_json::{Value, json};

use super::{admin, as_worker, grant_worker, worker_may};
use crate::support::objects::*;
use crate::support::{Cluster, Cmd, Identity, preflight, yaml_stream};

fn electing() -> Vec<Value> {
    let mut web = as_worker(workload("Deployment", "web"));
    web["spec"]["template"]["spec"]["containers"][0]["args"] = json!(["--leader-elect"]);
    vec![service_account("worker"), web]
}

fn install(who: &Identity, objects: &[Value]) -> Cmd {
    who.preflight("check --installer kubectl --manifests -")
        .stdin(yaml_stream(objects))
}

#[test]
fn a_sign_warns_never_enters_the_fix_and_yields_to_a_live_grant() {
    let admin = admin("signs");
    assert_eq!(
        install(&admin, &electing()).report(0).codes(),
        ["leader-election"]
    );
    install(&admin, &electing())
        .words("-o fix")
        .succeeds()
        .never_says("verbs:");
    grant_worker(
        &admin,
        &[named(
            rule("get update", "coordination.k8s.io", "leases"),
            "lock",
        )],
    );
    assert!(install(&admin, &electing()).report(0).findings().is_empty());
}

#[test]
fn a_sign_that_cannot_be_judged_is_skipped_with_a_note() {
    let installer = Cluster::shared().new_account("blind");
    Cluster::shared().apply(
        &install(&installer, &electing())
            .words("-o fix")
            .exits(1)
            .stdout,
    );
    let report = install(&installer, &electing()).report(0);
    assert!(
        report.findings().is_empty() && report["notes"].to_string().contains("leader-election"),
        "{report}"
    );
}

#[test]
fn pending_workloads_are_judged_too() {
    let report = preflight("check --offline -n app --pending -")
        .stdin(yaml_stream(&electing()))
        .report(0);
    assert_eq!(report.codes(), ["leader-election"]);
}

/// The findings for an operator of three CRDs that has these rules.
fn codes_for_an_operator(rules: &[Value]) -> String {
    let crds = [("Cup", "cups"), ("Mug", "mugs"), ("Pot", "pots")].map(|(kind, plural)| {
        let mut crd = crd("example.com", kind, plural, "Namespaced");
        crd["spec"]["versions"][0]["subresources"] = json!({"status": {}});
        crd
    });
    let own = [
        service_account("worker"),
        as_worker(workload("Deployment", "web")),
    ];
    let objects = [&crds[..], &own, &worker_may("worker", rules)].concat();
    preflight("check --offline -n app --pending -")
        .stdin(yaml_stream(&objects))
        .report(0)
        .codes()
        .join(" ")
}

#[test]
fn a_crd_is_unreadable_only_beside_a_sibling_that_is_watched() {
    let codes = |verbs, group, resources| codes_for_an_operator(&[rule(verbs, group, resources)]);
    assert_eq!(codes("watch", "example.com", "cups pots"), "crd-unreadable");
    assert_eq!(codes("*", "*", "cups pots"), "crd-unreadable");
    assert_eq!(codes("watch", "*", "cups mugs pots"), "");
    assert_eq!(codes("get", "example.com", "cups pots"), "");
    assert_eq!(codes("watch", "example.org", "cups pots"), "");
}

#[test]
fn a_status_is_missed_only_beside_siblings_that_have_it() {
    let codes = |with_status: &str| {
        codes_for_an_operator(&[
            rule("list watch", "example.com", "cups mugs pots"),
            rule("patch", "example.com", with_status),
        ])
    };
    assert_eq!(codes("cups/status mugs/status"), "status-missing");
    assert_eq!(codes("cups/status mugs/status pots/status"), "");
    assert_eq!(codes("cups/status"), "");
}

#[test]
fn a_chart_that_is_in_order_costs_no_request_about_its_workloads() {
    let cluster = Cluster::shared();
    let admin = admin("signs");
    let leases = worker_may(
        "worker",
        &[rule("get create update", "coordination.k8s.io", "leases")],
    );
    assert!(
        install(&admin, &[&electing()[..], &leases].concat())
            .report(0)
            .findings()
            .is_empty()
    );
    assert!(cluster.requests_by(&super::worker_of(&admin)).is_empty());
    install(&admin, &electing()).succeeds();
    assert!(!cluster.requests_by(&super::worker_of(&admin)).is_empty());
}
