//! Objects that some other command will install: what that leaves of them, whichever installer it uses.

use std::collections::HashSet;
use std::sync::Arc;

use super::duplicates::{self, Survivor};
use super::fields::{self, Validation};
use super::helm::{Stage, account_of, outlives_its_account, spoilt_by_hooks};
use crate::derive::olm;
use crate::derive::world::World;
use crate::model::{Finding, Key, Object, Plan, RBAC_GROUP, Read, Reader, Text, some_of};

/// `world` holds those of the objects and stand-ins that count.
pub fn check(
    objects: &[Arc<Object>],
    implied_crds: &[Arc<Object>],
    world: &World<'_>,
    plan: &mut Plan,
) {
    let counts = |object: &Arc<Object>| {
        let written = world.written(&world.key_of(object)).flatten();
        written.is_some_and(|written| Arc::ptr_eq(written, object))
    };
    let (mut gone, mut others) = (Vec::new(), Vec::new());
    for object in objects {
        if Stage::of(object) != Stage::Hook {
            others.push((world.key_of(object), &**object));
        } else if !counts(object) {
            gone.push(&**object);
        }
    }
    for object in objects {
        let faults = fields::faults(object, &world.key_of(object), validation_of(object));
        plan.findings.extend(faults);
    }
    // Helm 4 writes a chart's objects of one kind at once. Files are applied one after another.
    let is_a_chart = others.iter().all(|(_, object)| object.chart_file.is_some());
    let survivor = if is_a_chart {
        Survivor::Any
    } else {
        Survivor::Last
    };
    plan.findings.extend(duplicates::losses(
        others.iter().map(|(key, object)| (key, *object)),
        survivor,
    ));
    plan.findings
        .extend(spoilt_by_hooks(world, objects, "post-install"));
    plan.findings
        .extend(stranded_workloads(&others, &gone, world));

    let rbac: Vec<Text> = gone
        .iter()
        .filter(|hook| hook.group() == RBAC_GROUP)
        .map(|hook| hook.label())
        .collect();
    if !rbac.is_empty() {
        let names = some_of(rbac, 3);
        plan.notes.insert(format!(
            "these hooks are not there after an install, so they grant nothing: {names}"
        ));
    }
    let guessed: Vec<&Text> = implied_crds
        .iter()
        .filter(|crd| counts(crd))
        .map(|crd| &crd.metadata.name)
        .collect();
    if !guessed.is_empty() {
        let names = some_of(guessed, 3);
        plan.notes.insert(format!(
            "these CRDs are neither pending nor served, so they are taken as namespaced: {names}"
        ));
    }
}

/// With no installer named, the strictest counts, as it does for manifests.
fn validation_of(object: &Object) -> Validation {
    let is_olms = object.in_bundle || olm::is_csv(object);
    // Only a hook's objects have no line. It must not stop Helm 3, which installs them; Helm 4 stops by itself.
    let is_a_hooks = object.location.is_none();
    if is_olms || is_a_hooks {
        Validation::Drops
    } else {
        Validation::RefusesKeys
    }
}

/// The workloads whose ServiceAccount is one of the hooks that are `gone`.
fn stranded_workloads(
    objects: &[(Key, &Object)],
    gone: &[&Object],
    world: &World<'_>,
) -> Vec<Finding> {
    let gone: HashSet<Key> = gone.iter().map(|hook| world.key_of(hook)).collect();
    let mut findings = Vec::new();
    for (key, object) in objects {
        let Some(account) = account_of(object, &key.scope).filter(|account| gone.contains(account))
        else {
            continue;
        };
        match world.find_as(&account, Reader::Anyone) {
            // An input object that may not be read is taken as absent.
            Read::Absent | Read::Forbidden => {
                findings.push(outlives_its_account(object, key, &account))
            }
            // A failed read is a finding of its own.
            Read::Found(_) | Read::Failed(_) | Read::Pending => {}
        }
    }
    findings
}
