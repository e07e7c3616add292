//! What fails a check, by the part of the chart that it comes from.

use std::collections::{BTreeMap, BTreeSet};

use super::admission;
use crate::cli::helm::chart::part_of;
use crate::model::{Cause, Finding, Severity, Text, Who};
use crate::report::Report;

/// The objects of one kind in one file. Their names are left out, since those may be random.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Culprit {
    pub file: Option<Text>,
    /// None for what no object causes, such as a `lookup` or the needs of a template.
    pub kind: Option<Text>,
    /// A workload lacks what the object would give it. That is another fault than an installer's who cannot create it.
    pub is_missed: bool,
}

impl Culprit {
    fn of(cause: &Cause) -> Self {
        let kind = cause
            .object
            .as_ref()
            .and_then(|label| label.split('/').next());
        Self {
            file: cause.chart_file.clone(),
            kind: kind.map(Text::from),
            is_missed: cause.who != Who::Own,
        }
    }

    fn is_in_crds(&self) -> bool {
        let file = self.file.as_ref().and_then(|file| file.split_once('/'));
        file.is_some_and(|(_chart, name)| part_of(name) == Some("crds"))
    }
}

/// The faults that other values are sought for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Focus {
    All,
    /// One who may not even store a release requires a grant anyway. Values can keep that grant in the namespace.
    ClusterWide,
}

impl Focus {
    pub fn of(report: &Report) -> Self {
        let is_about_records = |finding: &Finding| {
            let stores = finding.permission.as_ref().is_some_and(|permission| {
                ["secrets", "configmaps"].contains(&permission.resource.as_str())
                    && ["create", "update"].contains(&permission.verb.as_str())
            });
            stores
                && finding
                    .causes
                    .iter()
                    .any(|cause| cause.who == Who::Own && cause.object.is_none())
        };
        if errors(report).any(is_about_records) {
            Self::ClusterWide
        } else {
            Self::All
        }
    }
}

/// How bad faults are. Those that take a cluster-wide grant weigh first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Weight {
    pub cluster_wide: usize,
    all: usize,
}

#[derive(Default)]
pub struct Faults {
    pub by_culprit: BTreeMap<Culprit, usize>,
    pub weight: Weight,
    /// The resources on which something is refused.
    pub refused: BTreeMap<Culprit, BTreeSet<Text>>,
    /// What Pod Security, a LimitRange or a quota objects to.
    pub not_admitted: BTreeMap<Culprit, Vec<Finding>>,
    /// Why an account needs what no object explains.
    pub reasons: BTreeSet<Text>,
}

impl Faults {
    pub fn of(report: &Report, focus: Focus) -> Self {
        let mut faults = Self::default();
        let no_cause = Cause::default();
        // A tenant cannot see whether a webhook fills in what a pod lacks. Values that set it settle the doubt.
        let doubts = report.results.findings.iter().filter(|finding| {
            finding.severity == Severity::Unknown && !finding.ignored && is_of_admission(finding)
        });
        for finding in errors(report).chain(doubts) {
            let permission = finding.permission.as_ref();
            let is_cluster_wide =
                permission.is_some_and(|permission| permission.scope.is_cluster());
            if focus == Focus::ClusterWide && !is_cluster_wide {
                continue;
            }

            let mut causes: Vec<&Cause> = finding.causes.iter().map(AsRef::as_ref).collect();
            if causes.is_empty() {
                causes.push(&no_cause);
            }
            for cause in causes {
                *faults.by_culprit.entry(Culprit::of(cause)).or_default() += 1;
                let refused = faults.refused.entry(Culprit::of(cause)).or_default();
                refused.extend(permission.map(|permission| permission.resource.clone()));
                if is_of_admission(finding) {
                    let refusals = faults.not_admitted.entry(Culprit::of(cause)).or_default();
                    refusals.push(finding.clone());
                }
                faults.weight.all += 1;
                faults.weight.cluster_wide += usize::from(is_cluster_wide);
                if cause.object.is_none() && cause.who != Who::Own {
                    faults.reasons.insert(cause.reason.clone());
                }
            }
        }
        faults
    }

    pub fn is_empty(&self) -> bool {
        self.by_culprit.is_empty()
    }

    pub fn count(&self, culprit: &Culprit) -> usize {
        self.by_culprit.get(culprit).copied().unwrap_or(0)
    }

    /// Whether some culprit has fewer faults here, whatever else has more.
    pub fn closes_some_of(&self, earlier: &BTreeMap<Culprit, usize>) -> bool {
        earlier
            .iter()
            .any(|(culprit, count)| self.count(culprit) < *count)
    }

    /// No value takes an object out of `crds/`.
    pub fn are_all_in_crds(&self) -> bool {
        !self.is_empty() && self.by_culprit.keys().all(Culprit::is_in_crds)
    }
}

fn is_of_admission(finding: &Finding) -> bool {
    admission::CODES.iter().any(|code| finding.is(*code))
}

/// The findings that fail the check.
pub fn errors(report: &Report) -> impl Iterator<Item = &Finding> {
    let findings = report.results.findings.iter();
    findings.filter(|finding| report.policy.is_failed_by(finding))
}
