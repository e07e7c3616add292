//! Helm's flags and variables, and inputs that can be read only once.

use serde_json::json;

use super::trial::{Trial, chart, offline, service_if, under_both_helms};
use crate::support::objects::config_map;
use crate::support::{Cluster, Cmd, Folder, Helm, documents, text, yaml_stream};

/// Runs a bash script in the chart's folder, in which `check` stands for a check of `helm install demo .`.
fn in_shell(trial: &Trial, script: &str) -> Cmd {
    let script = format!(r#"check() {{ "$0" helm install demo . "$@"; }}; {script}"#);
    Cmd::new("bash")
        .args(["-c", &script, env!("CARGO_BIN_EXE_rbac-preflight")])
        .env("KUBECONFIG", &trial.account.kubeconfig)
        .env("HELM_BIN", trial.helm.path())
        .current_dir(trial.chart.path())
}

fn each_stream_reaches_the_chart(helm: Helm, scripts: &[&str]) {
    let trial = Trial::new(helm, &service_if("and .Values.a .Values.b"));
    trial.may_do_anything_to("secrets configmaps");
    trial.chart.write("a.yaml", "a: 1");
    for script in scripts {
        let report = in_shell(&trial, script).report(1);
        report.mentions("Service/a");
    }
}

#[test]
fn values_from_pipes_reach_the_chart() {
    for helm in Helm::BOTH {
        let script = "check -f <(echo a: 1) --set-file b=<(echo 1)";
        each_stream_reaches_the_chart(helm, &[script]);
    }
}

#[test]
fn values_from_a_fifo_and_from_standard_input_reach_the_chart() {
    let scripts = [
        r#"f=$HOME/x,y; mkfifo $f; echo b: 1 > $f & echo a: 1 | check -f "-,\"$f\"""#,
        "check -f /dev/fd/0 --set b=1 < a.yaml",
        "echo 1 | check --set-file 'a={a.yaml,a.yaml},b=/dev/stdin'",
    ];
    each_stream_reaches_the_chart(Helm::V4, &scripts);
}

/// A flag of `--help` is accepted, or is refused for what it does and not for being unknown.
#[test]
fn every_flag_in_helms_help_is_known() {
    let chart = chart("");
    for helm in Helm::BOTH {
        for command in ["install", "upgrade", "uninstall"] {
            let help = helm.command(command).arg("--help").succeeds().stdout;
            let (_, flags) = help.split_once("\nFlags:").unwrap();
            let names: Vec<&str> = flags
                .lines()
                .filter_map(|line| line.get(6..)?.split_whitespace().next())
                .filter(|word| word.starts_with("--"))
                .collect();
            assert!(names.len() > 20, "{help}");
            let mut check = offline(helm, &chart, "", command);
            for name in names {
                check = check.arg(format!("{name}="));
            }
            // All flags are looked up before the first is judged.
            check.exits(2).says("cannot be checked");
        }
    }
}

#[test]
fn flags_that_change_nothing_are_accepted_as_helm_accepts_them() {
    under_both_helms(&service_if("false"), |trial| {
        trial.may_do_anything_to("secrets configmaps");
        trial.both_pass(
            "install demo . --dry-run=none -v 1 --vmodule a=1 --logtostderr --alsologtostderr \
             --stderrthreshold 2 --skip-headers --one-output --generate-name=false --kube-context=",
        );
    });
}

#[test]
fn each_release_of_an_uninstall_is_checked() {
    let template =
        service_if(r#"eq .Release.Name "two""#).replacen("name: a", "name: {{ .Release.Name }}", 1);
    under_both_helms(&template, |trial| {
        trial.admin_runs("install one .");
        trial.admin_runs("install two .");
        trial.may_do_anything_to("secrets configmaps");
        trial.check("uninstall one").succeeds();
        trial.check("uninstall one one").exits(2).says("twice");
        let missing = trial.check("uninstall one two").report(1).missing();
        let namespace = &trial.account.namespace;
        assert_eq!(missing, [format!("delete services a in {namespace}")]);
        trial.real("uninstall one two").exits(1);
    });
}

#[test]
fn a_user_to_impersonate_may_hold_a_comma() {
    let trial = Trial::new(Helm::V4, &service_if("false"));
    let report = trial
        .check("install demo .")
        .env("KUBECONFIG", &trial.as_admin().kubeconfig)
        .env("HELM_KUBEASUSER", "CN=ci,OU=ops")
        .report(1);
    assert_eq!(report["identity"]["username"], "CN=ci,OU=ops");
}

#[test]
fn a_server_given_by_flag_requires_no_context() {
    let trial = Trial::new(Helm::V3, &service_if("false"));
    trial.may_do_anything_to("secrets configmaps");
    let admin = std::fs::read_to_string(&Cluster::shared().admin.kubeconfig).unwrap();
    let server = documents(&admin)[0]["clusters"][0]["cluster"]["server"].clone();
    let folder = Folder::new();
    let empty = json!({"apiVersion": "v1", "kind": "Config"}).to_string();
    trial.both_pass(&format!(
        "install demo . --kubeconfig {} --kube-apiserver {} --kube-insecure-skip-tls-verify --kube-token {} -n {}",
        folder.write("config", empty).display(),
        text(&server),
        trial.account.token,
        trial.account.namespace
    ));
}

#[test]
fn a_missing_temporary_folder_is_not_the_charts_fault() {
    let trial = Trial::new(Helm::V4, &service_if("false"));
    let absent = trial.chart.path().join("absent");
    let check = trial.check("upgrade demo .").env("TMPDIR", &absent);
    check.exits(2).says("set TMPDIR").never_says("render");
    // This one requires none.
    let check = offline(trial.helm, &trial.chart, "", "install demo .");
    check.env("TMPDIR", &absent).exits(1);
}

#[test]
fn a_name_that_helm_refuses_fails_the_check() {
    let trial = Trial::new(Helm::V4, &service_if("false"));
    trial.may_do_anything_to("secrets configmaps");
    let check = |name: &str| {
        let check = "check --installer helm4 --manifests - --release";
        let manifests = yaml_stream([&config_map("a")]);
        trial.account.preflight(check).arg(name).stdin(manifests)
    };
    check("a.b-1").report(0);
    for name in ["Web_1", "a..b", &"a".repeat(54)] {
        check(name).report(1).mentions("Helm refuses to call");
        trial.real(&format!("install {name} .")).exits(1);
    }
}
