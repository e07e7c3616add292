//! Sorts the findings into groups: gaps by their cause, and the others by their code.

use std::collections::BTreeMap;

use super::group::{Group, Line, first_distinct};
use super::{Report, causes, gaps};
use crate::model::{Code, Finding};

/// This many findings of one code become the lines of one group.
const ALIKE: usize = 4;

pub fn of(report: &Report) -> Vec<Group> {
    let mut by_cause: BTreeMap<_, Vec<&Finding>> = BTreeMap::new();
    let mut by_code: BTreeMap<_, Vec<&Finding>> = BTreeMap::new();
    for finding in &report.results.findings {
        let kind = (finding.severity, finding.ignored, &finding.code);
        let is_gap = finding.is(Code::MissingPermission) || finding.is(Code::UnverifiedPermission);
        match finding.causes.first() {
            Some(cause) if is_gap && finding.permission.is_some() => {
                by_cause
                    .entry((kind, &cause.who, &cause.reason, &cause.feature))
                    .or_default()
                    .push(finding);
            }
            _ => by_code.entry(kind).or_default().push(finding),
        }
    }
    let mut groups = Vec::new();
    for findings in by_code.into_values() {
        if findings.len() >= ALIKE && !report.verbose {
            groups.push(alike(&findings));
        } else {
            groups.extend(findings.into_iter().map(|finding| lone(finding, report)));
        }
    }
    for findings in by_cause.into_values() {
        groups.push(gaps::group(&findings, report));
    }
    groups.sort_by_key(|group| (group.ignored, group.severity));
    groups
}

fn lone(finding: &Finding, report: &Report) -> Group {
    let mut group = Group::new(finding, finding.message.clone(), Some(finding.code.clone()));
    // What a failed review was for says nothing about why it failed.
    if report.verbose || !finding.is(Code::ReviewFailed) {
        group.sources.extend(causes(finding));
    }
    group.hints.extend(finding.best_hint().cloned());
    group
}

fn alike(findings: &[&Finding]) -> Group {
    let first = findings[0];
    let mut group = Group::new(
        first,
        format!("{} findings", findings.len()),
        Some(first.code.clone()),
    );
    for finding in findings {
        group.lines.push(Line {
            parts: vec![finding.message.clone()],
            sources: causes(finding).into_iter().collect(),
        });
    }
    group.hints = first_distinct(
        findings.iter().filter_map(|finding| finding.best_hint()),
        ALIKE,
    );
    group
}
