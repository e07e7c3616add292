//! SARIF 2.1.0, with the file and line of each finding.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_sarif::sarif;

use super::{Report, in_full};
use crate::model::{Cause, Finding, Severity};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'.')
    .remove(b'_');

#[derive(Serialize)]
struct Log<'a> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    version: String,
    runs: [Run<'a>; 1],
}

#[derive(Serialize)]
struct Run<'a> {
    tool: sarif::Tool,
    #[serde(serialize_with = "one_by_one")]
    results: &'a Report,
}

pub fn document(report: &Report) -> impl Serialize {
    let codes: BTreeSet<&str> = report
        .results
        .findings
        .iter()
        .map(|finding| finding.code.as_str())
        .collect();
    let rules: Vec<_> = codes
        .into_iter()
        .map(|code| sarif::ReportingDescriptor::builder().id(code).build())
        .collect();
    let driver = sarif::ToolComponent::builder()
        .name("rbac-preflight")
        .version(env!("CARGO_PKG_VERSION"))
        .rules(rules)
        .build();
    let run = Run {
        tool: sarif::Tool::builder().driver(driver).build(),
        results: report,
    };
    Log {
        schema: sarif::SCHEMA_URL,
        version: sarif::Version::V2_1_0.to_string(),
        runs: [run],
    }
}

/// A result takes kilobytes, so they are never all in memory.
fn one_by_one<S: serde::Serializer>(report: &&Report, out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(
        report
            .results
            .findings
            .iter()
            .map(|finding| result(finding, report)),
    )
}

fn result(finding: &Finding, report: &Report) -> sarif::Result {
    let level = if finding.ignored {
        sarif::ResultLevel::Note
    } else if finding.severity == Severity::Unknown || report.policy.is_failed_by(finding) {
        sarif::ResultLevel::Error
    } else {
        sarif::ResultLevel::Warning
    };
    let locations: Vec<sarif::Location> = finding
        .causes
        .iter()
        .find_map(|cause| location(cause))
        .into_iter()
        .collect();
    // A brace would be read as a placeholder.
    let message = sarif::Message::builder()
        .text(in_full(finding).replace('{', "{{").replace('}', "}}"))
        .build();
    sarif::Result::builder()
        .rule_id(finding.code.as_str())
        .level(level)
        .message(message)
        .locations(locations)
        .build()
}

fn location(cause: &Cause) -> Option<sarif::Location> {
    let (file, line) = match (cause.place(), &cause.chart_file) {
        (Some(location), _) if location.line > 0 => (&location.file, location.line),
        (_, chart_file) => (chart_file.as_ref()?, 1),
    };
    let artifact = sarif::ArtifactLocation::builder()
        .uri(utf8_percent_encode(file, ESCAPED).to_string())
        .build();
    let region = sarif::Region::builder().start_line(line as i64).build();
    let physical = sarif::PhysicalLocation::builder()
        .artifact_location(artifact)
        .region(region)
        .build();
    Some(
        sarif::Location::builder()
            .physical_location(physical)
            .build(),
    )
}
