//! The `helm` command runs the checks of a chart's own hooks.

use serde_json::json;

use super::trial::{Trial, chart, offline};
use crate::support::objects::*;
use crate::support::{Cluster, Folder, Helm, Identity, repository, yaml_stream};

const NEEDS: &str = r#"
{% if values.bad %}{{ values.no.such.value }}{% endif %}
needs:
  - {because: watch is true, rules: [{apiGroups: [""], resources: [pods], verbs: [list]}]}
  - {because: events are on, feature: events, rules: [{apiGroups: [""], resources: [events], verbs: [create]}]}
"#;
const INCLUDE: &str = r#"
{{ $check := dict "context" . "customTemplate" (.Files.Get "needs") "values" .Values "serviceAccountName" "op" }}
{{ if .Values.pending }}{{ $_ := set $check "pending" (include "rbac" .) }}{{ end }}
{{ include "rbac-preflight.hook" $check }}
{{ include "rbac" . }}
{{ define "rbac" }}{{ if .Values.rbac }}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: op}, rules: [{apiGroups: [""], resources: [pods], verbs: [list]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: op}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: op}
subjects: [{kind: ServiceAccount, name: op, namespace: {{ .Release.Namespace }} }]
{{ end }}{{ end }}"#;
const LIST_PODS: &str = "[{apiGroups: [''], resources: [pods], verbs: [list]}]";

/// A chart with the hook, and its operator's account, which has no rights.
fn hooked(helm: Helm) -> (Trial, Identity) {
    let trial = Trial::new(helm, INCLUDE);
    trial.chart.write("needs", NEEDS);
    trial
        .chart
        .write("values.yaml", "{watch: true, bad: false}");
    let charts = trial.chart.path().join("charts");
    std::fs::create_dir(&charts).unwrap();
    std::os::unix::fs::symlink(repository("chart"), charts.join("rbac-preflight")).unwrap();
    let operator = Cluster::shared().account(&trial.account.namespace, "op");
    (trial, operator)
}

fn give(trial: &Trial, role: &str) {
    Cluster::shared().bind(&trial.account, role, Some(&trial.account.namespace));
}

/// The installer may write the hook's objects, and has these verbs on RBAC. It may impersonate nobody.
fn give_no_impersonation(trial: &Trial, rbac_verbs: &str) {
    let rules = json!([
        rule("*", "", "secrets"),
        rule("*", "batch", "jobs"),
        rule("get list watch", "", "serviceaccounts pods"),
        rule("get", "", "pods/log"),
    ]);
    Cluster::shared().grant(&trial.account, &trial.account.namespace, &rules.to_string());
    let rules = json!([rule(rbac_verbs, RBAC, "*")]);
    Cluster::shared().grant_cluster_wide(&trial.account, &rules.to_string());
}

#[test]
fn the_hooks_gap_is_its_accounts_and_the_fix_closes_it() {
    for helm in Helm::BOTH {
        let (trial, operator) = hooked(helm);
        give(&trial, "cluster-admin");
        let run = trial.check("install web .").exits(1);
        run.says(&format!("{}/op lacks 2 of 2", operator.namespace))
            .says("hook Job/web-rbac-preflight")
            .says("watch is true")
            .never_says("/input");
        trial.check("install web . --no-hooks").succeeds();
        trial.fix_once("install web .");
        trial.check("install web .").succeeds();
    }
}

#[test]
fn advisory_strict_and_ignore_weigh_only_the_hooks_own_findings() {
    let (trial, operator) = hooked(Helm::V4);
    let with = |value: &str| trial.check(&format!("install web . --set rbac-preflight.{value}"));
    trial.may_do_anything_to("serviceaccounts");
    with("advisory=true").exits(1).says("secrets");
    with("ignore={missing-permission}").exits(1).says("secrets");

    give(&trial, "cluster-admin");
    with("advisory=true").succeeds().says("advisory hook Job/");
    with("ignore={missing-permission}").succeeds();
    Cluster::shared().grant(&operator, &operator.namespace, LIST_PODS);
    with("strict=false")
        .env("RBAC_PREFLIGHT_TEMPLATE", "none")
        .succeeds();
    with("strict=true").exits(1).says("events");
    with("advisory=false,bad=true")
        .report(1)
        .finding("hook-input");
    with("advisory=true,bad=true")
        .report(0)
        .finding("hook-input");
}

#[test]
fn without_impersonation_the_rbac_answers_and_without_that_it_is_a_warning() {
    let (trial, operator) = hooked(Helm::V3);
    give_no_impersonation(&trial, "watch");
    let report = trial
        .check("install web . --set rbac-preflight.strict=true")
        .report(0);
    assert_eq!(report.codes(), ["workload-unchecked"]);

    give_no_impersonation(&trial, "get list");
    trial
        .check("install web .")
        .report(1)
        .mentions(&operator.username);
    Cluster::shared().grant(&operator, &operator.namespace, LIST_PODS);
    trial.check("install web .").succeeds();
}

