//! Everything that a run is about.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use super::install::Install;
use super::template::Rendering;
use super::world::World;
use crate::facts::Facts;
use crate::model::{Finding, Key, Need, Object, Plan, Text};

#[derive(Default)]
pub struct Inputs {
    pub namespace: Text,
    /// What the operator watches; none means all.
    pub target_namespaces: Vec<Text>,
    pub template: Option<Rendering>,
    pub installs: Vec<Install>,
    pub pending: Vec<Arc<Object>>,
    /// A release whose roles and bindings go away unless they are pending.
    pub replaced_release: Option<Text>,
    /// RBAC that says what should be held.
    pub expected: Vec<Arc<Object>>,
    pub switches: Vec<Switch>,
    /// What was learnt while the inputs were gathered.
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
    pub lookups: Vec<Need>,
}

/// A value, or several together, that turns some of a chart's RBAC off.
pub struct Switch {
    /// Such as `rbac.create is false`.
    pub reason: Text,
    /// Every role and binding that the chart renders with the switch at its default.
    pub objects: Vec<Arc<Object>>,
}

impl Inputs {
    /// The cluster with the pending objects in it.
    pub(super) fn world<'a>(&self, facts: &'a Facts) -> World<'a> {
        World::new(facts, &self.namespace, &self.pending)
    }

    /// The cluster with all that the installs ship, too.
    pub fn world_afterwards<'a>(&self, facts: &'a Facts) -> World<'a> {
        let shipped = self.installs.iter().flat_map(Install::shipped);
        World::new(facts, &self.namespace, shipped.chain(&self.pending))
    }

    /// The pending objects, by their place in the cluster.
    pub fn pending_by_key(&self, facts: &Facts) -> BTreeMap<Key, Arc<Object>> {
        self.world(facts).written_objects()
    }

    pub(super) fn derive_installs(&self, world: &World<'_>, plan: &mut Plan) -> Result<()> {
        self.installs
            .iter()
            .try_for_each(|install| install.derive(world, plan))
    }
}
