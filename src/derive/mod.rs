//! Inputs to needs. Nothing here talks to a server: it reads `Facts`.

pub mod install;
pub mod olm;
mod served;
mod server;
pub mod template;
mod world;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use crate::facts::Facts;
use crate::lint::wiring;
use crate::model::{Finding, Key, Need, Object, Plan, Reader, Scenario, Text};
use crate::rbac::rules;
use install::Install;
use template::Rendering;
use world::World;
pub use world::request;

/// Everything that a run is about.
#[derive(Default)]
pub struct Inputs {
    pub namespace: Text,
    pub template: Option<Rendering>,
    pub install: Option<Install>,
    pub pending: Vec<Arc<Object>>,
    /// A release whose roles and bindings go away unless they are pending.
    pub replaced_release: Option<Text>,
    /// What was learnt while the inputs were gathered.
    pub findings: Vec<Finding>,
    pub lookups: Vec<Need>,
}

impl Inputs {
    /// The pending objects, by their place in the cluster.
    pub fn pending_by_key(&self, facts: &Facts) -> BTreeMap<Key, Arc<Object>> {
        World::new(facts, &self.namespace, &self.pending).written_objects()
    }
}

pub fn plan(inputs: &Inputs, facts: &Arc<Facts>) -> Result<Plan> {
    let mut plan = Plan::default();
    plan.findings.clone_from(&inputs.findings);
    plan.scenarios.push(Scenario {
        needs: inputs.lookups.clone(),
        ..Scenario::default()
    });
    let shipped: Vec<&Arc<Object>> = inputs
        .install
        .iter()
        .flat_map(Install::shipped)
        .chain(&inputs.pending)
        .collect();
    for role in shipped.iter().filter_map(|object| object.role()) {
        plan.reserve(rules::size(&role.rules))?;
    }
    let world = World::new(facts, &inputs.namespace, &inputs.pending);
    if let Some(template) = &inputs.template {
        template.derive(facts, world.clone(), &mut plan)?;
    }
    if let Some(install) = &inputs.install {
        install.derive(&world, &mut plan)?;
    }
    let after = World::new(facts, &inputs.namespace, shipped);
    if inputs.template.is_none() {
        plan.other_checks += inputs
            .pending
            .iter()
            .filter(|object| object.group() == crate::model::RBAC_GROUP)
            .count();
    }
    let reader = if inputs.pending.is_empty() {
        Reader::Identity
    } else {
        Reader::Anyone
    };
    wiring::check(
        facts,
        &after.catalog,
        reader,
        &after.written_objects(),
        &mut plan,
    );
    Ok(plan)
}
