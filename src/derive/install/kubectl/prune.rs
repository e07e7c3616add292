//! `kubectl apply --prune`: after the apply, it lists some kinds and deletes what it did not apply.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;

use super::apply_set::ApplySet;
use super::listing::{Listed, Selection};
use crate::derive::install::compare::LAST_APPLIED;
use crate::derive::install::knowledge::Cluster;
use crate::derive::install::run::Run;
use crate::derive::server::Demand;
use crate::derive::world::Placed;
use crate::model::Requirement::{Allowed, Unverifiable};
use crate::model::{Api, Scope, Text};

const LISTS: &str = "--prune lists each kind that it may delete";
const DELETES: &str = "--prune deletes what is no longer in the files";

pub enum Prune {
    Allowlist {
        kinds: Vec<Arc<Api>>,
        selector: Text,
    },
    ApplySet(ApplySet),
}

/// Where kubectl looks for objects to prune.
#[derive(Default)]
pub(super) struct Reach {
    pub kinds: Vec<Arc<Api>>,
    pub namespaces: BTreeSet<Text>,
}

impl Reach {
    pub fn of(targets: &[Placed]) -> Self {
        let mut reach = Self::default();
        for target in targets {
            if !reach.kinds.contains(&target.api) {
                reach.kinds.push(target.api.clone());
            }
            reach
                .namespaces
                .extend(target.key.scope.namespace().cloned());
        }
        reach
    }
}

impl Prune {
    /// Takes the steps before and after `apply`.
    pub(super) fn around(
        &self,
        run: &mut Run<'_>,
        targets: &[Placed],
        is_namespace_explicit: bool,
        apply: impl FnOnce(&mut Run<'_>) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Allowlist { kinds, selector } => {
                apply(run)?;
                let mut reach = Reach {
                    kinds: kinds.clone(),
                    ..Reach::of(targets)
                };
                if is_namespace_explicit {
                    reach.namespaces.insert(run.world.namespace.clone());
                }
                self.prune(run, targets, &reach, selector.clone())
            }
            Self::ApplySet(set) => {
                let reach = set.open(run, targets)?;
                apply(run)?;
                self.prune(run, targets, &reach, set.selector())?;
                set.close(run);
                Ok(())
            }
        }
    }

    fn prune(
        &self,
        run: &mut Run<'_>,
        applied: &[Placed],
        reach: &Reach,
        labels: Text,
    ) -> Result<()> {
        let selection = Selection {
            labels,
            ..Selection::default()
        };
        let mut lists = Vec::new();
        for namespace in &reach.namespaces {
            let kinds = reach.kinds.iter().filter(|api| api.namespaced);
            lists.extend(kinds.map(|api| (api, Scope::of(namespace))));
        }
        let kinds = reach.kinds.iter().filter(|api| !api.namespaced);
        lists.extend(kinds.map(|api| (api, Scope::Cluster)));
        run.plan.reserve(lists.len())?;
        for (api, scope) in lists {
            match selection.list(run, api, &scope, LISTS)? {
                Listed::Found(found) => {
                    for target in found.iter().filter(|target| self.takes(target)) {
                        run.request(&["delete"], target, DELETES);
                        run.forget(target, true);
                    }
                }
                // Some later run prunes an object that is like one of today's.
                Listed::Unread(delete)
                    if run.knowledge.cluster == Cluster::Any
                        || run.knowledge.is_after_install() =>
                {
                    if applied
                        .iter()
                        .any(|target| target.by_kind("delete") == delete)
                    {
                        run.need(Demand::new(Allowed(delete), DELETES), None);
                    }
                }
                // Offline, nothing is there before the first apply.
                Listed::Unread(_) if run.knowledge.cluster == Cluster::Stock => {}
                // A fix must not offer to delete every Namespace on a guess.
                Listed::Unread(_) => unknown_objects(run),
            }
        }
        Ok(())
    }

    fn takes(&self, target: &Placed) -> bool {
        matches!(self, Self::ApplySet(_)) || target.object.annotation(LAST_APPLIED).is_some()
    }
}

pub(super) fn unknown_objects(run: &mut Run<'_>) {
    let why = "what --prune deletes cannot be read; check again once those reads are granted";
    run.need(Demand::new(Unverifiable(why.into()), DELETES), None);
}
