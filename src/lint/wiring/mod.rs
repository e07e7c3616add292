//! Faults in RBAC that an install accepts and that leave an account without its rights.

mod accounts;
mod dead_rules;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::facts::Facts;
use crate::model::{Binding, Catalog, Code, Finding, Key, Object, Plan, Read, Reader, Rule};
use crate::rbac::{binding, rules, stock};

pub struct Wiring<'a> {
    facts: &'a Facts,
    /// With the input's own definitions.
    catalog: &'a Catalog,
    reader: Reader,
    inputs: &'a BTreeMap<Key, Arc<Object>>,
}

pub fn check(
    facts: &Facts,
    catalog: &Catalog,
    reader: Reader,
    inputs: &BTreeMap<Key, Arc<Object>>,
    plan: &mut Plan,
) {
    let wiring = Wiring {
        facts,
        catalog,
        reader,
        inputs,
    };
    for (key, object) in inputs {
        if let Some(role) = object.role() {
            match role
                .rules
                .iter()
                .find_map(|rule| rules::invalidity(rule, !key.scope.is_cluster()))
            {
                Some(fault) => plan.findings.push(rejected(key, fault).about(object)),
                None => plan
                    .findings
                    .extend(dead_rules::check(catalog, key, role).map(|it| it.about(object))),
            }
        } else if let Some(binding) = object.binding() {
            let fault = match binding::invalidity(binding, &key.scope) {
                Some(fault) => Some(rejected(key, &fault)),
                None => wiring.role_reference(key, binding, plan),
            };
            plan.findings
                .extend(fault.map(|finding| finding.about(object)));
        }
    }
    accounts::check(&wiring, plan);
}

fn rejected(key: &Key, fault: &str) -> Finding {
    Finding::error(
        Code::InvalidObject,
        format!("the server rejects {key}: {fault}"),
    )
}

impl Wiring<'_> {
    fn find(&self, key: &Key) -> Read<Arc<Object>> {
        self.inputs.get(key).map_or_else(
            || self.facts.get(key, self.reader),
            |object| Read::Found(object.clone()),
        )
    }

    fn bindings(&self) -> impl Iterator<Item = (&Key, &Arc<Object>, &Binding)> {
        self.inputs
            .iter()
            .filter_map(|(key, object)| Some((key, object, object.binding()?)))
    }

    fn role_reference(&self, key: &Key, binding: &Binding, plan: &mut Plan) -> Option<Finding> {
        let wanted = binding.role(&key.scope);
        let role = match self.find(&wanted) {
            Read::Forbidden if stock::RBAC.contains_key(&wanted) => stock::RBAC[&wanted].clone(),
            Read::Found(role) => role,
            Read::Absent => return Some(missing_role(key, &wanted, self.likely_role(&wanted))),
            Read::Forbidden => {
                // A role of that very name which nothing binds is surely the one that was meant.
                let namesake = self
                    .likely_role(&wanted)
                    .filter(|role| role.name == wanted.name && !self.is_bound(role));
                if namesake.is_none() {
                    plan.skipped.insert(format!("{wanted} exists"));
                }
                return namesake.map(|role| missing_role(key, &wanted, Some(role)));
            }
            Read::Failed(_) | Read::Pending => return None,
        };
        let role = role
            .role()
            .filter(|role| role.aggregates.is_none() && !role.rules.is_empty())?;
        let in_vain = wanted.kind == "ClusterRole"
            && !key.scope.is_cluster()
            && role
                .rules
                .iter()
                .all(|rule| self.is_only_cluster_scoped(rule));
        in_vain.then(|| {
            let targets: Vec<&str> = role
                .rules
                .iter()
                .flat_map(|rule| rule.resources.iter().chain(&rule.urls))
                .map(|it| it.as_str())
                .collect();
            let message = format!(
                "{key} grants nothing: {wanted} holds only cluster-scoped rules ({})",
                targets.join(", ")
            );
            Finding::error(Code::BindingGrantsNothing, message)
                .with_hint("bind it with a ClusterRoleBinding")
        })
    }

    fn is_bound(&self, role: &Key) -> bool {
        self.bindings()
            .any(|(key, _, binding)| binding.role(&key.scope) == *role)
    }

    fn likely_role(&self, wanted: &Key) -> Option<Key> {
        let roles = self
            .inputs
            .iter()
            .filter(|(_, object)| object.role().is_some());
        let scored = roles.map(|(key, _)| (strsim::jaro(&key.name, &wanted.name), key));
        scored
            .filter(|(score, _)| *score > 0.8)
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, key)| key.clone())
    }

    fn is_only_cluster_scoped(&self, rule: &Rule) -> bool {
        // These are asked in a namespace although the resource has none.
        let asked_in_a_namespace = |verb: &str, resource: &str| match resource {
            "namespaces" => !["list", "watch"].contains(&verb),
            "clusterroles" => ["bind", "*"].contains(&verb),
            "podsecuritypolicies" | "securitycontextconstraints" => true,
            _ => verb == "use",
        };
        rules::accesses(rule).iter().all(|access| {
            !access.url.is_empty()
                || self
                    .catalog
                    .resource(&access.group, &access.resource)
                    .is_some_and(|api| !api.namespaced)
                    && !asked_in_a_namespace(&access.verb, &access.resource)
        })
    }
}

fn missing_role(binding: &Key, wanted: &Key, likely: Option<Key>) -> Finding {
    let message =
        format!("{binding} refers to {wanted}, which is neither in the input nor in the cluster");
    let hint = likely.map(|role| match role {
        _ if role.name != wanted.name => format!("did you mean {role}?"),
        _ if role.kind != wanted.kind => format!(
            "the input has a {} of that name; roleRef.kind must match",
            role.kind
        ),
        _ => format!(
            "the input has that Role in namespace {}, not in the binding's",
            role.scope.as_field()
        ),
    });
    Finding {
        hint: hint.map(Into::into),
        ..Finding::error(Code::RoleMissing, message)
    }
}
