//! Finding the values that switch a chart's RBAC off. The debug log names each switch and each run of Helm.

use super::remote::published;
use super::trial::{Trial, chart, offline, renders, under_both_helms};
use crate::support::objects::*;
use crate::support::{Cmd, Folder, Helm, Run, yaml_stream};

const DEFAULTS: &str = "
rbac: {create: true, namespaced: false, secrets: true, existing: ''}
serviceAccount: {create: true, name: web}
role: {create: true}
binding: {create: true}
skip: []
replicas: 1
";

/// A Deployment with all that differs between renders, its ServiceAccount, and RBAC under these two conditions.
fn template(role: &str, binding: &str) -> String {
    r#"
{{ $kind := ternary "Role" "ClusterRole" .Values.rbac.namespaced }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Chart.Name }} }
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: a}}
  template:
    metadata:
      labels: {app: a}
      annotations: {checksum/values: {{ toJson .Values | sha256sum | quote }}, at: {{ now | unixEpoch | quote }} }
    spec: {serviceAccountName: {{ .Values.serviceAccount.name }}, containers: [{name: a, image: a}]}
---
apiVersion: v1
kind: Secret
metadata: {name: key-{{ randAlpha 8 | lower }} }
stringData: {key: {{ randAlpha 16 | quote }} }
{{ if .Values.serviceAccount.create }}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: {{ .Values.serviceAccount.name }} }}
{{ end }}
{{ if and (ROLE) (not .Values.rbac.existing) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {name: {{ .Chart.Name }} }
rules:
- {apiGroups: [""], resources: [pods{{ if .Values.rbac.secrets }}, secrets{{ end }}], verbs: [list]}
{{ end }}
{{ if BINDING }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {name: {{ .Chart.Name }} }
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .Values.rbac.existing | default .Chart.Name }} }
subjects: [{kind: ServiceAccount, name: {{ .Values.serviceAccount.name }}, namespace: {{ .Release.Namespace }} }]
{{ end }}"#
        .replace("ROLE", role)
        .replace("BINDING", binding)
}

fn chart_with(role: &str, binding: &str) -> Folder {
    let chart = chart(&template(role, binding));
    chart.write("values.yaml", DEFAULTS);
    chart
}

fn usual_chart() -> Folder {
    chart_with(".Values.rbac.create", ".Values.rbac.create")
}

/// The log ends where the search for other values begins.
fn logged(check: Cmd) -> Run {
    let mut run = check.env("RBAC_PREFLIGHT_DEBUG", "true").exits(1);
    if let Some(end) = run.stderr.find("searching for other values") {
        run.stderr.truncate(end);
    }
    run
}

fn switches(run: &Run) -> Vec<&str> {
    let lines = run.stderr.lines();
    lines
        .filter_map(|line| Some(line.split_once("RBAC switch: ")?.1))
        .collect()
}

fn install(chart: &Folder, flags: &str) -> Run {
    logged(offline(Helm::V4, chart, "", "install demo .").words(flags))
}

const CLUSTER_WIDE: &str = "ClusterRole/demo, ClusterRoleBinding/demo";

#[test]
fn the_defaults_cost_no_render() {
    let run = install(&usual_chart(), "");
    assert_eq!((switches(&run), renders(&run)), (vec![], 1));
}

/// A search of one trial starts beside the real render, and that trial is not repeated.
#[test]
fn on_a_cluster_one_value_costs_one_trial_and_is_judged_as_offline() {
    let template = template(".Values.rbac.create", ".Values.rbac.create");
    let steady = template
        .replace("{{ randAlpha 8 | lower }}", "a")
        .replace("randAlpha 16", "1")
        .replace("now | unixEpoch", "1");
    under_both_helms(&steady, |trial| {
        trial.chart.write("values.yaml", DEFAULTS);
        trial.may_do_anything_to("secrets");
        for (flag, found) in [("rbac.create=false", 1), ("replicas=2", 0)] {
            let run = logged(trial.check("install demo . --set").arg(flag));
            let offline = install(&trial.chart, &format!("--set {flag}"));
            assert_eq!(switches(&run), switches(&offline), "{run}");
            assert_eq!((switches(&run).len(), renders(&run)), (found, 3), "{run}");
        }
    });
}

#[test]
fn a_switch_is_found_in_a_folder_an_archive_a_repository_and_a_registry() {
    let (chart, packages) = (usual_chart(), Folder::new());
    let names = published(&chart, &packages);
    for helm in Helm::BOTH {
        for name in names.iter().map(String::as_str).chain(["."]) {
            let words = format!("install demo {name} --set rbac.create=false");
            assert_eq!(
                switches(&logged(offline(helm, &chart, "", &words))),
                [format!("rbac.create is false: {CLUSTER_WIDE}")]
            );
        }
    }
}

#[test]
fn what_swaps_renames_or_changes_a_workload_is_no_switch() {
    let flags = "--set rbac.namespaced=true,rbac.existing=view,serviceAccount.name=own,replicas=2";
    assert_eq!(switches(&install(&usual_chart(), flags)), [""; 0]);
}

#[test]
fn the_other_values_stay_as_they_were_given() {
    let flags =
        "--set rbac.create=null,rbac.namespaced=true,rbac.secrets=false,serviceAccount.name=own";
    assert_eq!(
        switches(&install(&usual_chart(), flags)),
        ["rbac.create is null: Role/demo, RoleBinding/demo"]
    );
}

