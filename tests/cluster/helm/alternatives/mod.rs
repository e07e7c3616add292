//! The values that a failed command is offered. Each that is called a pass is installed by the real Helm.

mod admission;
mod bounds;
mod switches;
mod workloads;

use serde_json::Value;

use super::trial::Trial;
use crate::support::{Cluster, Helm, Report, text};

const INSTALL: &str = "install demo .";

/// A Deployment that meets no Pod Security level but the baseline, and its ServiceAccount.
const WORKLOAD: &str = r#"
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: {{ .Chart.Name }} }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Chart.Name }} }
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {serviceAccountName: {{ .Chart.Name }}, containers: [{name: a, image: a}]}
"#;

/// A role of this kind that lists pods, bound to the workload's account.
fn rbac(kind: &str) -> String {
    r#"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: KIND
metadata: {name: {{ .Chart.Name }} }
rules: [{apiGroups: [""], resources: [pods], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: KINDBinding
metadata: {name: {{ .Chart.Name }} }
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: KIND, name: {{ .Chart.Name }} }
subjects: [{kind: ServiceAccount, name: {{ .Chart.Name }}, namespace: {{ .Release.Namespace }} }]
"#
    .replace("KIND", kind)
}

fn only_if(condition: &str, template: &str) -> String {
    format!("{{{{ if {condition} }}}}{template}{{{{ end }}}}")
}

/// A Role if the condition holds, and else a ClusterRole.
fn namespaced_if(condition: &str) -> String {
    let (role, cluster_role) = (rbac("Role"), rbac("ClusterRole"));
    only_if(condition, &format!("{role}{{{{ else }}}}{cluster_role}"))
}

/// The admin of one namespace, with a chart that has the workload and this template.
fn tenant(helm: Helm, template: &str, values: &str) -> Trial {
    let trial = Trial::new(helm, WORKLOAD);
    trial.chart.write("templates/rbac.yaml", template);
    trial.chart.write("values.yaml", values);
    Cluster::shared().bind(&trial.account, "admin", Some(&trial.account.namespace));
    trial
}

fn usual(helm: Helm) -> Trial {
    let template = only_if(
        ".Values.rbac.create",
        &namespaced_if(".Values.rbac.namespaced"),
    );
    tenant(helm, &template, "rbac: {create: true, namespaced: false}")
}

fn alternatives(report: &Report) -> &[Value] {
    report["alternatives"].as_array().unwrap()
}

fn set(alternative: &Value) -> Vec<&str> {
    alternative["set"]
        .as_array()
        .unwrap()
        .iter()
        .map(text)
        .collect()
}

/// Each alternative as `VERDICT VALUE...`, with `NS` for the namespace.
fn offered(trial: &Trial, report: &Report) -> Vec<String> {
    let line = |alternative: &Value| {
        let line = format!(
            "{} {}",
            text(&alternative["verdict"]),
            set(alternative).join(" ")
        );
        line.replace(&trial.account.namespace, "NS")
    };
    alternatives(report).iter().map(line).collect()
}

fn with(words: &str, alternative: &Value) -> String {
    format!(
        "{words} {} --set {}",
        text(&alternative["reuseFlag"]),
        set(alternative).join(" --set ")
    )
}

/// Asserts what a failed install is offered, and installs each pass.
#[track_caller]
fn offers(trial: &Trial, words: &str, expected: &[&str]) -> Report {
    let report = trial.check(words).report(1);
    assert_eq!(
        offered(trial, &report),
        expected,
        "{:?}: {report}",
        trial.helm
    );
    let passes = alternatives(&report)
        .iter()
        .filter(|alternative| alternative["verdict"] == "pass");
    for (at, alternative) in passes.enumerate() {
        if at > 0 {
            trial.real("uninstall demo").succeeds();
        }
        trial.real(&with(words, alternative)).succeeds();
    }
    report
}
