//! What the pods that an install starts will need of their ServiceAccounts.
//!
//! A need that the input's own RBAC meets at that time is settled here. So a chart that is in order costs no request.

mod expect;
mod hook_pod;
mod hooks;
mod kubectl;
mod roles;
mod signs;
mod stage;
mod switch;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;

use super::Inputs;
use crate::facts::Facts;
use crate::model::{Awaited, Catalog, Key, Launch, Object, Plan, Scenario};
use stage::{Setting, Stage};

/// Adds to the scenarios of the installs, which start at `first_install` in the plan.
pub fn derive(
    inputs: &Inputs,
    facts: &Facts,
    catalog: &Catalog,
    shipped: &BTreeMap<Key, Arc<Object>>,
    first_install: usize,
    plan: &mut Plan,
) -> Result<()> {
    let pending = inputs.pending_by_key(facts);
    let setting = Setting::new(inputs, facts, catalog, shipped, &pending);
    let mut scenarios = plan.scenarios.split_off(first_install);
    if scenarios.is_empty() {
        scenarios.push(Scenario::default());
    }
    let end = scenarios[0].changes.len();
    scenarios[0]
        .workloads
        .extend(pending_workloads(&pending, end));
    let mut stated = BTreeSet::new();
    for (index, mut scenario) in scenarios.into_iter().enumerate() {
        let mut stage = Stage::new(&setting, &mut scenario, plan);
        kubectl::derive(&mut stage);
        // The commands differ in their hooks, but all leave the same objects, so the first stands for the rest.
        let is_first = index == 0;
        if is_first {
            stated = expect::derive(&mut stage)?;
        }
        switch::derive(&mut stage, &stated, !is_first)?;
        if is_first {
            signs::derive(&mut stage);
            hook_pod::report_removed_rbac(&mut stage);
        }
        hooks::derive(&mut stage);
        plan.scenarios.push(scenario);
    }
    Ok(())
}

/// When a pending hook runs is not known, so only the other workloads count.
fn pending_workloads(
    pending: &BTreeMap<Key, Arc<Object>>,
    moment: usize,
) -> impl Iterator<Item = Launch> {
    let workloads = pending
        .iter()
        .filter(|(_, object)| object.pod_template().is_some() && !object.is_helm_hook());
    workloads.map(move |(key, object)| Launch {
        workload: object.clone(),
        key: key.clone(),
        moment,
        hook: None,
        awaited: Awaited::Nothing,
    })
}
