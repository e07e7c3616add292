//! Subjects that miss the ServiceAccount that was meant.
//!
//! A subject outside the input is normal: another chart or an operator may make it, or its component is switched off.
//! It is a fault only if one of the input's own accounts was plainly meant, and is left without the role.

use std::collections::BTreeSet;

use super::input::Input;
use super::likeness::is_one_edit_apart;
use crate::model::{
    Binding, Code, Finding, Identity, Key, Object, Plan, RBAC_GROUP, Read, Severity,
};
use crate::rbac::binding::{binding_kind, role_given, service_accounts};

pub fn check(
    input: &Input<'_>,
    key: &Key,
    object: &Object,
    binding: &Binding,
    plan: &mut Plan,
) -> Vec<Finding> {
    let named = service_accounts(binding, &key.scope);
    let mut findings = Vec::new();
    for subject in named
        .iter()
        .filter(|subject| subject.name != "default" && !input.objects.contains_key(subject))
    {
        let lacks_the_role =
            |meant: &&Key| !input.is_tokenless(meant) && !has_the_role(input, meant, key, binding);
        let (meant, severity) = match look_alikes(input, subject).find(lacks_the_role) {
            Some(meant) => (meant, Severity::Error),
            None => match only_unbound(input, subject, object, &named) {
                Some(found) => found,
                None => continue,
            },
        };
        let is_namesake = meant.name == subject.name;
        let is_missed = match input.find(subject) {
            Read::Absent => true,
            // The subject is then another copy's account, as when a release file is applied in a second namespace.
            Read::Found(_) => {
                is_namesake
                    && is_left_out(input, meant, key)
                    && !has_the_role_already(input, meant, key, binding)
            }
            Read::Forbidden if is_namesake && input.is_unbound(meant) => true,
            Read::Forbidden => {
                plan.skipped.insert(format!("{subject} exists"));
                false
            }
            // A failed read makes the whole run unknown.
            Read::Failed(_) | Read::Pending => false,
        };
        if is_missed {
            let message = format!(
                "{key} names {subject} in namespace {}, but the input creates {meant} in namespace {}",
                subject.scope.as_field(),
                meant.scope.as_field()
            );
            findings.push(Finding::new(severity, Code::SubjectMismatch, message));
        }
    }
    findings
}

/// The input's accounts whose name or namespace the subject is a slip for, the likeliest first.
fn look_alikes<'a>(input: &'a Input<'a>, subject: &'a Key) -> impl Iterator<Item = &'a Key> {
    let namesakes = input
        .accounts_by_name
        .get(&subject.name)
        .into_iter()
        .flatten()
        .copied();
    let has_prefix = |long: &Key, short: &Key| {
        long.name
            .strip_suffix(short.name.as_str())
            .is_some_and(|prefix| prefix.ends_with('-'))
    };
    let is_misnamed = move |account: &&Key| {
        is_one_edit_apart(&account.name, &subject.name)
            || (has_prefix(account, subject) || has_prefix(subject, account))
                && input.is_unbound(account)
    };
    let neighbours = input.accounts_in(&subject.scope).iter().copied();
    namesakes.chain(neighbours.filter(is_misnamed))
}

/// The one account beside the subject that gets no role. That it was meant is certain only if there is no other.
fn only_unbound<'a>(
    input: &'a Input<'a>,
    subject: &Key,
    binding: &Object,
    named: &BTreeSet<Key>,
) -> Option<(&'a Key, Severity)> {
    // A binding that also names an account of the input is a list of components, of which some are switched off.
    if named
        .iter()
        .any(|account| input.objects.contains_key(account))
    {
        return None;
    }
    let neighbours = |accounts: &'a [&'a Key]| {
        let accounts = accounts.iter().copied();
        accounts.filter(|account| input.objects[*account].is_helm_hook() == binding.is_helm_hook())
    };
    let unbound = neighbours(input.unbound_in(&subject.scope));
    let mut unbound = unbound.filter(|account| !input.is_tokenless(account));
    let only = unbound.next().filter(|_| unbound.next().is_none())?;
    match neighbours(input.accounts_in(&subject.scope)).nth(1) {
        None => Some((only, Severity::Error)),
        Some(_) => Some((only, Severity::Warning)),
    }
}

/// Whether a workload runs as the account, and gets nothing, or nothing cluster-wide where this binding would.
fn is_left_out(input: &Input<'_>, account: &Key, binding: &Key) -> bool {
    let mut own_bindings = input.bound.get(account).into_iter().flatten();
    input.workloads.contains_key(account)
        && !own_bindings.any(|(own, _)| own.scope.is_cluster() || !binding.scope.is_cluster())
}

fn has_the_role(input: &Input<'_>, account: &Key, key: &Key, binding: &Binding) -> bool {
    let mut own_bindings = input.bound.get(account).into_iter().flatten();
    own_bindings.any(|(own_key, own)| {
        own_key.scope.contains(&key.scope) && own.role(&own_key.scope) == binding.role(&key.scope)
    })
}

/// Whether a live binding that the input leaves alone gives the account this role.
fn has_the_role_already(input: &Input<'_>, account: &Key, key: &Key, binding: &Binding) -> bool {
    let (identity, role) = (
        Identity::of_service_account(account),
        binding.role(&key.scope),
    );
    match input.facts.list(
        RBAC_GROUP,
        binding_kind(&key.scope),
        &key.scope,
        input.reader,
    ) {
        Read::Found(live) => live.iter().any(|live| {
            !input.objects.contains_key(&live.key(&key.scope))
                && role_given(live, &key.scope, &identity).as_ref() == Some(&role)
        }),
        Read::Absent | Read::Forbidden | Read::Failed(_) | Read::Pending => false,
    }
}
