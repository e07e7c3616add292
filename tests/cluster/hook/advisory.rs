//! An advisory hook reports, and lets the install go on.

use super::{Release, needs};
use crate::support::Helm;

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
