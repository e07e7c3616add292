//! Kubernetes status conditions. They carry no time, so that the same state gives the same bytes.

use serde::Serialize;

use super::{Report, sentences};
use crate::model::{Code, Finding, Severity, Verdict};

/// The API's limit on a condition's message.
const MESSAGE_BYTES: usize = 32_768;

#[derive(Serialize)]
pub struct Document {
    conditions: Vec<Condition>,
}

#[derive(Serialize)]
struct Condition {
    #[serde(rename = "type")]
    kind: String,
    status: &'static str,
    reason: String,
    message: String,
}

impl Condition {
    fn new(
        kind: String,
        status: &'static str,
        worst: Option<&Finding>,
        lines: Vec<String>,
    ) -> Self {
        let reason = worst.map_or_else(|| "Granted".into(), |finding| camel_case(&finding.code));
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

fn camel_case(name: &str) -> String {
    let words = name
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    words
        .map(|word| word[..1].to_uppercase() + &word[1..])
        .collect()
}

pub fn document(report: &Report) -> Document {
    let (status, worst) = match report.verdict() {
        Verdict::Pass => ("True", None),
        Verdict::Fail => (
            "False",
            report.counted().find(|finding| report.fails(finding)),
        ),
        Verdict::Unknown => ("Unknown", report.counted().next()),
    };
    let mut conditions = vec![Condition::new(
        "PermissionsGranted".into(),
        status,
        worst,
        sentences::all(report),
    )];
    for name in report.results.features.keys() {
        let is_about = |finding: &&Finding| {
            finding
                .causes
                .iter()
                .any(|cause| cause.feature.as_ref() == Some(name))
        };
        let findings: Vec<&Finding> = report.results.findings.iter().filter(is_about).collect();
        let certain = findings.iter().find(|finding| {
            finding.severity != Severity::Unknown && !finding.is(Code::UnverifiedPermission)
        });
        let status = match (certain, findings.is_empty()) {
            (_, true) => "True",
            (Some(_), _) => "False",
            (None, _) => "Unknown",
        };
        let lines = findings
            .iter()
            .map(|finding| super::printable(&finding.message).into_owned())
            .collect();
        conditions.push(Condition::new(
            format!("Feature{}", camel_case(name)),
            status,
            certain.or(findings.first()).copied(),
            lines,
        ));
    }
    Document { conditions }
}
