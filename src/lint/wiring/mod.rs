//! Faults in RBAC that an install accepts and that leave an account without its rights.

mod accounts;
mod dead_rules;
mod input;
mod likeness;
mod role_refs;
mod subjects;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::facts::Facts;
use crate::model::{Catalog, Code, Finding, Key, Object, Plan, RBAC_GROUP, Reader};
use crate::rbac::{binding, rules};
use input::Input;

/// Returns how many roles, bindings and workloads it could check.
pub fn check(
    facts: &Facts,
    catalog: &Catalog,
    reader: Reader,
    objects: &BTreeMap<Key, Arc<Object>>,
    plan: &mut Plan,
) -> usize {
    let input = Input::new(facts, catalog, reader, objects);
    for (key, object) in objects {
        let mut findings = Vec::new();
        if let Some(role) = object.role() {
            match role
                .rules
                .iter()
                .find_map(|rule| rules::invalidity(rule, !key.scope.is_cluster()))
            {
                Some(fault) => findings.push(rejected(key, fault)),
                None => findings.extend(dead_rules::check(catalog, key, role)),
            }
        } else if let Some(binding) = object.binding() {
            match binding::invalidity(binding, &key.scope) {
                Some(fault) => findings.push(rejected(key, &fault)),
                None => findings.extend(role_refs::check(&input, key, binding, plan)),
            }
            findings.extend(subjects::check(&input, key, object, binding, plan));
        }
        plan.findings
            .extend(findings.into_iter().map(|finding| finding.about(object)));
    }
    let rbac = objects.keys().filter(|key| key.group == RBAC_GROUP);
    rbac.count() + accounts::check(&input, plan)
}

fn rejected(key: &Key, fault: &str) -> Finding {
    Finding::error(
        Code::InvalidObject,
        format!("the server rejects {key}: {fault}"),
    )
}
