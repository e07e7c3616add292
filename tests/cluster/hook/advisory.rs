//! An advisory hook reports, and lets the install go on.

use super::{Release, needs};
use crate::support::{Helm, preflight};

const ADVISORY: &str = "--set rbac-preflight.advisory=true";

#[test]
fn a_gap_and_bad_values_do_not_block() {
    let cases = [
        ("rbac.create=false", "cannot list pods"),
        (
            "rbac-preflight.timeout=null,rbac-preflight.hookWeight=null,rbac-preflight.image=null",
            "PASS",
        ),
        (
            "rbac-preflight.timeout=soon,rbac-preflight.stritc=true",
            "timeout must be",
        ),
        (
            "serviceAccount.create=false,serviceAccount.name=typo",
            "'typo' does not exist",
        ),
        (
            "rbac-preflight.extraArgs={--no-such-flag}",
            "--no-such-flag",
        ),
    ];
    for helm in Helm::BOTH {
        let release = Release::new(helm);
        for (values, report) in cases {
            release
                .deploy(&format!("{ADVISORY} --set {values}"))
                .exits(0)
                .says(report);
        }
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn a_bad_template_or_argument_does_not_block() {
    let account = r#""serviceAccountName" "default""#;
    let cases = [
        (
            format!(
                r#"{account} "values" .Values "customTemplate" "{{{{ values.rbac.readSecrets.x }}}}""#
            ),
            "error:",
        ),
        (
            format!(r#"{account} {} "pending" "a: [""#, needs("pods")),
            "not valid YAML",
        ),
        (format!(r#"{account} "checks" (list 1)"#), "checks must be"),
        (account.to_owned(), "set either template"),
    ];
    for helm in Helm::BOTH {
        let release = Release::new(helm);
        for (arguments, report) in &cases {
            release.includes(&[&format!(r#""advisory" true {arguments}"#)]);
            release
                .deploy("--set rbac.readSecrets=null")
                .exits(0)
                .says(report);
        }
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn a_missing_namespace_or_file_does_not_block() {
    let cases = [
        (
            format!(
                r#""serviceAccountName" "default" "namespace" "no-such-namespace" {}"#,
                needs("pods")
            ),
            "'no-such-namespace' does not exist",
        ),
        (
            r#""files" (list "{account,controller,rbac,gone}.yaml")"#.into(),
            "templates/gone.yaml, which the chart does not have",
        ),
    ];
    for helm in Helm::BOTH {
        let release = Release::new(helm);
        for (arguments, report) in &cases {
            release.includes(&[arguments]);
            release.deploy("").exits(1).says("rbac-preflight: ");
            release.deploy(ADVISORY).exits(0).says(report);
        }
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn a_value_that_only_the_rbac_requires_does_not_block_a_chart_that_init_has_hooked() {
    for helm in Helm::BOTH {
        let release = Release::new(helm);
        let rbac =
            std::fs::read_to_string(release.chart.path().join("templates/rbac.yaml")).unwrap();
        let required = r#"{{- $_ := required "name the team" .Values.team }}{{- $namespace :="#;
        release.chart.write(
            "templates/rbac.yaml",
            rbac.replace("{{- $namespace :=", required),
        );
        let init = preflight("init")
            .arg(release.chart.path())
            .env("HELM_BIN", helm.path());
        release.chart.write(
            "templates/preflight.yaml",
            init.succeeds().says("may require team").stdout,
        );

        release
            .deploy("--set rbac.create=false")
            .exits(1)
            .says("name the team");
        let off = format!("{ADVISORY},rbac.create=false");
        release.deploy(&off).exits(0).says("would grant, set team");
        release
            .deploy(&format!("{off},team=a"))
            .exits(0)
            .says("cannot list pods");
    }
}
