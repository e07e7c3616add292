//! Names the binding that nearly grants a refused permission, and what is wrong with it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::derive::Inputs;
use crate::facts::Facts;
use crate::model::{
    Access, Binding, Code, Finding, Identity, Key, Object, Permission, RBAC_GROUP, Read, Reader,
    Text,
};
use crate::rbac::binding::{self, binding_kind, subject_namespace};
use crate::rbac::rules::{Test, any_covers};
use crate::rbac::stock;

type Rbac = BTreeMap<Key, Arc<Object>>;

enum NearMiss {
    /// It grants the access in its own namespace only.
    Elsewhere(Key),
    Other(Text),
}

pub fn add(findings: &mut [Finding], pending: &Rbac, inputs: &Inputs, facts: &Facts) {
    let namespace = &inputs.namespace;
    // What is pending replaces what is live, so then the live bindings are beside the point.
    let is_for_an_operator = inputs.template.is_some() && pending.is_empty();
    let mut live: HashMap<Text, Rbac> = HashMap::new();
    let mut known: HashMap<(Text, Arc<Access>), Option<NearMiss>> = HashMap::new();
    for finding in findings
        .iter_mut()
        .filter(|finding| finding.is(Code::MissingPermission) && finding.hint.is_none())
    {
        let Some(permission) = &finding.permission else {
            continue;
        };
        let user = finding.user().cloned().unwrap_or_default();
        let miss = known
            .entry((user.clone(), permission.access.clone()))
            .or_insert_with(|| {
                let identity = facts.identity_of(&user);
                let nearby = || {
                    if is_for_an_operator {
                        live_nearby(&identity, facts)
                    } else {
                        Rbac::new()
                    }
                };
                among(pending, &identity, permission, facts)
                    .or_else(|| {
                        among(
                            live.entry(user.clone()).or_insert_with(nearby),
                            &identity,
                            permission,
                            facts,
                        )
                    })
                    .or_else(|| in_cluster(&user, permission, namespace, facts))
            });
        finding.hint = match miss {
            Some(NearMiss::Elsewhere(binding)) if binding.namespace != permission.namespace => {
                let remedy = match permission.namespace.as_str() {
                    "" => format!(
                        "a cluster-wide {} needs a ClusterRoleBinding",
                        permission.verb
                    ),
                    _ => "each namespace needs a binding of its own".into(),
                };
                Some(
                    format!(
                        "{binding} grants this in namespace {} only; {remedy}",
                        binding.namespace
                    )
                    .into(),
                )
            }
            Some(NearMiss::Other(hint)) => Some(hint.clone()),
            _ => None,
        };
    }
}

/// The live bindings that name an account of this name in any namespace, with their roles, as far as they may be read.
fn live_nearby(identity: &Identity, facts: &Facts) -> Rbac {
    let mut nearby = Rbac::new();
    let Some((namespace, name)) = identity.account() else {
        return nearby;
    };
    for scope in ["", namespace] {
        let listed = facts
            .list(RBAC_GROUP, binding_kind(scope), scope, Reader::Anyone)
            .found()
            .unwrap_or_default();
        for object in listed.iter() {
            let Some(binding) = object
                .binding()
                .filter(|it| it.subjects.iter().any(|it| it.name == name))
            else {
                continue;
            };
            let role = binding.role(scope);
            match facts.get(&role, Reader::Anyone) {
                Read::Found(found) => _ = nearby.insert(role, found),
                Read::Absent => {}
                _ => continue,
            }
            nearby.insert(object.key(scope), object.clone());
        }
    }
    nearby
}

fn among(
    rbac: &Rbac,
    identity: &Identity,
    permission: &Permission,
    facts: &Facts,
) -> Option<NearMiss> {
    let is_absent = |role: &Key| matches!(facts.get(role, Reader::Anyone), Read::Absent);
    let grants = |role: &Arc<Object>| {
        role.role()
            .is_some_and(|role| any_covers(&role.rules, permission, Test::Authorizer))
    };
    let bindings = || {
        rbac.iter()
            .filter_map(|(key, object)| Some((key, object.binding()?)))
    };
    let role_of = |key: &Key, binding: &Binding| {
        let role = binding.role(&key.namespace);
        rbac.get(&role).or_else(|| stock::RBAC.get(&role))
    };
    let near_miss = |(key, binding): (&Key, &Binding)| match (
        binding::names(binding, &key.namespace, identity),
        role_of(key, binding),
    ) {
        (true, Some(role)) if grants(role) && !key.namespace.is_empty() => {
            Some(NearMiss::Elsewhere(key.clone()))
        }
        (true, None) => {
            let role = binding.role(&key.namespace);
            let hint = match rbac.iter().find(|(_, role)| grants(role)) {
                Some((holder, _)) => {
                    format!("{key} refers to {role}, but this rule is in {holder}")
                }
                None if is_absent(&role) => format!("{key} refers to {role}, which does not exist"),
                None => return None,
            };
            Some(NearMiss::Other(hint.into()))
        }
        (false, Some(role)) if grants(role) => {
            let (namespace, name) = identity.account()?;
            let accounts = binding
                .subjects
                .iter()
                .map(|subject| (subject_namespace(subject, &key.namespace), subject));
            let (its_namespace, near) = accounts.into_iter().find(|(its_namespace, subject)| {
                subject.name == name
                    || *its_namespace == namespace && subject.kind == "ServiceAccount"
            })?;
            let hint = format!(
                "{key} grants this to {} {its_namespace}/{}, not to ServiceAccount {namespace}/{name}",
                near.kind, near.name
            );
            Some(NearMiss::Other(hint.into()))
        }
        _ => None,
    };
    bindings()
        .filter_map(near_miss)
        .min_by_key(|miss| matches!(miss, NearMiss::Other(_)))
}

/// The reviews tell of live bindings with no right to read them.
fn in_cluster(
    user: &Text,
    permission: &Permission,
    namespace: &str,
    facts: &Facts,
) -> Option<NearMiss> {
    let rules = facts.rules_at_hand(user, namespace)?.found()?;
    if permission.namespace != namespace && any_covers(&rules.rules, permission, Test::Authorizer) {
        let (binding, _) = binding::grantor(
            &facts
                .reason(user, &permission.moved_to(namespace))
                .found()?,
        )?;
        return (!binding.namespace.is_empty()).then_some(NearMiss::Elsewhere(binding));
    }
    let missing = rules
        .error
        .split('"')
        .nth(1)
        .filter(|_| rules.error.contains("not found"))?;
    Some(NearMiss::Other(
        format!("one of its bindings refers to the role {missing}, which does not exist").into(),
    ))
}
