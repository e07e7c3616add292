//! What admission reads, when, and what follows if it cannot.

use serde_json::json;

use super::*;
use crate::support::proxy::{Action, Proxy};

const RULES: [&str; 2] = ["resourcequotas", "limitranges"];

fn ruled() -> Tenant<'static> {
    let tenant = Tenant::new("baseline");
    tenant.limit(json!({"pods": 1, "limits.cpu": 4}), json!({}));
    tenant.range(json!([{"type": "Container", "max": {"cpu": 1}}]));
    tenant
}

fn through(proxy: &Proxy, objects: &[Value]) -> Cmd {
    let check = crate::support::preflight(
        "check --installer kubectl --timeout 20s --manifests - --kubeconfig",
    );
    check.arg(proxy.kubeconfig()).stdin(yaml_stream(objects))
}

#[test]
fn rules_that_may_not_be_read_are_skipped_with_a_note() {
    let member = ruled().member("[{apiGroups: [apps], resources: ['*'], verbs: ['*']}]");
    let report = check(
        &member,
        "--installer kubectl --strict",
        &[privileged(deployment(2))],
    )
    .report(0);
    let rules = "the LimitRanges, the Pod Security level, the ResourceQuotas for namespace";
    assert!(notes(&report).contains(rules), "{report}");
}

#[test]
fn a_failed_read_of_rules_is_skipped_too() {
    let fail = |call: &mut crate::support::proxy::Call| {
        if RULES.iter().any(|rule| call.is(rule)) {
            Action::status(400)
        } else {
            Action::Forward
        }
    };
    let proxy = Proxy::start(&ruled().admin().kubeconfig, fail);
    let report = through(&proxy, &[deployment(2)]).report(0);
    assert!(notes(&report).contains("ResourceQuotas"), "{report}");
}

#[test]
fn a_range_that_may_not_be_read_may_give_defaults() {
    let tenant = ruled();
    let member = tenant.member(
        "[{apiGroups: ['', apps], resources: [deployments, resourcequotas], verbs: ['*']}]",
    );
    let report = check(&member, "--installer kubectl", &[deployment(1)]).report(3);
    report.mentions("a LimitRange may give them defaults");
}

#[test]
fn nothing_is_read_that_could_not_refuse_the_input() {
    let proxy = Proxy::start(&ruled().admin().kubeconfig, |_| Action::Forward);
    let counts = || {
        [
            "resourcequotas",
            "limitranges",
            "mutatingwebhookconfigurations",
            "priorityclasses",
            "version",
        ]
        .map(|read| proxy.count(read))
    };
    through(&proxy, &[cluster_role(&unique("plain"), &[])]).succeeds();
    assert_eq!(counts(), [0; 5]);
    through(&proxy, &[config_map("a")]).succeeds();
    assert_eq!(counts(), [1, 0, 0, 0, 0]);
    through(&proxy, &[deployment(1), workload("DaemonSet", "a")]).exits(1);
    assert_eq!(counts(), [2, 1, 1, 1, 1]);
}

/// The debug log has a line for each round of requests.
#[test]
fn every_read_leaves_in_the_first_round() {
    let tenant = ruled();
    tenant.enforce("restricted");
    let stored = with(
        workload("StatefulSet", "db"),
        "/spec",
        json!({"volumeClaimTemplates": [claim("data", "1Gi")]}),
    );
    let stored = with(
        stored,
        "/spec/template/spec",
        json!({"runtimeClassName": "a"}),
    );
    let rounds = regex::Regex::new(r"asking reads=(\d+)").unwrap();
    for flags in [KUBECTL, "--installer helm4 --release demo"] {
        let reads_by_round = |objects: &[Value]| {
            let run = check(&tenant.admin(), flags, objects)
                .words("--debug")
                .run();
            let reads = rounds
                .captures_iter(&run.stderr)
                .map(|round| round[1].parse().unwrap());
            reads.collect::<Vec<usize>>()
        };
        // Admission reads nothing for an object that is outside any namespace.
        let plain = reads_by_round(&[namespace("absent")]);
        let refused = reads_by_round(std::slice::from_ref(&stored));
        assert!(refused[0] > plain[0], "{plain:?} {refused:?}");
        assert_eq!(refused[1..], plain[1..], "{flags}");
    }
}

#[test]
fn a_namespace_admin_gets_a_verdict_with_no_note_and_sends_no_dry_run() {
    let tenant = ruled();
    let member = tenant.cluster.account(&tenant.name, "owner");
    let subject = account_subject(&tenant.name, "owner");
    tenant.apply(&[role_binding("owner", &cluster_role("admin", &[]), &subject)]);
    tenant.cluster.await_authorizer();
    let report = check(&member, "--strict", &[deployment(1)]).report(0);
    assert_eq!(notes(&report), "");
    let report = check(&member, "", &[privileged(deployment(2))]).report(1);
    assert_eq!(
        found(&report),
        ["error pod-security", "error quota-exceeded"]
    );
    for request in tenant.cluster.requests_by(&member.username) {
        let is_read = ["get", "list"].contains(&request.verb.as_str());
        assert!(
            is_read || request.resource.ends_with("reviews"),
            "{request:?}"
        );
    }
}
