//! Optional features, advice, conditions and live values.

use serde_json::json;

use super::{check, definition};
use crate::support::{Cluster, Folder, Identity, documents, file, items, text, unique};

const TEMPLATE: &str = "features: [metrics]
needs:
  - {because: it reads pods, rules: [{apiGroups: [''], resources: [pods], verbs: [get, list]}]}
  - {because: it reports events, feature: events, rules: [{apiGroups: [''], resources: [events], verbs: [create]}]}
  - {because: it reads nodes, feature: topology, rules: [{apiGroups: [''], resources: [nodes], verbs: [get]}]}
  - {because: it makes monitors, feature: monitors, apis: [{group: absent.example.com, resource: monitors}]}";

/// An account with what is required, and with the `events` feature.
fn working_account() -> Identity {
    let cluster = Cluster::shared();
    let account = cluster.new_account("features");
    let rules = "[{apiGroups: [''], resources: [pods, events], verbs: [get, list, create]}]";
    cluster.grant(&account, &account.namespace, rules);
    account
}

#[test]
fn a_gap_in_a_feature_warns_and_turns_it_off() {
    let (account, template) = (working_account(), file(TEMPLATE));
    let report = check(&account, template.path(), "{}").report(0);
    assert_eq!(
        report["features"],
        json!({"events": true, "metrics": true, "monitors": false, "topology": false})
    );
    assert_eq!(report.codes(), ["api-not-served", "missing-permission"]);
    assert!(
        report
            .findings()
            .iter()
            .all(|finding| finding["severity"] == "warning"),
        "{report}"
    );
    check(&account, template.path(), "{}")
        .arg("--strict")
        .exits(1);
}

#[test]
fn a_permission_that_is_both_optional_and_required_fails() {
    let account = Cluster::shared().new_account("both");
    let template = file(
        "needs:
  - {because: optional, feature: extra, rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]}
  - {because: required, rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]}",
    );
    assert_eq!(
        check(&account, template.path(), "{}").report(1)["features"],
        json!({"extra": false})
    );
}

#[test]
fn features_go_to_a_file_while_the_report_goes_to_the_log() {
    let (account, template, shared) = (working_account(), file(TEMPLATE), Folder::new());
    let path = shared.path().join("features.json");
    let outputs = format!("-o sentences -o features={}", path.display());
    check(&account, template.path(), "{}")
        .words(&outputs)
        .succeeds()
        .says("nodes");
    let features: serde_json::Value =
        serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert_eq!(
        features,
        json!({"events": true, "metrics": true, "monitors": false, "topology": false})
    );
}

#[test]
fn advisory_reports_everything_and_exits_0_unless_the_input_is_bad() {
    let (account, template) = (Cluster::shared().new_account("advisory"), file(TEMPLATE));
    let strict = check(&account, template.path(), "{}").report(1);
    let advisory = check(&account, template.path(), "{}")
        .arg("--advisory")
        .report(0);
    assert_eq!(advisory["findings"], strict["findings"]);
    assert_eq!(advisory["verdict"], "fail");
    check(&account, template.path(), "a: [")
        .arg("--advisory")
        .exits(2);
}

#[test]
fn conditions_are_stable_and_a_real_server_stores_them() {
    let cluster = Cluster::shared();
    let (account, template) = (cluster.new_account("conditions"), file(TEMPLATE));
    let conditions = |who: &Identity, code| {
        let printed = documents(
            &check(who, template.path(), "{}")
                .words("-o conditions")
                .exits(code)
                .stdout,
        )
        .remove(0);
        items(&printed["conditions"]).to_vec()
    };
    let (first, second) = (conditions(&account, 1), conditions(&account, 1));
    assert_eq!(first[0]["status"], "False");
    assert_eq!(first[0]["message"], second[0]["message"]);
    assert!(
        text(&first[0]["message"]).lines().count() > 1,
        "{}",
        first[0]
    );
    assert_eq!(conditions(&working_account(), 0)[0]["status"], "True");

    // A PodDisruptionBudget's conditions get the validation of metav1.Condition.
    let budgets = format!(
        "/apis/policy/v1/namespaces/{}/poddisruptionbudgets",
        account.namespace
    );
    cluster.create(&budgets, &json!({"metadata": {"name": "holder"}}));
    // The time of a transition is for whoever stores the condition to say.
    let mut timed = first;
    timed
        .iter_mut()
        .for_each(|condition| condition["lastTransitionTime"] = "2026-01-01T00:00:00Z".into());
    let (status, body) = cluster.request(
        "PATCH",
        &format!("{budgets}/holder/status"),
        &json!({"status": {"conditions": timed}}),
    );
    assert_eq!(status, 200, "{body}");
}

#[test]
fn values_come_from_a_live_object() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("live");
    let group = format!("{}.example.com", unique("live"));
    cluster.apply(&definition(&group, "Gadget", "gadgets", "Namespaced"));
    let gadget = format!(
        "{{apiVersion: {group}/v1, kind: Gadget, metadata: {{name: one}}, spec: {{verb: watch}}}}"
    );
    cluster.apply_in(&account.namespace, &gadget);
    let template = file(
        "needs: [{because: {{ object.metadata.name }}, rules: [{apiGroups: [''], resources: [nodes], verbs: [{{ values.verb }}]}]}]",
    );
    let run = |name: &str| {
        account
            .preflight(&format!(
                "check --values-from gadgets.{group}/{name} --template"
            ))
            .arg(template.path())
    };

    run("one").exits(3).says("may not get");
    cluster.grant(
        &account,
        &account.namespace,
        &format!("[{{apiGroups: [{group}], resources: [gadgets], verbs: [get]}}]"),
    );
    assert_eq!(run("one").report(1).missing(), ["watch nodes"]);
    assert_eq!(
        run("one").words("--set verb=list").report(1).missing(),
        ["list nodes"]
    );
    run("two").exits(2).says("two");
}