#[test]
fn pending_rbac_counts_and_what_an_upgrade_drops_does_not() {
    let (trial, _) = hooked(Helm::V4);
    give(&trial, "cluster-admin");
    trial.check("install web . --set rbac=true").exits(1);
    trial
        .check("install web . --set rbac=true,pending=true")
        .succeeds();
    trial.admin_runs("install web . --set rbac=true,pending=true --no-hooks");
    trial.check("upgrade web .").succeeds();
    let report = trial.check("upgrade web . --set pending=true").report(1);
    report.mentions("hook Job/").mentions("cannot list pods");
}

#[test]
fn a_hook_does_not_hide_that_the_charts_rbac_is_switched_off() {
    let (trial, _) = hooked(Helm::V4);
    give(&trial, "cluster-admin");
    let mut deployment = workload("Deployment", "op");
    deployment["spec"]["template"]["spec"]["serviceAccountName"] = "op".into();
    trial
        .chart
        .write("templates/deployment.yaml", yaml_stream([&deployment]));
    trial
        .chart
        .write("values.yaml", "{rbac: true, pending: true, bad: false}");
    let check = trial.check("install web . --set rbac=false,rbac-preflight.advisory=true");
    check
        .report(1)
        .mentions("rbac is false")
        .mentions("advisory hook Job/");
}

#[test]
fn the_message_of_the_hooks_chart_is_shown() {
    let (trial, operator) = hooked(Helm::V4);
    give(&trial, "cluster-admin");
    Cluster::shared().remove(&format!(
        "/api/v1/namespaces/{}/serviceaccounts/op",
        operator.namespace
    ));
    let report = trial.check("install web .").report(1);
    report.mentions("rbac-preflight: ServiceAccount \"op\" does not exist");
}

/// A chart that writes the Job itself, with any arguments. `/input/t` is `template`.
fn job_with(template: &str, arguments: &str) -> Folder {
    let metadata = json!({
        "name": "own",
        "labels": {"app.kubernetes.io/name": "rbac-preflight"},
        "annotations": {"helm.sh/hook": "pre-install"},
    });
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"t": template}});
    let arguments: Vec<&str> = ["check"].into_iter().chain(arguments.split(' ')).collect();
    let pod = json!({
        "restartPolicy": "Never",
        "containers": [{"name": "check", "image": "a", "args": arguments}],
        "volumes": [{"name": "input", "secret": {"secretName": "own"}}],
    });
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": {"spec": pod}}});
    let chart = chart(&yaml_stream([&secret, &job]));
    chart.write(
        "local",
        "findings: [{severity: error, code: local, message: hunter2}]",
    );
    chart
}

#[test]
fn a_hook_reaches_no_local_file_and_no_other_identity() {
    let needs =
        "needs: [{because: a, rules: [{apiGroups: [''], resources: [pods], verbs: [list]}]}]";
    let as_a_user = needs.replace("because", "as: alice, because");
    for (template, arguments, code) in [
        (needs, "--template=./local", "hook-input"),
        (needs, "--template=local", "hook-input"),
        (needs, "--template=/input/t --values=local", "hook-input"),
        (
            needs,
            "--template=/input/t --pending=/input/../local",
            "hook-input",
        ),
        (needs, "--template=/input/t --hunter2", "hook-input"),
        (
            needs,
            "--template=/input/t --set-file=a=local",
            "hook-unchecked",
        ),
        (
            needs,
            "--template=/input/t --kubeconfig=local",
            "hook-unchecked",
        ),
        (needs, "--template=/input/t --as=alice", "hook-unchecked"),
        (
            needs,
            "--template=/input/t --as=system:serviceaccount:a:b --as-group=dev",
            "hook-unchecked",
        ),
        (
            needs,
            "--template=/input/t -o=json=local --termination-log=local",
            "missing-permission",
        ),
    ] {
        let chart = job_with(template, arguments);
        let run = offline(Helm::V4, &chart, "-o json", "install web .").exits(1);
        let report = run.never_says("hunter2").report();
        assert!(report.codes().contains(&code), "{arguments}: {report}");
        report.mentions("hook Job/own");
        let local = std::fs::read_to_string(chart.path().join("local")).unwrap();
        assert!(local.starts_with("findings"), "{arguments}");
    }

    let mut trial = Trial::new(Helm::V4, "");
    trial.chart = job_with(&as_a_user, "--template=/input/t --self");
    give(&trial, "cluster-admin");
    Cluster::shared().account(&trial.account.namespace, "default");
    trial
        .check("install web .")
        .report(3)
        .mentions("only have ServiceAccounts impersonated");
}

#[test]
fn a_hook_whose_container_was_changed_is_run_or_reported() {
    let needs =
        "needs: [{because: a, rules: [{apiGroups: [''], resources: [pods], verbs: [list]}]}]";
    for (change, code) in [
        ("name: renamed", "missing-permission"),
        (
            "name: one\n      - image: a\n        name: other",
            "hook-unchecked",
        ),
        ("name: check\n        command: [sh]", "hook-unchecked"),
    ] {
        let chart = job_with(needs, "--template=/input/t");
        let text = std::fs::read_to_string(chart.path().join("templates/all.yaml")).unwrap();
        assert!(text.contains("name: check"), "{text}");
        chart.write("templates/all.yaml", text.replace("name: check", change));
        let report = offline(Helm::V4, &chart, "", "install web .").report(1);
        assert!(
            report.mentions("hook Job/own").codes().contains(&code),
            "{change}: {report}"
        );
    }
}
