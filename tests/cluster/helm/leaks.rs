//! No value reaches a report through an error of Helm's, or one about its output.

use super::trial::{Trial, chart, offline, post_rendered, service_if, under_both_helms};
use crate::support::objects::*;
use crate::support::{
    CHECK_FORMATS, Cluster, Cmd, Folder, Helm, Run, assert_hides, tool, yaml_stream,
};

const SECRET: &str = "hunter2-MARKER";
const SCHEMA: &str = r#"{"properties": {"password": {"type": "string", "pattern": "^x$"}}}"#;

/// Runs the check once, for every format and the termination log, and looks for the secret in them all.
#[track_caller]
fn keeps_the_secret(code: i32, check: impl FnOnce(&str) -> Cmd) -> Run {
    let reports = Folder::new();
    let log = reports.write("log", "");
    let mut flags = format!("--debug --verbose --termination-log {}", log.display());
    // The first goes to standard output.
    for format in &CHECK_FORMATS[1..] {
        flags += &format!(" -o {format}={}", reports.path().join(format).display());
    }
    let run = check(&flags).exits(code);
    assert_hides(SECRET, &format!("{}{}", run.stdout, run.stderr));
    assert!(std::fs::metadata(&log).unwrap().len() > 0, "{run}");
    let mut files = 0;
    for file in reports.path().read_dir().unwrap() {
        let written = std::fs::read_to_string(file.unwrap().path()).unwrap();
        assert_hides(SECRET, &written);
        files += 1;
    }
    assert!(code == 2 || files == CHECK_FORMATS.len());
    run
}

fn check(trial: &Trial, flags: &str, words: &str) -> Cmd {
    let check = trial.account.preflight(&format!("{flags} helm {words}"));
    check
        .env("HELM_BIN", trial.helm.path())
        .current_dir(trial.chart.path())
}

#[test]
fn a_stored_value_that_fails_the_schema() {
    under_both_helms(&service_if("false"), |trial| {
        trial.admin_runs(&format!("install demo . --set password={SECRET}"));
        trial.may_do_anything_to("secrets configmaps");
        trial.chart.write("values.schema.json", SCHEMA);
        trial.real("upgrade demo .").exits(1).says(SECRET);
        keeps_the_secret(1, |flags| check(&trial, flags, "upgrade demo ."))
            .says("the values do not meet the chart's schema (password)")
            .says("--dry-run=server");
    });
}

#[test]
fn a_value_that_a_lookup_found() {
    let template = r#"{{ with lookup "v1" "ConfigMap" .Release.Namespace "login" }}
        {{ fail (printf "the password %s is weak" .data.mode) }}{{ end }}"#;
    under_both_helms(&format!("{template}\n{}", service_if("false")), |trial| {
        let mut login = config_map("login");
        login["data"]["mode"] = SECRET.into();
        Cluster::shared().apply_in(&trial.account.namespace, &yaml_stream([&login]));
        trial.may_do_anything_to("secrets configmaps");
        keeps_the_secret(1, |flags| check(&trial, flags, "install demo ."))
            .says("at demo/templates/all.yaml:2 (the password %s is weak)");
    });
}

#[test]
fn a_given_value_in_each_kind_of_error() {
    let object = |rest: &str| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {rest}}}");
    let templates = [
        ("{{ fail .Values.password }}".into(), "refuses these values"),
        (
            "{{ fail (b64enc .Values.password) }}".into(),
            "refuses these values",
        ),
        ("{{ range .Values.password }}{{ end }}".into(), "wrong type"),
        (
            "{{ .Values.a.b }}".into(),
            "not set at demo/templates/all.yaml:1 (.Values.a.b)",
        ),
        (
            "{{ .Values.password }}".into(),
            "invalid YAML at demo/templates/all.yaml",
        ),
        (
            object("{name: a, ownerReferences: {{ .Values.password | quote }} }"),
            "demo/templates/all.yaml renders to an object with an invalid field",
        ),
    ];
    for (template, cause) in templates {
        let chart = chart(&template);
        chart.write("password", format!("first \"line\"\n{SECRET}"));
        for helm in Helm::BOTH {
            let words = "install demo . --set-file password=password";
            keeps_the_secret(2, |flags| offline(helm, &chart, flags, words)).says(cause);
        }
    }
}

#[test]
fn a_value_in_a_bad_flag_a_schemas_path_or_a_post_renderers_error() {
    let (chart, plugins) = (chart(&service_if("false")), Folder::new());
    let schema = r#"{"properties": {"users": {"additionalProperties": {"type": "string"}}}}"#;
    chart.write("values.schema.json", schema);
    for helm in Helm::BOTH {
        let check =
            |flags: &str, words: &str| offline(helm, &chart, flags, "install demo .").words(words);
        let bad_flag = format!("--set a=1,{SECRET}");
        keeps_the_secret(2, |flags| check(flags, &bad_flag)).says("--set flag is invalid");
        let script = format!("echo {SECRET} >&2; exit 1");
        keeps_the_secret(2, |flags| {
            post_rendered(check(flags, ""), helm, &plugins, &script)
        })
        .says("the post-renderer fails");
    }
    let key = format!("install demo . --set users.{SECRET}=1");
    for helm in [Helm::V4.path(), tool("helm3-old/bin/helm")] {
        let check = |flags: &str| offline(Helm::V4, &chart, flags, &key).env("HELM_BIN", &helm);
        keeps_the_secret(2, check).says("(users.*)");
    }
}
