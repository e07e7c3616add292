//! Inputs to needs. Nothing here talks to a server: it reads `Facts`.

pub mod account_check;
pub mod audit;
pub mod commands;
mod inputs;
pub mod install;
pub mod life;
pub mod olm;
mod served;
mod server;
pub mod template;
mod workloads;
mod world;

use std::sync::Arc;

use anyhow::Result;

pub use inputs::{HookPod, Inputs, PossibleSwitch, Switch, target_namespaces};
pub use world::request;

use crate::facts::Facts;
use crate::lint::wiring;
use crate::model::{Plan, Reader, Scenario};
use crate::rbac::rules;

pub fn plan(inputs: &Inputs, facts: &Arc<Facts>) -> Result<Plan> {
    plan_with(inputs, facts, |world, plan| {
        inputs.derive_installs(world, plan)
    })
}

fn plan_with(
    inputs: &Inputs,
    facts: &Arc<Facts>,
    derive_installs: impl FnOnce(&world::World<'_>, &mut Plan) -> Result<()>,
) -> Result<Plan> {
    let mut plan = Plan::default();
    plan.findings.clone_from(&inputs.findings);
    plan.notes.extend(inputs.notes.iter().cloned());
    plan.scenarios.push(Scenario {
        needs: inputs.lookups.clone(),
        ..Scenario::default()
    });
    let afterwards = inputs.world_afterwards(facts);
    let shipped = afterwards.written_objects();
    for role in shipped.values().filter_map(|object| object.role()) {
        plan.reserve(rules::size(&role.rules))?;
    }
    let world = inputs.world(facts);
    if let Some(rendering) = &inputs.template {
        plan.is_for_an_operator = rendering.template.header.operator;
        rendering.derive_in(world.clone(), &mut plan)?;
    }
    if let Some(recording) = &inputs.recording {
        recording.derive(inputs.is_recording_for_the_caller, &world, &mut plan)?;
    }
    let first_install = plan.scenarios.len();
    derive_installs(&world, &mut plan)?;
    workloads::derive(
        inputs,
        facts,
        &afterwards.catalog,
        &shipped,
        first_install,
        &mut plan,
    )?;
    let reader = if inputs.pending.is_empty() {
        Reader::Identity
    } else {
        Reader::Anyone
    };
    let wiring_checked = wiring::check(facts, &afterwards.catalog, reader, &shipped, &mut plan);
    // Sound wiring must not pass for a template or an expectation that states nothing.
    if inputs.template.is_none() && inputs.expected.is_empty() {
        plan.other_checks += wiring_checked;
    }
    Ok(plan)
}
