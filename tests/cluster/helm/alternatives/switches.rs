//! The shapes that a chart's switches take.

use serde_json::json;

use super::*;
use crate::support::objects::*;
use crate::support::yaml_stream;

#[test]
fn a_namespaced_mode_is_named_with_what_it_swaps() {
    for helm in Helm::BOTH {
        let report = offers(&usual(helm), INSTALL, &["pass rbac.namespaced=true"]);
        let way = &alternatives(&report)[0];
        assert_eq!(
            way["removes"],
            json!(["ClusterRole/demo", "ClusterRoleBinding/demo"])
        );
        assert_eq!(way["adds"], json!(["Role/demo", "RoleBinding/demo"]));
    }
}

fn with_subcharts(helm: Helm) {
    let crd = yaml_stream([&kettle_definition("ways.example.com")]);
    let trial = tenant(
        helm,
        &only_if(".Values.crds.install", &format!("\n{crd}")),
        "{crds: {install: true}, global: {clusterWide: true}, two: {useGlobal: true}}",
    );
    let chart = &trial.chart;
    chart.write(
        "Chart.yaml",
        "{apiVersion: v2, name: demo, version: 1.0.0, dependencies: [
            {name: sub, version: 1.0.0, alias: one, condition: one.enabled}, {name: other, version: 1.0.0}]}",
    );
    for (folder, name, condition) in [
        ("renamed", "sub", r#"include "sub.narrow" ."#),
        ("other", "other", "not .Values.global.clusterWide"),
    ] {
        let write = |file: &str, text: &str| chart.write(&format!("charts/{folder}/{file}"), text);
        write(
            "Chart.yaml",
            &format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}"),
        );
        write("values.yaml", "{enabled: true, watch: {namespaces: []}}");
        write("templates/workload.yaml", WORKLOAD);
        write("templates/rbac.yaml", &namespaced_if(condition));
    }
    chart.write(
        "charts/renamed/templates/_helpers.tpl",
        r#"{{- define "sub.narrow" }}{{ with .Values.watch }}{{ if .namespaces }}yes{{ end }}{{ end }}{{ end }}"#,
    );
    let narrow = "global.clusterWide=false one.watch.namespaces={NS}";
    let expected = [
        format!("pass crds.install=false {narrow}"),
        format!("fail {narrow}"),
    ];
    let report = offers(&trial, INSTALL, &[&expected[0], &expected[1]]);
    let (crd, ways) = (
        "CustomResourceDefinition/kettles.ways.example.com",
        alternatives(&report),
    );
    assert_eq!(ways[0]["removes"][0], crd);
    assert_eq!(ways[1]["remainingObjects"], json!([crd]));
    if helm == Helm::V3 {
        trial.real("uninstall demo").succeeds();
        trial.check(INSTALL).exits(1).says(&format!(
            "still fails on {crd}; removes 2 ClusterRoles, 2 ClusterRoleBindings; adds 2 Roles, 2 RoleBindings"
        ));
    }
}

#[test]
fn values_of_an_alias_a_global_and_a_named_template_are_combined() {
    with_subcharts(Helm::V4);
}

#[test]
#[ignore = "make test-full runs it"]
fn helm_3_names_a_subcharts_files_alike() {
    with_subcharts(Helm::V3);
}

