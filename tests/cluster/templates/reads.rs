//! A template's read that is refused never picks a branch unseen.

use super::check;
use crate::support::{Cluster, file};

const GET: &str = "cluster.get('v1', 'ConfigMap', 'settings')";
const LIST: &str = "cluster.list('v1', 'ConfigMap', namespace)";
const GET_PODS: &str = "[{apiGroups: [''], resources: [pods], verbs: [get]}]";

/// It always needs to get pods, and to delete them if the condition holds.
fn template(read: &str, condition: &str) -> String {
    format!(
        "{{% set found = {read} %}}
needs:
  - {{because: always, rules: {GET_PODS}}}
{{% if {condition} %}}
  - {{because: sometimes, rules: [{{apiGroups: [''], resources: [pods], verbs: [delete]}}]}}
{{% endif %}}"
    )
}

#[test]
fn a_refused_read_is_unknown_unless_the_template_allows_for_it() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("reads");
    cluster.grant(&account, &account.namespace, GET_PODS);
    for (read, condition, code) in [
        (GET, "found", 3),
        (GET, "not found", 3),
        (GET, "found is none", 3),
        (GET, "found | dig('data.mode') == 'prune'", 3),
        (GET, "found and found.data.mode == 'prune'", 3),
        (GET, "found and namespace == '?'", 0),
        (GET, "not found or namespace == '?'", 3),
        (
            GET,
            "found is mapping or not cluster.get('v1', 'ConfigMap', 'other')",
            3,
        ),
        (LIST, "found | length > 1", 3),
        (GET, "found is mapping", 0),
        (GET, "found is not string and found", 0),
        (GET, "found != \"?\" and found", 0),
        (GET, "found not in ['?', none]", 0),
        (GET, "'?' == found", 1),
        (LIST, "found is sequence and found", 0),
        (GET, "false and found", 0),
    ] {
        let report = check(&account, file(template(read, condition)).path(), "{}").report(code);
        if code == 3 {
            assert_eq!(report.codes(), ["read-failed"], "{condition}");
        }
    }
}

#[test]
fn every_combination_of_refused_reads_counts() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("reads");
    cluster.grant(&account, &account.namespace, GET_PODS);
    let other = |name: &str| GET.replace("settings", name);
    let many = ["a", "b", "c", "d"].map(other).join(", ");
    for (condition, code) in [
        (format!("found and not {}", other("a")), 3),
        (format!("not found and not {}", other("a")), 3),
        (
            format!("not found and {} | dig('data.mode')", other("a")),
            3,
        ),
        (format!("not found and {} is mapping", other("a")), 0),
        (format!("found and not {} and false", other("a")), 0),
        (format!("[{many}] | length == 0"), 3),
    ] {
        let report = check(&account, file(template(GET, &condition)).path(), "{}").report(code);
        if code == 3 {
            assert_eq!(report.codes(), ["read-failed"], "{condition}");
        }
    }
}

#[test]
fn a_gap_that_every_branch_has_still_fails() {
    let account = Cluster::shared().new_account("reads");
    let report = check(&account, file(template(GET, "found")).path(), "{}").report(1);
    assert_eq!(
        report.missing(),
        [format!("get pods in {}", account.namespace)]
    );
    report.mentions("ConfigMap settings");
}

#[test]
fn the_caller_reads_what_the_checked_identity_may_not() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("reads");
    cluster.grant(&account, &account.namespace, GET_PODS);
    // The first rendering fails on this, while the read is still pending.
    let template = file(template(GET, "found and found.data.mode == 'prune'"));
    let run = || {
        check(&cluster.admin, template.path(), "{}").args([
            "--as",
            &account.username,
            "-n",
            &account.namespace,
        ])
    };
    run().succeeds();
    cluster.apply_in(
        &account.namespace,
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {mode: prune}}",
    );
    assert_eq!(
        run().report(1).missing(),
        [format!("delete pods in {}", account.namespace)]
    );
}
