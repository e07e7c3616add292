//! `--template` before the word `helm`.

use super::trial::{Trial, under_both_helms};
use crate::support::{Cluster, Cmd, Helm, Identity, preflight};

const CHART: &str = r#"
{{ range $name := .Values.operators }}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: {{ $name }} }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }} }
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {serviceAccountName: {{ $name }}, containers: [{name: a, image: a}]}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: {{ $name }} }, rules: [{apiGroups: [""], resources: [pods], verbs: [list]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ $name }} }
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }} }
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace }} }]
{{ end }}"#;

const NEEDS: &str = r#"
needs:
  - because: store.resource names it
    rules: [{apiGroups: [""], resources: [{{ values.store.resource }}], verbs: [{{ values.store.global.verb }}]}]
"#;

/// The resource is a subchart's default, and the verb a global.
fn prepare(trial: &Trial) {
    let chart = &trial.chart;
    chart.write(
        "Chart.yaml",
        "{apiVersion: v2, name: a, version: 1.0.0, dependencies: [{name: sub, version: 1.0.0, alias: store}]}",
    );
    chart.write("values.yaml", "{operators: [op], global: {verb: list}}");
    chart.write(
        "charts/sub/Chart.yaml",
        "{apiVersion: v2, name: sub, version: 1.0.0}",
    );
    chart.write("charts/sub/values.yaml", "resource: pods");
    chart.write("needs", NEEDS);
}

fn check(trial: &Trial, who: &Identity, flags: &str, words: &str) -> Cmd {
    who.preflight(&format!("--template needs {flags} helm {words}"))
        .env("HELM_BIN", trial.helm.path())
        .current_dir(trial.chart.path())
}

#[test]
fn the_operator_is_asked_for_what_the_merged_values_need_and_the_admin_is_not() {
    under_both_helms(CHART, |trial| {
        prepare(&trial);
        let admin = trial.as_admin();
        let check = |words: &str| check(&trial, &admin, "", words);
        let gap = format!(
            "system:serviceaccount:{}:op cannot list secrets",
            admin.namespace
        );
        check("install web .").succeeds();
        check("install web . --set store.resource=secrets")
            .report(1)
            .mentions(&gap);

        trial.admin_runs("install web . --set store.resource=secrets");
        check("upgrade web .").report(1).mentions(&gap);
        check("upgrade web . --reuse-values --set other=1")
            .report(1)
            .mentions(&gap);
        check("upgrade web . --reset-values").succeeds();
    });
}

#[test]
fn the_account_is_named_where_it_is_not_plain() {
    let trial = Trial::new(Helm::V4, CHART);
    prepare(&trial);
    let admin = trial.as_admin();
    let two = "install web . --set operators={op,other},store.resource=secrets";
    check(&trial, &admin, "", two)
        .exits(2)
        .says("--account NAMESPACE:NAME")
        .says(":other");
    check(&trial, &admin, "--account other", two)
        .report(1)
        .mentions(":other cannot");
    trial
        .chart
        .write("needs", format!("{{#---\naccount: usual:op\n---#}}{NEEDS}"));
    let gap = format!("{}:op cannot", admin.namespace);
    check(&trial, &admin, "--self", two)
        .report(1)
        .mentions(&gap);
    preflight("--template kiali check --offline")
        .exits(2)
        .says("goes after the command");
}

#[test]
fn an_operator_whose_rights_cannot_be_seen_never_passes() {
    let trial = Trial::new(Helm::V4, "");
    prepare(&trial);
    trial.may_do_anything_to("secrets");
    Cluster::shared().account(&trial.account.namespace, "op");
    let report = check(&trial, &trial.account, "--account op", "install web .").report(3);
    report.finding("workload-unchecked");
}