#[test]
#[ignore = "make test-full runs it"]
fn a_switch_may_be_a_string_a_list_or_a_pair() {
    let guarded = format!(
        r#"{{{{ if and .Values.scoped (not .Values.agreed) }}}}{{{{ fail "set both" }}}}{{{{ end }}}}{}"#,
        namespaced_if(".Values.scoped")
    );
    let apart = only_if(".Values.clusterRole.create", &rbac("ClusterRole"))
        + &only_if(".Values.role.create", &rbac("Role"));
    let shapes = [
        (
            namespaced_if(".Values.watchNamespace"),
            "watchNamespace: ''",
            "watchNamespace=NS",
        ),
        (
            namespaced_if(".Values.watchNamespaces"),
            "{}",
            "watchNamespaces={NS}",
        ),
        (
            namespaced_if(r#"eq .Values.scope "Local""#),
            "scope: Everywhere",
            "scope=Local",
        ),
        (
            namespaced_if(r#"ne .Values.scope "cluster""#),
            "scope: cluster",
            "scope=namespace",
        ),
        (rbac("{{ .Values.kind }}"), "kind: ClusterRole", "kind=Role"),
        (
            namespaced_if(r#"index .Values "a.b" "own""#),
            "a.b: {own: false}",
            r"a\.b.own=true",
        ),
        (
            namespaced_if("not (or .Values.a .Values.b)"),
            "{a: true, b: true}",
            "a=false b=false",
        ),
        (
            guarded,
            "{scoped: false, agreed: false}",
            "agreed=true scoped=true",
        ),
        (
            apart,
            "{clusterRole: {create: true}, role: {create: false}}",
            "clusterRole.create=false role.create=true",
        ),
    ];
    let helms = Helm::BOTH.into_iter().cycle();
    for ((template, values, expected), helm) in shapes.into_iter().zip(helms) {
        let trial = tenant(helm, &template, values);
        offers(&trial, INSTALL, &[&format!("pass {expected}")]);
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn only_a_value_that_wins_over_the_users_is_offered() {
    for helm in Helm::BOTH {
        let chart = || {
            tenant(
                helm,
                &namespaced_if(r#"eq .Values.scope "own""#),
                "scope: own",
            )
        };
        for flag in ["--set scope=all", r#"--set-json scope="all""#] {
            offers(&chart(), &format!("{INSTALL} {flag}"), &["pass scope=own"]);
        }
        // Helm applies these after every --set, wherever they stand.
        for flag in ["--set-string scope=all", "--set-literal scope=all"] {
            offers(&chart(), &format!("{INSTALL} {flag}"), &[]);
        }
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn an_upgrade_keeps_its_stored_values() {
    for helm in Helm::BOTH {
        let trial = tenant(helm, "", "namespaced: false");
        trial
            .real("install demo . --set password=hunter2")
            .succeeds();
        trial
            .chart
            .write("templates/rbac.yaml", namespaced_if(".Values.namespaced"));
        let reused = trial.check("upgrade demo . --reuse-values").report(1);
        assert_eq!(offered(&trial, &reused), ["pass namespaced=true"]);
        assert!(alternatives(&reused)[0]["reuseFlag"].is_null());

        let report = offers(&trial, "upgrade demo .", &["pass namespaced=true"]);
        assert!(!report.to_string().contains("hunter2"));
        trial.real("get values demo").succeeds().says("hunter2");
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn what_remains_in_crds_takes_a_flag() {
    for helm in Helm::BOTH {
        let trial = usual(helm);
        trial.add_crd();
        let report = offers(&trial, INSTALL, &["fail rbac.namespaced=true"]);
        let way = &alternatives(&report)[0];
        assert_eq!(way["passesWithSkipCrds"], true);
        trial.both_pass(&with("install demo . --skip-crds", way));
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn a_value_that_only_helps_is_offered_where_it_clears_an_object() {
    let trial = usual(Helm::V4);
    let rules = only_if(
        ".Values.nodes",
        r#", {apiGroups: [""], resources: [nodes], verbs: [list]}"#,
    );
    let fixed = format!(
        "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {{name: fixed}}\nrules: [{} {rules}]",
        rule("list", "", "pods")
    );
    trial.chart.write("templates/fixed.yaml", fixed);
    let report = offers(
        &trial,
        "install demo . --set nodes=true",
        &["fail rbac.namespaced=true"],
    );
    assert_eq!(
        alternatives(&report)[0]["remainingObjects"],
        json!(["ClusterRole/fixed"])
    );
}
