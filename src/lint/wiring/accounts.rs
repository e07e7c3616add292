//! Subjects and workloads that name a ServiceAccount which will not be there.

use std::collections::{BTreeMap, BTreeSet};

use super::Wiring;
use crate::model::{Code, Finding, Key, Plan, Read};
use crate::rbac::binding::service_accounts;

pub fn check(wiring: &Wiring<'_>, plan: &mut Plan) {
    let made: Vec<&Key> = wiring
        .inputs
        .keys()
        .filter(|key| key.group.is_empty() && key.kind == "ServiceAccount")
        .collect();
    let mut in_use = BTreeSet::new();
    for (key, object) in wiring.inputs {
        let Some(pod) = object.pod_template().filter(|pod| !pod.is_custom) else {
            continue;
        };
        let name = &pod.account;
        let wanted = Key::service_account(&key.scope, name);
        in_use.insert(wanted.clone());
        if name.is_empty() || name == "default" {
            continue;
        }
        match wiring.find(&wanted) {
            Read::Absent => {
                let message = format!(
                    "{key} runs as {wanted}, which will not exist in namespace {}",
                    key.scope.as_field()
                );
                let nearest = made
                    .iter()
                    .min_by_key(|made| strsim::levenshtein(&made.name, name));
                let hint = nearest.map(|made| {
                    format!(
                        "the input creates {made} in namespace {}",
                        made.scope.as_field()
                    )
                    .into()
                });
                plan.findings.push(
                    Finding {
                        hint,
                        ..Finding::error(Code::AccountMissing, message)
                    }
                    .about(object),
                );
            }
            Read::Forbidden => _ = plan.skipped.insert(format!("{wanted} exists")),
            _ => {}
        }
    }
    subjects(wiring, &made, &in_use, plan);
}

/// A subject outside the input is normal: another chart or an operator may make it. It is a fault only if one of the
/// input's own accounts was plainly meant.
fn subjects(wiring: &Wiring<'_>, made: &[&Key], in_use: &BTreeSet<Key>, plan: &mut Plan) {
    let bound: BTreeSet<Key> = wiring
        .bindings()
        .flat_map(|(key, _, it)| service_accounts(it, &key.scope))
        .collect();
    let is_neglected =
        |made: &Key| !bound.contains(made) && (in_use.is_empty() || in_use.contains(made));
    let (mut by_name, mut by_namespace) = (
        BTreeMap::<_, Vec<&Key>>::new(),
        BTreeMap::<_, Vec<&Key>>::new(),
    );
    for made in made {
        by_name.entry(&made.name).or_default().push(made);
        by_namespace.entry(&made.scope).or_default().push(made);
    }
    for (key, object, binding) in wiring.bindings() {
        let named = service_accounts(binding, &key.scope);
        for subject in named
            .iter()
            .filter(|subject| subject.name != "default" && !wiring.inputs.contains_key(subject))
        {
            let namesakes = by_name.get(&subject.name).into_iter().flatten();
            let neighbours = by_namespace.get(&subject.scope).into_iter().flatten();
            let misnamed = neighbours.filter(|made| {
                is_neglected(made) || strsim::osa_distance(&made.name, &subject.name) == 1
            });
            let Some(meant) = namesakes.chain(misnamed).find(|made| !named.contains(made)) else {
                continue;
            };
            let is_missed = match wiring.find(subject) {
                Read::Absent => true,
                Read::Forbidden if meant.name == subject.name && is_neglected(meant) => true,
                Read::Forbidden => {
                    plan.skipped.insert(format!("{subject} exists"));
                    false
                }
                _ => false,
            };
            if is_missed {
                let message = format!(
                    "{key} names {subject} in namespace {}, but the input creates {meant} in namespace {}",
                    subject.scope.as_field(),
                    meant.scope.as_field()
                );
                plan.findings
                    .push(Finding::error(Code::SubjectMismatch, message).about(object));
            }
        }
    }
}
