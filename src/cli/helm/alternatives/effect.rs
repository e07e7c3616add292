//! What other values cost: the objects that go, and the rights that the remaining workloads lose.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::cli::helm::switches::comparison::Noise;
use crate::model::{Key, Object, RuleSet, Scope, Text};
use crate::rbac::binding::rbac_key;
use crate::rbac::given::{Given, Rbac};
use crate::rbac::rules;

/// The dearest thing that goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    #[default]
    Nothing,
    /// Someone else has to install it.
    Crd,
    /// One that is no hook, or a claim that holds its data.
    Workload,
}

impl Loss {
    fn of(object: &Object) -> Self {
        if is_lasting_workload(object) || object.is("", "PersistentVolumeClaim") {
            Self::Workload
        } else if object.is("apiextensions.k8s.io", "CustomResourceDefinition") {
            Self::Crd
        } else {
            Self::Nothing
        }
    }
}

pub fn is_lasting_workload(object: &Object) -> bool {
    object.pod_template().is_some() && !object.is_helm_hook()
}

/// Whether one of these `Kind/name` has the kind.
pub fn has_kind(labels: &[Text], kind: &str) -> bool {
    let mut kinds = labels.iter().filter_map(|label| label.split('/').next());
    kinds.any(|own| own == kind)
}

#[derive(Default)]
pub struct Effect {
    pub loss: Loss,
    /// The dearest first.
    pub removes: Vec<Text>,
    pub adds: Vec<Text>,
    /// How many permissions the workloads are no longer given in any namespace.
    pub rights_lost: usize,
    /// For each workload that stays, its account before and after.
    pub accounts: BTreeSet<(Key, Key)>,
    /// The accounts that lose some.
    pub weakened: BTreeSet<Key>,
    /// Those of them that are left with no rule at all.
    pub stranded: BTreeSet<Key>,
    /// One of them loses every right in the API group of a CRD that the chart had.
    pub abandons_crd: bool,
    /// The accounts that lose some, and that none of the chart's workloads ran as. An operator may start their pods.
    pub weakened_others: BTreeSet<Key>,
}

impl Effect {
    pub fn between(
        before: &[Arc<Object>],
        after: &[Arc<Object>],
        noise: &Noise,
        namespace: &Text,
    ) -> Self {
        let matched = noise.matched(before, after);
        let (removed, added) = (
            unmatched(&matched),
            unmatched(&noise.matched(after, before)),
        );
        let mut effect = Self {
            loss: removed
                .iter()
                .map(|object| Loss::of(object))
                .max()
                .unwrap_or_default(),
            removes: labels(removed),
            adds: labels(added),
            ..Self::default()
        };
        let rbac = |objects: &[Arc<Object>]| {
            Rbac::new(
                objects
                    .iter()
                    .map(|object| (rbac_key(object, namespace), object.clone())),
            )
        };
        let account = |object: &Object| {
            let scope = Scope::of(object.namespace_or(namespace));
            Some(Key::service_account(
                &scope,
                &object.pod_template()?.account,
            ))
        };

        for (old, new) in matched {
            effect
                .accounts
                .extend(account(old).zip(new.and_then(account)));
        }
        let (old_rbac, new_rbac) = (rbac(before), rbac(after));
        let crds = before.iter().filter(|object| Loss::of(object) == Loss::Crd);
        let own_groups: BTreeSet<&str> = crds
            .filter_map(|crd| Some(crd.metadata.name.split_once('.')?.1))
            .collect();
        for (old, new) in effect.accounts.clone() {
            let (had, given) = (old_rbac.given_to(&old), new_rbac.given_to(&new));
            let lost = lost(&had, &given);
            effect.abandons_crd |= own_groups
                .iter()
                .any(|group| reaches(&had, group) && !reaches(&given, group));
            effect.rights_lost += lost;
            if lost > 0 {
                effect.weakened.insert(new.clone());
                if given.grants.iter().all(|grant| grant.rules.is_empty()) {
                    effect.stranded.insert(new);
                }
            }
        }
        let running: BTreeSet<Key> = before.iter().filter_map(|object| account(object)).collect();
        for other in old_rbac.accounts() {
            if !running.contains(other)
                && lost(&old_rbac.given_to(other), &new_rbac.given_to(other)) > 0
            {
                effect.weakened_others.insert(other.clone());
            }
        }
        effect
    }

    /// Less is better.
    pub fn cost(&self) -> (Loss, usize, usize) {
        (
            self.loss,
            self.rights_lost,
            self.removes.len().saturating_sub(self.adds.len()),
        )
    }
}

fn unmatched<'a>(pairs: &[(&'a Object, Option<&Object>)]) -> Vec<&'a Object> {
    let alone = pairs.iter().filter(|(_, other)| other.is_none());
    alone.map(|(object, _)| *object).collect()
}

fn reaches(given: &Given, api_group: &str) -> bool {
    given
        .groups()
        .any(|group| group == api_group || group == "*")
}

/// A role from outside the chart, whose rules are not known, counts as one permission.
fn lost(old: &Given, new: &Given) -> usize {
    let kept: Vec<_> = new
        .grants
        .iter()
        .flat_map(|grant| grant.rules.clone())
        .collect();
    let kept = RuleSet::from(kept);
    let old_rules = old.grants.iter().flat_map(|grant| &grant.rules);
    let mut accesses: BTreeSet<_> = old_rules.flat_map(rules::accesses).collect();
    accesses.retain(|access| !kept.covers(access, rules::Test::Authorizer));
    let foreign = old.grants.iter().filter(|grant| {
        grant.role_object.is_none()
            && grant.rules.is_empty()
            && new.grants.iter().all(|own| own.role != grant.role)
    });
    accesses.len() + foreign.count()
}

fn labels(mut objects: Vec<&Object>) -> Vec<Text> {
    objects.sort_by_key(|object| (std::cmp::Reverse(Loss::of(object)), object.label()));
    let mut labels: Vec<Text> = objects.into_iter().map(Object::label).collect();
    labels.dedup();
    labels
}
