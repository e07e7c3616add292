//! Gathers gaps and faults into one sorted list that has each once.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::answer::Unmet;
use super::judge::Gap;
use crate::model::{
    Access, Cause, Code, Finding, Identity, Permission, Scope, Severity, Stakes, Text, Who, Wording,
};

type Asked = (Option<Permission>, Arc<Cause>);

pub struct Collector<'a> {
    identity: &'a Identity,
    /// There may be hundreds of thousands, so they are built in the list that the report will hold.
    gaps: Vec<Finding>,
    /// Where each is in that list. Many small tables take a third of the memory of one.
    places: HashMap<(Who, Scope), HashMap<Arc<Access>, usize>>,
    /// Such as `ci cannot`.
    leads: HashMap<Who, Arc<str>>,
    /// By code and message.
    others: BTreeMap<(Text, String), Finding>,
    /// One cause of failure is one finding, however many reviews it hit.
    failed: BTreeMap<Text, Vec<Asked>>,
}

impl<'a> Collector<'a> {
    /// With room for this many gaps, since a growing list would leave its old copies behind.
    pub fn new(identity: &'a Identity, gaps: usize) -> Self {
        Self {
            identity,
            gaps: Vec::with_capacity(gaps),
            places: HashMap::new(),
            leads: HashMap::new(),
            others: BTreeMap::new(),
            failed: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, finding: Finding) {
        let key = (finding.code.clone(), finding.message().into_owned());
        match self.others.get_mut(&key) {
            Some(known) => merge(known, finding),
            None => _ = self.others.insert(key, finding),
        }
    }

    pub fn add_gap(&mut self, gap: Gap, cause: &Arc<Cause>, stakes: Stakes) {
        let who = cause
            .who
            .username()
            .map_or(self.identity.label(), Text::as_str);
        let finding = match (gap.unmet, stakes) {
            (Unmet::Refused(hint), _) => {
                let severity = if stakes == Stakes::Wanted {
                    Severity::Warning
                } else {
                    Severity::Error
                };
                let wording = if gap.permission.is_some() {
                    let lead = self.leads.entry(cause.who.clone());
                    let lead = lead.or_insert_with(|| format!("{who} cannot").into());
                    Wording::BeforePermission(lead.clone())
                } else {
                    Wording::Whole(format!("{who} is refused"))
                };
                Finding {
                    hint,
                    wording,
                    ..Finding::new(severity, Code::MissingPermission, "")
                }
            }
            (Unmet::Failed(why), Stakes::Required | Stakes::Expected | Stakes::Vital) => {
                return self
                    .failed
                    .entry(why)
                    .or_default()
                    .push((gap.permission, cause.clone()));
            }
            (Unmet::Unverified(why), Stakes::Required) => {
                unverified(who, gap.permission.as_ref(), why, cause)
            }
            (Unmet::Unverified(why) | Unmet::Failed(why), _) => {
                return self.add(unchecked(who, &why, stakes).because(cause.clone()));
            }
        };
        let finding = Finding {
            permission: gap.permission.clone(),
            ..finding
        }
        .because(cause.clone());
        let Some(Permission { access, scope }) = gap.permission else {
            return self.add(finding);
        };
        let places = self.places.entry((cause.who.clone(), scope)).or_default();
        let place = *places.entry(access).or_insert(self.gaps.len());
        match self.gaps.get_mut(place) {
            Some(known) => merge(known, finding),
            None => self.gaps.push(finding),
        }
    }

    pub fn finish(mut self) -> Vec<Finding> {
        for (why, asked) in std::mem::take(&mut self.failed) {
            self.add(review_failed(&why, asked));
        }
        drop(self.places);
        let mut findings = self.gaps;
        findings.sort_unstable_by(|a, b| {
            (a.severity, a.who(), &a.permission).cmp(&(b.severity, b.who(), &b.permission))
        });
        for severity in [Severity::Error, Severity::Unknown, Severity::Warning] {
            let start = findings.partition_point(|gap| gap.severity < severity);
            let others = self
                .others
                .extract_if(.., |_, other| other.severity == severity);
            findings.splice(start..start, Vec::from_iter(others.map(|(_, other)| other)));
        }
        for finding in findings
            .iter_mut()
            .filter(|finding| finding.causes.len() > 1)
        {
            let mut seen = HashSet::new();
            finding.causes.retain(|cause| seen.insert(cause.clone()));
        }
        findings
    }
}

fn unverified(who: &str, permission: Option<&Permission>, why: Text, cause: &Cause) -> Finding {
    // What only an optional feature needs is at worst a warning, also where it is not known.
    let severity = if cause.feature.is_some() {
        Severity::Warning
    } else {
        Severity::Unknown
    };
    match permission {
        Some(permission) => Finding::new(
            severity,
            Code::UnverifiedPermission,
            format!("{who} may need to {permission}"),
        )
        .with_hint(why),
        None => Finding::new(severity, Code::UnverifiedPermission, why),
    }
}

/// An installer is not stopped by what it cannot see of a workload, unless the user has asked about it.
fn unchecked(who: &str, why: &str, stakes: Stakes) -> Finding {
    let severity = if stakes == Stakes::Expected {
        Severity::Unknown
    } else {
        Severity::Warning
    };
    Finding::new(severity, Code::WorkloadUnchecked, format!("the rights of {who} were not checked: {why}"))
        .with_hint("have someone who may impersonate the ServiceAccount, or read roles and bindings, run this check")
}

fn review_failed(why: &str, asked: Vec<Asked>) -> Finding {
    let permissions: HashSet<&Permission> = asked
        .iter()
        .filter_map(|(permission, _)| permission.as_ref())
        .collect();
    let (what, permission) = match Vec::from_iter(permissions).as_slice() {
        [only] => (only.to_string(), Some(Permission::clone(only))),
        several => (format!("{} permissions", several.len()), None),
    };
    let causes = asked.into_iter().map(|(_, cause)| cause).collect();
    Finding {
        permission,
        causes,
        ..Finding::unknown(Code::ReviewFailed, format!("could not check {what}: {why}"))
    }
}

/// The worse of two findings about one thing stands, with its causes first.
fn merge(known: &mut Finding, mut new: Finding) {
    if new.severity < known.severity {
        std::mem::swap(known, &mut new);
    }
    known.causes.extend(new.causes);
    if known.hint.is_none() && new.code == known.code {
        known.hint = new.hint;
    }
}
