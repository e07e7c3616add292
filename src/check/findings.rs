//! Gathers gaps and faults into one sorted list that has each once.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::judge::{Doubt, Gap};
use crate::model::{Cause, Code, Finding, Identity, Permission, Severity, Text};

type Asked = (Option<Permission>, Arc<Cause>);

pub struct Collector<'a> {
    identity: &'a Identity,
    /// By user and permission.
    gaps: BTreeMap<(Text, Permission), Finding>,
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

    pub fn add_gap(&mut self, gap: Gap, cause: &Arc<Cause>) {
        let who = if cause.user.is_empty() {
            self.identity.label()
        } else {
            &cause.user
        };
        // What only an optional feature needs is at worst a warning, so a doubt about it is one too.
        let doubtful = if cause.feature.is_some() {
            Severity::Warning
        } else {
            Severity::Unknown
        };
        let finding = match (gap.doubt, &gap.permission) {
            (Doubt::Failed(why), _) => {
                return self
                    .failed
                    .entry(why)
                    .or_default()
                    .push((gap.permission, cause.clone()));
            }
            (Doubt::Refused(hint), Some(permission)) => Finding {
                hint,
                ..Finding::error(
                    Code::MissingPermission,
                    format!("{who} cannot {permission}"),
                )
            },
            (Doubt::Unverified(why), Some(permission)) => Finding::new(
                doubtful,
                Code::UnverifiedPermission,
                format!("{who} may need to {permission}"),
            )
            .with_hint(why),
            (Doubt::Unverified(why), None) => {
                Finding::new(doubtful, Code::UnverifiedPermission, why)
            }
            (Doubt::Refused(_), None) => {
                Finding::error(Code::MissingPermission, format!("{who} is refused"))
            }
        };
        let finding = Finding {
            permission: gap.permission.clone(),
            ..finding
        }
        .because(cause.clone());
        match gap.permission {
            Some(permission) => merge(&mut self.gaps, (cause.user.clone(), permission), finding),
            None => self.add(finding),
        }
    }

    pub fn finish(mut self) -> Vec<Finding> {
        for (why, hit) in std::mem::take(&mut self.failed) {
            let permissions: HashSet<&Permission> = hit
                .iter()
                .filter_map(|(permission, _)| permission.as_ref())
                .collect();
            let only = permissions
                .iter()
                .next()
                .filter(|_| permissions.len() == 1)
                .map(|it| Permission::clone(it));
            let what = only.as_ref().map_or_else(
                || format!("{} permissions", permissions.len()),
                Permission::to_string,
            );
            let finding =
                Finding::unknown(Code::ReviewFailed, format!("could not check {what}: {why}"));
            self.add(Finding {
                permission: only,
                causes: hit.into_iter().map(|(_, cause)| cause).collect(),
                ..finding
            });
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

/// The worse of two findings about one thing stands, with its causes first.
fn merge<K: Ord>(findings: &mut BTreeMap<K, Finding>, key: K, mut new: Finding) {
    match findings.get_mut(&key) {
        None => _ = findings.insert(key, new),
        Some(known) => {
            if new.severity < known.severity {
                std::mem::swap(known, &mut new);
            }
            known.causes.extend(new.causes);
            known.hint = known
                .hint
                .take()
                .or(new.hint.filter(|_| new.code == known.code));
        }
    }
}
