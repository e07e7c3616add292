//! Names the binding that nearly grants a refused permission, and what is wrong with it. A read that is refused or
//! fails here only costs a hint.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::scenario::Shortfall;
use crate::facts::Facts;
use crate::model::{
    Access, Binding, Code, Finding, Identity, Key, Object, Permission, RBAC_GROUP, Read, Reader,
    Scope, Step, Text, Who,
};
use crate::rbac::binding::{self, binding_kind, subject_namespace};
use crate::rbac::rules::{Test, any_covers};
use crate::rbac::stock;

const ONLY_RBAC: &str = "only RBAC counts here: a right that another authorizer gives, such as a cloud's IAM, does not, \
                         though kubectl auth can-i says yes";

type Rbac = BTreeMap<Key, Arc<Object>>;

enum NearMiss {
    /// This RoleBinding grants the access in its own namespace only.
    Elsewhere(Key),
    Other(String),
}

pub struct Hints<'a> {
    pub facts: &'a Facts,
    pub pending: &'a Rbac,
    /// The namespace of the run.
    pub scope: Scope,
    /// Whether to search the live bindings too.
    pub searches_live: bool,
}

impl Hints<'_> {
    /// Asks for the live bindings as soon as there is a refusal, so that the findings are not made twice.
    pub fn ask_ahead<'a>(&self, shortfalls: impl Iterator<Item = &'a Shortfall<'a>>) {
        let refused = shortfalls.filter(|shortfall| shortfall.outcome.is_refused());
        let causes = refused.map(|shortfall| &shortfall.need.cause);
        let whose: HashSet<&Who> = causes
            .filter(|cause| cause.step == Step::Other)
            .map(|cause| &cause.who)
            .collect();
        for who in whose {
            self.live_nearby(&self.facts.identity_of(who));
        }
    }

    pub fn add_to(&self, findings: &mut [Finding]) {
        let mut live: HashMap<Who, Rbac> = HashMap::new();
        let mut known: HashMap<(Who, Arc<Access>), Option<NearMiss>> = HashMap::new();
        for finding in findings
            .iter_mut()
            .filter(|finding| finding.is(Code::MissingPermission) && finding.hint.is_none())
        {
            let Some(permission) = &finding.permission else {
                continue;
            };
            let who = finding.who();
            // An installer knows that it is bound in one namespace, and a wider binding is the dangerous way out.
            if finding.causes.iter().all(|cause| cause.step != Step::Other) {
                finding.hint = self.only_rbac_counts(finding);
                continue;
            }
            let miss = known
                .entry((who.clone(), permission.access.clone()))
                .or_insert_with(|| {
                    let identity = self.facts.identity_of(who);
                    let live = live.entry(who.clone());
                    self.among(self.pending, &identity, permission)
                        .or_else(|| {
                            self.among(
                                live.or_insert_with(|| self.live_nearby(&identity)),
                                &identity,
                                permission,
                            )
                        })
                        .or_else(|| self.by_reviews(who, permission))
                });
            finding.hint = miss.as_ref().and_then(|miss| explain(miss, permission));
        }
    }

    /// Another authorizer, such as a cloud's, has no say in the escalation test.
    fn only_rbac_counts(&self, finding: &Finding) -> Option<Text> {
        let is_escalation = finding
            .causes
            .iter()
            .all(|cause| cause.step == Step::Escalation);
        let rules = self.facts.rules_at_hand(finding.who(), &Scope::Cluster);
        let has_other_authorizer = matches!(rules, Some(Read::Found(rules)) if !rules.complete);
        (is_escalation && has_other_authorizer).then(|| ONLY_RBAC.into())
    }

    /// The live bindings that name an account of this name in any namespace, with their roles.
    fn live_nearby(&self, identity: &Identity) -> Rbac {
        let mut nearby = Rbac::new();
        let Some((namespace, name)) = identity.account().filter(|_| self.searches_live) else {
            return nearby;
        };
        for scope in Scope::of(namespace).and_above() {
            let Read::Found(listed) =
                self.facts
                    .list(RBAC_GROUP, binding_kind(scope), scope, Reader::Anyone)
            else {
                continue;
            };
            for object in listed.iter() {
                let has_namesake = |binding: &&Binding| {
                    binding.subjects.iter().any(|subject| subject.name == name)
                };
                let Some(binding) = object.binding().filter(has_namesake) else {
                    continue;
                };
                let role = binding.role(scope);
                match self.facts.get(&role, Reader::Anyone) {
                    Read::Found(found) => _ = nearby.insert(role, found),
                    Read::Absent => {}
                    Read::Forbidden | Read::Failed(_) | Read::Pending => continue,
                }
                nearby.insert(object.key(scope), object.clone());
            }
        }
        nearby
    }

    /// A binding with too narrow a scope is the likelier cause, so it is preferred.
    fn among(&self, rbac: &Rbac, identity: &Identity, permission: &Permission) -> Option<NearMiss> {
        let grants = |role: &Arc<Object>| {
            role.role()
                .is_some_and(|role| any_covers(&role.rules, permission, Test::Authorizer))
        };
        let near_miss = |(key, object): (&Key, &Arc<Object>)| {
            let binding = object.binding()?;
            let wanted = binding.role(&key.scope);
            let applies = binding::names(binding, &key.scope, identity);
            match rbac.get(&wanted).or_else(|| stock::get(&wanted)) {
                Some(role) if !grants(role) => None,
                Some(_) if applies => key
                    .scope
                    .namespace()
                    .map(|_| NearMiss::Elsewhere(key.clone())),
                Some(_) => wrong_subject(key, binding, identity),
                None if applies => {
                    let holder = rbac
                        .iter()
                        .find(|(_, role)| grants(role))
                        .map(|(holder, _)| holder);
                    self.wrong_role(key, &wanted, holder)
                }
                None => None,
            }
        };
        rbac.iter()
            .filter_map(near_miss)
            .min_by_key(|miss| matches!(miss, NearMiss::Other(_)))
    }

    fn wrong_role(&self, binding: &Key, role: &Key, holder: Option<&Key>) -> Option<NearMiss> {
        if let Some(holder) = holder {
            return Some(NearMiss::Other(format!(
                "{binding} refers to {role}, but this rule is in {holder}"
            )));
        }
        let is_absent = matches!(self.facts.get(role, Reader::Anyone), Read::Absent);
        is_absent
            .then(|| NearMiss::Other(format!("{binding} refers to {role}, which does not exist")))
    }

    /// The reviews tell of live bindings with no right to read them.
    fn by_reviews(&self, who: &Who, permission: &Permission) -> Option<NearMiss> {
        let Some(Read::Found(review)) = self.facts.rules_at_hand(who, &self.scope) else {
            return None;
        };
        if permission.scope != self.scope && review.rules.covers(permission, Test::Authorizer) {
            let Read::Found(reason) = self.facts.reason(who, &permission.moved_to(&self.scope))
            else {
                return None;
            };
            let (binding, _) = binding::grantor(&reason)?;
            return (!binding.scope.is_cluster()).then_some(NearMiss::Elsewhere(binding));
        }
        let (_, name) = binding::missing_roles(&review.error).next()?;
        Some(NearMiss::Other(format!(
            "one of its bindings refers to the role {name}, which does not exist"
        )))
    }
}

