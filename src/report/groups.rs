//! Sorts the findings into groups: gaps by what a person acts on, and the others by their code.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::gaps::Gap;
use super::group::{Group, Line, first_distinct};
use super::{Report, causes, escalation, gaps, objects};
use crate::model::{Code, Finding, Scope, Severity, Step, Text, Who};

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
    let not_creatable = not_creatable(report);
    for finding in &report.results.findings {
        let gaps = Gap::all_of(finding);
        if gaps.is_empty() {
            let key = (finding.severity, finding.ignored, &finding.code);
            by_code.entry(key).or_default().push(finding);
        }
        for gap in gaps {
            let kind = (gap.severity(), finding.ignored, &finding.code);
            let key = (kind, &gap.cause.who, topic(&gap, &not_creatable, report));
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

/// An object, with its resource and scope, and who is refused something on it.
type Target<'a> = (&'a Who, Severity, &'a Option<Text>, &'a Text, &'a Scope);

fn target<'a>(gap: &Gap<'a>) -> Target<'a> {
    let Gap {
        permission, cause, ..
    } = *gap;
    (
        &cause.who,
        gap.severity(),
        &cause.object,
        &permission.resource,
        &permission.scope,
    )
}

fn not_creatable(report: &Report) -> BTreeSet<Target<'_>> {
    let gaps = report
        .results
        .findings
        .iter()
        .filter(|finding| !finding.ignored)
        .flat_map(Gap::all_of);
    gaps.filter(|gap| {
        matches!(gap.cause.step, Step::OnObject(_)) && gap.permission.verb == "create"
    })
    .map(|gap| target(&gap))
    .collect()
}

/// A listing and a verbose report tell each of the installer's steps.
fn topic<'a>(gap: &Gap<'a>, not_creatable: &BTreeSet<Target<'a>>, report: &Report) -> Topic<'a> {
    let by_reason = Topic::Reason(&gap.cause.reason, &gap.cause.feature);
    if report.is_listing || report.verbose {
        return by_reason;
    }
    let scope = match &gap.cause.step {
        Step::OnObject(scope) => scope,
        Step::Escalation => return Topic::Escalation,
        // To drop a hook's delete policy, say, would not help while the hook cannot be created.
        Step::Other if not_creatable.contains(&target(gap)) => &gap.permission.scope,
        Step::Other => return by_reason,
    };
    if scope.as_field() == report.results.namespace {
        Topic::ObjectsInside
    } else {
        Topic::ObjectsOutside
    }
}

fn lone(finding: &Finding, report: &Report) -> Group {
    let mut group = Group::of_findings(finding, finding.message().into_owned());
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
            parts: vec![finding.message().into_owned()],
            sources: causes(finding).into_iter().collect(),
        });
    }
    group.hints = first_distinct(
        findings.iter().filter_map(|finding| finding.best_hint()),
        ALIKE,
    );
    group
}
