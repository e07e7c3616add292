//! Sorts the findings into groups: gaps by what a person acts on, and the others by their code.

use std::collections::{BTreeMap, HashSet};

use super::gaps::Gap;
use super::group::{Group, Line, first_distinct};
use super::{Report, causes, escalation, gaps, objects};
use crate::model::{Cause, Code, Finding, Step, Text};

/// This many findings of one code become the lines of one group.
const ALIKE: usize = 4;

/// What a group of gaps is about, in the order in which they are told.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Topic<'a> {
    ObjectsOutside,
    ObjectsInside,
    Escalation,
    /// With its feature.
    Reason(&'a Text, &'a Option<Text>),
}

pub fn of(report: &Report) -> Vec<Group> {
    let mut by_topic: BTreeMap<_, Vec<Gap<'_>>> = BTreeMap::new();
    let mut by_code: BTreeMap<_, Vec<&Finding>> = BTreeMap::new();
    for finding in &report.results.findings {
        let gaps = Gap::all_of(finding);
        if gaps.is_empty() {
            let key = (finding.severity, finding.ignored, &finding.code);
            by_code.entry(key).or_default().push(finding);
        }
        for gap in gaps {
            let kind = (gap.severity(), finding.ignored, &finding.code);
            let key = (kind, &gap.cause.who, topic(gap.cause, report));
            by_topic.entry(key).or_default().push(gap);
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
    for ((_, _, topic), gaps) in by_topic {
        groups.push(match topic {
            Topic::ObjectsOutside => objects::group(&gaps, "outside", report),
            Topic::ObjectsInside => objects::group(&gaps, "in", report),
            Topic::Escalation => escalation::group(&gaps, report),
            Topic::Reason(..) => gaps::group(&gaps, report),
        });
    }
    groups.sort_by_key(|group| (group.ignored, group.severity));
    drop_repeated_hints(&mut groups);
    groups
}

/// Leaves each hint under the first group that has it.
fn drop_repeated_hints(groups: &mut [Group]) {
    let mut seen = HashSet::new();
    for group in groups {
        group.hints.retain(|hint| seen.insert(hint.clone()));
    }
}

/// A listing and a verbose report tell each of the installer's steps.
fn topic<'a>(cause: &'a Cause, report: &Report) -> Topic<'a> {
    let by_reason = Topic::Reason(&cause.reason, &cause.feature);
    if report.is_listing || report.verbose {
        return by_reason;
    }
    match &cause.step {
        Step::OnObject(scope) if scope.as_field() == report.results.namespace => {
            Topic::ObjectsInside
        }
        Step::OnObject(_) => Topic::ObjectsOutside,
        Step::Escalation => Topic::Escalation,
        Step::Other => by_reason,
    }
}

fn lone(finding: &Finding, report: &Report) -> Group {
    let mut group = Group::of_findings(finding, finding.message.clone());
    // What a failed review was for says nothing about why it failed.
    if report.verbose || !finding.is(Code::ReviewFailed) {
        group.sources.extend(causes(finding));
    }
    group.hints.extend(finding.best_hint().cloned());
    group
}

fn alike(findings: &[&Finding]) -> Group {
    let first = findings[0];
    let mut group = Group::of_findings(first, format!("{} findings", findings.len()));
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
