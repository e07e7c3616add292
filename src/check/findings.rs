//! Gathers gaps and faults into one sorted list that has each once.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::answer::Unmet;
use super::judge::Gap;
use crate::model::{Cause, Code, Finding, Identity, Permission, Severity, Stakes, Text, Who};

type Asked = (Option<Permission>, Arc<Cause>);

pub struct Collector<'a> {
    identity: &'a Identity,
    gaps: BTreeMap<(Who, Permission), Finding>,
    /// By code and message.
    others: BTreeMap<(Text, String), Finding>,
    /// One cause of failure is one finding, however many reviews it hit.
    failed: BTreeMap<Text, Vec<Asked>>,
}

impl<'a> Collector<'a> {
    pub fn new(identity: &'a Identity) -> Self {
        Self {
            identity,
            gaps: BTreeMap::new(),
            others: BTreeMap::new(),
            failed: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, finding: Finding) {
        merge(
            &mut self.others,
            (finding.code.clone(), finding.message.clone()),
            finding,
        );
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
                let message = match &gap.permission {
                    Some(permission) => format!("{who} cannot {permission}"),
                    None => format!("{who} is refused"),
                };
                Finding {
                    hint,
                    ..Finding::new(severity, Code::MissingPermission, message)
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
        match gap.permission {
            Some(permission) => merge(&mut self.gaps, (cause.who.clone(), permission), finding),
            None => self.add(finding),
        }
    }

    pub fn finish(mut self) -> Vec<Finding> {
        for (why, asked) in std::mem::take(&mut self.failed) {
            self.add(review_failed(&why, asked));
        }
        let mut findings: Vec<Finding> = self
            .others
            .into_values()
            .chain(self.gaps.into_values())
            .collect();
        for finding in findings
            .iter_mut()
            .filter(|finding| finding.causes.len() > 1)
        {
            let mut seen = HashSet::new();
            finding.causes.retain(|cause| seen.insert(cause.clone()));
        }
        findings.sort_by_key(|finding| finding.severity);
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
fn merge<K: Ord>(findings: &mut BTreeMap<K, Finding>, key: K, mut new: Finding) {
    let Some(known) = findings.get_mut(&key) else {
        findings.insert(key, new);
        return;
    };
    if new.severity < known.severity {
        std::mem::swap(known, &mut new);
    }
    known.causes.extend(new.causes);
    if known.hint.is_none() && new.code == known.code {
        known.hint = new.hint;
    }
}