#[test]
fn a_value_that_withholds_rules_is_a_switch() {
    assert_eq!(
        switches(&install(&usual_chart(), "--set rbac.secrets=false")),
        [format!("rbac.secrets is false: {CLUSTER_WIDE}")]
    );
}

#[test]
fn a_list_is_a_switch_and_its_value_is_not_printed() {
    let chart = chart_with("true", r#"not (has "hunter2" .Values.skip)"#);
    let run = install(&chart, "--set skip={hunter2}").never_says("hunter2");
    assert_eq!(
        switches(&run),
        [format!("skip is not at its default: {CLUSTER_WIDE}")]
    );
}

#[test]
fn values_that_act_only_together_are_one_switch() {
    let both = "and .Values.rbac.create .Values.serviceAccount.create";
    let flags = "--set rbac.create=false,serviceAccount.create=false,rbac.namespaced=true";
    assert_eq!(
        switches(&install(&chart_with(both, both), flags)),
        ["rbac.create is false and serviceAccount.create is false: Role/demo, RoleBinding/demo"]
    );
    let apart = chart_with(".Values.role.create", ".Values.binding.create");
    assert_eq!(
        switches(&install(
            &apart,
            "--set role.create=false,binding.create=false"
        )),
        [format!(
            "binding.create is false and role.create is false: {CLUSTER_WIDE}"
        )]
    );
}

#[test]
fn each_subchart_has_its_switch_though_it_is_off_by_default() {
    let parent = chart(&yaml_stream([&config_map("a")]));
    parent.write(
        "Chart.yaml",
        "{apiVersion: v2, name: demo, version: 1.0.0, dependencies: [
            {name: sub, version: 1.0.0, alias: one, condition: one.enabled},
            {name: sub, version: 1.0.0, alias: two}]}",
    );
    parent.write("values.yaml", "one: {enabled: false}");
    let on = "and .Values.rbac.create .Values.global.grant";
    parent.write("charts/sub/templates/all.yaml", template(on, on));
    parent.write(
        "charts/sub/Chart.yaml",
        "{apiVersion: v2, name: sub, version: 1.0.0}",
    );
    parent.write(
        "charts/sub/values.yaml",
        format!("{DEFAULTS}global: {{grant: true}}"),
    );

    let flags = "--set one.enabled=true,one.rbac.create=false,two.rbac.create=false";
    assert_eq!(
        switches(&install(&parent, flags)),
        [
            "one.rbac.create is false: ClusterRole/one, ClusterRoleBinding/one",
            "two.rbac.create is false: ClusterRole/two, ClusterRoleBinding/two"
        ]
    );
    assert_eq!(
        switches(&install(&parent, "--set global.grant=false")),
        ["global.grant is false: ClusterRole/two, ClusterRoleBinding/two"]
    );
}

#[test]
fn many_values_cost_few_renders_even_where_the_text_hides_the_switch() {
    let hidden = r#"index .Values "role" "create""#;
    let chart = chart_with(hidden, hidden);
    chart.write(
        "templates/settings.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: {{ toJson .Values.many | quote }} }}",
    );
    let many: String = (0..200)
        .map(|at| format!("key{at}: {}, ", at % 2 == 0))
        .collect();
    chart.write(
        "many.yaml",
        format!("{{many: {{{many}}}, role: {{create: false}}}}"),
    );
    let run = install(&chart, "-f many.yaml");
    assert_eq!(
        switches(&run),
        [format!("role.create is false: {CLUSTER_WIDE}")]
    );
    assert!(renders(&run) <= 31, "{run}");
}

#[test]
fn a_stored_switch_is_found_when_the_upgrade_reuses_it() {
    for helm in Helm::BOTH {
        // The trials have to see the cluster too.
        let lookup =
            r#"{{ if not (lookup "v1" "Secret" .Release.Namespace "") }}{{ fail "x" }}{{ end }}"#;
        let on = ".Values.rbac.create";
        let trial = Trial::new(helm, &template(on, on));
        trial.chart.write("values.yaml", DEFAULTS);
        trial.admin_runs("install demo . --set rbac.create=false");
        trial.chart.write("templates/lookup.yaml", lookup);
        trial.may_do_anything_to("secrets");

        let found = [format!("rbac.create is false: {CLUSTER_WIDE}")];
        for flags in ["", "--reuse-values --set replicas=2"] {
            let run = logged(trial.check("upgrade demo .").words(flags));
            assert_eq!(switches(&run), found, "{run}");
        }
        let run = logged(trial.check("upgrade demo . --reset-values"));
        assert_eq!((switches(&run), renders(&run)), (vec![], 1));
    }
}

#[test]
fn a_workload_that_is_left_with_no_rights_fails_and_the_switch_is_named() {
    let on = ".Values.rbac.create";
    let trial = Trial::new(Helm::V4, &template(on, on));
    trial.chart.write("values.yaml", DEFAULTS);
    let admin = trial.as_admin().kubeconfig;
    let check = |words: &str| trial.check(words).env("KUBECONFIG", &admin);
    check("install demo .").succeeds();
    let report = check("install demo . --set rbac.create=false").report(1);
    report.mentions("rbac.create is false").mentions("secrets");
}
