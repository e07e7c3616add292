//! Everything that a run is about.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;

use super::audit::Recording;
use super::install::{Action, Install, left_by, pending};
use super::olm::{self, Origin, Placement};
use super::template::Rendering;
use super::world::World;
use crate::facts::Facts;
use crate::model::{Api, Finding, Key, Need, Object, Plan, Text};
use crate::rbac::given::Given;

#[derive(Default)]
pub struct Inputs {
    pub namespace: Text,
    /// What the operator watches; none means all.
    pub target_namespaces: Vec<Text>,
    pub template: Option<Rendering>,
    /// What an identity did, by its audit log.
    pub recording: Option<Recording>,
    /// The caller stands in for that identity, whatever its name.
    pub is_recording_for_the_caller: bool,
    /// Filled by `add_install`.
    pub installs: Vec<Install>,
    /// Filled by `add_pending`.
    pub pending: Vec<Arc<Object>>,
    /// Stand-ins for the CRDs that a pending CSV owns. One counts only where the real CRD is not known.
    pub implied_crds: Vec<Arc<Object>>,
    /// A release whose roles and bindings go away unless they are pending.
    pub replaced_release: Option<Text>,
    /// Its namespace, if that is not the run's.
    pub release_namespace: Option<Text>,
    /// Argo CD applies a chart without Helm's marks, and prunes what this Application tracks.
    pub argocd_application: Option<Text>,
    /// The roles and bindings of a stored revision, which go away unless they are pending.
    pub replaced_rbac: Vec<Key>,
    /// RBAC that says what should be held.
    pub expected: Vec<Arc<Object>>,
    pub switches: Vec<Switch>,
    pub possible_switches: Vec<PossibleSwitch>,
    /// Set where these are the inputs of a chart's hook, checked from outside its pod.
    pub hook_pod: Option<HookPod>,
    /// What was learnt while the inputs were gathered.
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
    pub lookups: Vec<Need>,
}

/// A value, or several together, that turns some of a chart's RBAC off.
#[derive(Clone)]
pub struct Switch {
    /// Such as `rbac.create is false`.
    pub reason: Text,
    /// The keys that lead to each of its values.
    pub paths: Vec<Vec<String>>,
    /// Every role and binding that the chart renders with the switch at its default.
    pub objects: Vec<Arc<Object>>,
    /// It adds to a smaller switch through a value that alone does nothing, and may mean "I do not use that part".
    pub may_be_a_choice: bool,
}

/// The namespaces that an operator watches: sorted, each once. An empty name is none, as in OLM.
pub fn target_namespaces(given: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<Text> {
    let names = given
        .into_iter()
        .map(|name| Text::from(name.as_ref().trim()));
    let names: BTreeSet<Text> = names.filter(|name| !name.is_empty()).collect();
    names.into_iter().collect()
}

/// The search for switches could not tell what some values do to a chart's RBAC.
pub struct PossibleSwitch {
    pub obstacle: Text,
    pub way_out: &'static str,
    /// Otherwise it concerns only the workloads that nothing binds.
    pub is_likely: bool,
}

pub struct HookPod {
    pub account: Key,
    /// What the chart's hooks give that account.
    pub given: Given,
}

impl Inputs {
    /// Adds objects that will exist, with what OLM makes of the CSVs among them. The namespaces must be set by now.
    pub fn add_pending(&mut self, objects: &[Arc<Object>]) -> Result<()> {
        let placement = Placement {
            namespace: &self.namespace,
            targets: &self.target_namespaces,
        };
        for (object, expansion) in olm::expand_all(objects, |_| Origin::Subscribed, &placement)? {
            self.pending.push(object);
            self.pending.extend(expansion.objects);
            self.implied_crds.extend(expansion.implied_crds);
            self.findings.extend(expansion.findings);
            self.notes.extend(expansion.notes);
        }
        Ok(())
    }

    /// Adds commands, with OLM's part in them. The namespaces must be set by now.
    pub fn add_install(&mut self, mut install: Install) -> Result<()> {
        let placement = Placement {
            namespace: &self.namespace,
            targets: &self.target_namespaces,
        };
        let expansion = install.hand_over_to_olm(&placement)?;
        self.findings.extend(expansion.findings);
        self.notes.extend(expansion.notes);
        self.installs.push(install);
        Ok(())
    }

    /// The cluster when the needs arise: the pending objects that last are in it.
    pub fn world<'a>(&self, facts: &'a Facts) -> World<'a> {
        self.world_with(facts, self.lasting_pending())
    }

    /// The cluster with all that the input ever puts there, be it only a hook for a while.
    pub fn world_afterwards<'a>(&self, facts: &'a Facts) -> World<'a> {
        let shipped = self.installs.iter().flat_map(Install::shipped);
        self.world_with(facts, shipped.chain(&self.pending).collect())
    }

    /// The pending objects that last, by their place in the cluster.
    pub fn pending_by_key(&self, facts: &Facts) -> BTreeMap<Key, Arc<Object>> {
        self.world(facts).written_objects()
    }

    /// The needs and faults of the commands, and the faults of what is pending.
    pub(super) fn derive_installs(&self, world: &World<'_>, plan: &mut Plan) -> Result<()> {
        pending::check(&self.pending, &self.implied_crds, world, plan);
        self.installs
            .iter()
            .try_for_each(|install| install.derive(world, plan))
    }

    /// A chart's output has hooks that never run on an install, or are gone after it.
    fn lasting_pending(&self) -> Vec<&Arc<Object>> {
        let actions: &[Action] = if self.replaced_release.is_some() {
            &[Action::Install, Action::Upgrade]
        } else {
            &[Action::Install]
        };
        left_by(actions, &self.pending)
    }

    fn world_with<'a>(&self, facts: &'a Facts, objects: Vec<&Arc<Object>>) -> World<'a> {
        let is_defined = |api: &Api| {
            let mut given = objects.iter().flat_map(|object| object.defined_apis());
            given.any(|own| own.group == api.group && own.resource == api.resource)
        };
        let (mut stand_ins, mut new_versions) = (Vec::new(), Vec::new());
        for crd in &self.implied_crds {
            for api in crd.defined_apis().iter().filter(|api| !is_defined(api)) {
                match facts.catalog.resource(&api.group, &api.resource) {
                    None => stand_ins.push(crd),
                    Some(_) if facts.catalog.kind(&api.api_version(), &api.kind).is_some() => {}
                    // The live CRD knows the scope, which no new version changes.
                    Some(live) => new_versions.push(Arc::new(Api {
                        version: api.version.clone(),
                        ..Api::clone(live)
                    })),
                }
            }
        }
        let mut world = World::new(facts, &self.namespace, stand_ins.into_iter().chain(objects));
        world.catalog.extend(new_versions);
        world
    }
}
