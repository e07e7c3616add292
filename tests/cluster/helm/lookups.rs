//! Charts that call `lookup`.

use super::trial::{Trial, chart, offline, renders, service_if, under_both_helms};
use crate::support::objects::config_map;
use crate::support::{Cluster, Helm, tool, yaml_stream};

const FINDS_SWITCH: &str = r#"lookup "v1" "ConfigMap" .Release.Namespace "switch""#;

#[test]
fn a_lookup_that_finds_nothing_spares_the_dry_run_and_is_still_a_need() {
    let old = tool("helm3-old/bin/helm");
    for program in [old, Helm::V3.path(), Helm::V4.path()] {
        let trial = Trial::new(Helm::V3, &service_if(FINDS_SWITCH));
        let namespace = &trial.account.namespace;
        let check = || trial.check("install demo .").env("HELM_BIN", &program);
        let missing = check().report(1).missing();
        assert!(missing.contains(&format!("get configmaps switch in {namespace}")));

        trial.may_do_anything_to("secrets configmaps");
        let run = check().env("RBAC_PREFLIGHT_DEBUG", "true").succeeds();
        assert_eq!(renders(&run), 2, "{run}");
        run.says("no lookup finds anything");

        Cluster::shared().apply_in(namespace, &yaml_stream([&config_map("switch")]));
        check().report(1).mentions("Service/a");
    }
}

/// With no cluster, `lookup` gives an empty map. An empty list still has its `kind` and `items`.
#[test]
fn an_empty_list_is_something() {
    let lists = r#"lookup "v1" "Pod" .Release.Namespace """#;
    under_both_helms(&service_if(lists), |trial| {
        trial.may_do_anything_to("secrets configmaps pods");
        trial.both_lack("services", "install demo .");
    });
}

#[test]
fn a_lookup_of_what_is_not_served_ends_as_under_helm() {
    for lookup in [
        r#"lookup "v1" "Kettle" "" """#,
        r#"lookup "apps/v1" "Kettle" "" "v1""#,
        r#"lookup "v1" "Kettle" .Release.Namespace "a""#,
        r#"lookup "absent.example.com/v1" "Kettle" "" "a""#,
    ] {
        under_both_helms(&service_if(lookup), |trial| {
            trial.may_do_anything_to("secrets configmaps");
            let check = trial.check("install demo .").run();
            let real = trial.real("install demo .").run();
            assert_eq!(check.code, real.code, "{lookup}\n{check}\n{real}");
        });
    }
}

#[test]
fn a_chart_that_insists_on_finding_something_fails() {
    let insists = format!(r#"{{{{ if not ({FINDS_SWITCH}) }}}}{{{{ fail "x" }}}}{{{{ end }}}}"#);
    under_both_helms(&format!("{insists}{}", service_if("false")), |trial| {
        trial.may_do_anything_to("*");
        let check = trial.check("install demo .").exits(2);
        check.says("the chart refuses these values");
        trial.real("install demo .").exits(1);
    });
}

#[test]
fn a_lookup_that_only_a_given_value_holds_is_seen() {
    under_both_helms(&service_if("tpl .Values.condition ."), |trial| {
        let condition = r#"condition: '{{ if lookup "v1" "Namespace" "" "default" }}yes{{ end }}'"#;
        trial.chart.write("given.yaml", condition);
        let report = trial.check("install demo . -f given.yaml").report(1);
        report.mentions("lookup");
    });
}

const LOOKS_UP: &str = r#"{{ if lookup "v1" "Namespace" "" "default" }}yes{{ end }}"#;

#[test]
fn a_lookup_is_seen_wherever_tpl_gets_it() {
    let on_two_lines = LOOKS_UP.replace("if ", "if\n");
    let quoted = serde_json::json!({"condition": on_two_lines}).to_string();
    let from_a_file = r#"condition: '{{ tpl (.Files.Get "condition.txt") . }}'"#;
    for (file, values) in [
        ("given.yaml", quoted.as_str()),
        ("values.yaml", from_a_file),
    ] {
        let trial = Trial::new(Helm::V4, &service_if("tpl .Values.condition ."));
        trial.chart.write("condition.txt", LOOKS_UP);
        trial.chart.write("given.yaml", "{}");
        trial.chart.write(file, values);
        let words = "install demo . -f given.yaml";
        for check in [
            trial.check(words),
            offline(trial.helm, &trial.chart, "", words),
        ] {
            check.report(1).mentions("calls lookup");
        }
    }
}

#[test]
fn offline_a_lookup_is_seen_in_a_subchart_that_is_yet_to_be_fetched() {
    let (parent, subchart) = (chart(""), chart(&format!("# {LOOKS_UP}")));
    let metadata = "{apiVersion: v2, name: sub, version: 1.0.0}";
    subchart.write("Chart.yaml", metadata);
    let repository = format!("file://{}", subchart.path().display());
    let metadata = serde_json::json!({
        "apiVersion": "v2", "name": "demo", "version": "1.0.0",
        "dependencies": [{"name": "sub", "version": "1.0.0", "repository": repository}],
    });
    parent.write("Chart.yaml", metadata.to_string());
    let check = offline(Helm::V4, &parent, "", "install demo . --dependency-update");
    check.report(1).mentions("calls lookup");
}
