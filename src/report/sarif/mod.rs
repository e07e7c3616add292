//! SARIF 2.1.0, in the form that code scanning accepts: each result has a location, and each rule its texts.

mod places;
mod rules;

use std::collections::BTreeSet;

use serde::Serialize;
use serde_sarif::sarif;

pub use places::Files;

use super::{Report, in_full};
use crate::model::{Finding, Severity};
use places::{Place, Places};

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
    let driver = sarif::ToolComponent::builder()
        .name("rbac-preflight")
        .version(env!("CARGO_PKG_VERSION"))
        .rules(Vec::from_iter(codes.into_iter().map(rules::describe)))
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

pub fn notes(report: &Report) -> Vec<String> {
    let mut places = Places::new(&report.policy.sarif_files);
    let mut findings = report.results.findings.iter();
    if findings.all(|finding| places.of(finding).is_some()) {
        return Vec::new();
    }
    vec![
        "this run has no file, so SARIF results point at the working folder; with -o sarif=FILE they point at that file"
            .into(),
    ]
}

/// A result takes kilobytes, so they are never all in memory.
fn one_by_one<S: serde::Serializer>(report: &&Report, out: S) -> Result<S::Ok, S::Error> {
    let mut places = Places::new(&report.policy.sarif_files);
    out.collect_seq(report.results.findings.iter().map(|finding| {
        // Leaving the result out would close its alert, and leaving its location out would have the file rejected.
        let place = places.of(finding).unwrap_or_else(Place::working_folder);
        result(finding, place, report)
    }))
}

fn result(finding: &Finding, place: Place, report: &Report) -> sarif::Result {
    let level = if finding.ignored {
        sarif::ResultLevel::Note
    } else if finding.severity == Severity::Unknown || report.policy.is_failed_by(finding) {
        sarif::ResultLevel::Error
    } else {
        sarif::ResultLevel::Warning
    };
    let message = sarif::Message::builder()
        .text(literal(&in_full(finding)))
        .build();
    sarif::Result::builder()
        .rule_id(finding.code.as_str())
        .level(level)
        .message(message)
        .locations(vec![location(place)])
        .build()
}

fn location(place: Place) -> sarif::Location {
    let artifact = sarif::ArtifactLocation::builder().uri(place.uri).build();
    let region = sarif::Region::builder()
        .start_line(place.line as i64)
        .build();
    let physical = sarif::PhysicalLocation::builder()
        .artifact_location(artifact)
        .region(region)
        .build();
    sarif::Location::builder()
        .physical_location(physical)
        .build()
}

/// A brace would be read as a placeholder.
fn literal(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}
