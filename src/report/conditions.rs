//! Kubernetes status conditions. They carry no time, so that the same state gives the same bytes.

use serde::Serialize;

use super::{Report, printable, sentences};
use crate::model::{Code, Finding, Severity, Text, Verdict};

/// The API's limit on a condition's message.
const MESSAGE_BYTES: usize = 32_768;

#[derive(Serialize)]
pub struct Document {
    conditions: Vec<Condition>,
}

#[derive(Serialize)]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: &'static str,
    pub reason: String,
    pub message: String,
}

impl Document {
    pub fn new(report: &Report) -> Self {
        Self {
            conditions: all(report),
        }
    }
}

impl Condition {
    fn new(kind: String, status: &'static str, worst: Option<&Finding>, lines: &[String]) -> Self {
        let reason = match worst {
            Some(finding) => camel_case(&finding.code),
            None => "Granted".into(),
        };
        let mut message = lines.join("\n");
        message.truncate(message.floor_char_boundary(MESSAGE_BYTES));
        Self {
            kind,
            status,
            reason,
            message,
        }
    }
}

pub fn all(report: &Report) -> Vec<Condition> {
    let mut conditions = vec![of_verdict(report)];
    for name in report.results.features.keys() {
        conditions.push(of_feature(name, report));
    }
    conditions
}

fn of_verdict(report: &Report) -> Condition {
    let (status, worst) = match report.verdict {
        Verdict::Pass => ("True", None),
        Verdict::Fail => (
            "False",
            report
                .counted()
                .find(|finding| report.policy.is_failed_by(finding)),
        ),
        Verdict::Unknown => ("Unknown", report.counted().next()),
    };
    Condition::new(
        "PermissionsGranted".into(),
        status,
        worst,
        &sentences::all(report),
    )
}

fn of_feature(name: &Text, report: &Report) -> Condition {
    let is_about_it = |finding: &&Finding| {
        finding
            .causes
            .iter()
            .any(|cause| cause.feature.as_ref() == Some(name))
    };
    let findings: Vec<&Finding> = report.results.findings.iter().filter(is_about_it).collect();
    let certain = findings.iter().find(|finding| {
        finding.severity != Severity::Unknown && !finding.is(Code::UnverifiedPermission)
    });
    let (status, worst) = match (certain, findings.first()) {
        (Some(certain), _) => ("False", Some(*certain)),
        (None, Some(open)) => ("Unknown", Some(*open)),
        (None, None) => ("True", None),
    };
    let lines: Vec<String> = findings
        .iter()
        .map(|finding| printable(&finding.message()).into_owned())
        .collect();
    Condition::new(
        format!("Feature{}", camel_case(name)),
        status,
        worst,
        &lines,
    )
}

fn camel_case(name: &str) -> String {
    let words = name
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    words
        .map(|word| word[..1].to_uppercase() + &word[1..])
        .collect()
}