fn wrong_subject(key: &Key, binding: &Binding, identity: &Identity) -> Option<NearMiss> {
    let (namespace, name) = identity.account()?;
    binding.subjects.iter().find_map(|subject| {
        let its_namespace = subject_namespace(subject, &key.scope).unwrap_or_default();
        let is_near = subject.name == name || its_namespace == namespace && subject.kind == "ServiceAccount";
        is_near.then(|| {
            NearMiss::Other(format!(
                "{key} grants this to {} {its_namespace}/{}, not to ServiceAccount {namespace}/{name}",
                subject.kind, subject.name
            ))
        })
    })
}

fn explain(miss: &NearMiss, permission: &Permission) -> Option<Text> {
    let binding = match miss {
        NearMiss::Other(hint) => return Some(hint.into()),
        NearMiss::Elsewhere(binding) if binding.scope == permission.scope => return None,
        NearMiss::Elsewhere(binding) => binding,
    };
    let remedy = match permission.scope {
        Scope::Cluster => "a cluster-wide request needs a ClusterRoleBinding",
        Scope::Namespace(_) => "each namespace needs a binding of its own",
    };
    Some(
        format!(
            "{binding} grants this in namespace {} only; {remedy}",
            binding.scope.as_field()
        )
        .into(),
    )
}
