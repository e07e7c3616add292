//! Every command that an installer may come to run on one release.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;

use super::installer::Tool;
use super::{Action, Install, Options};
use crate::derive::life::Life;
use crate::derive::server::{self, Demand};
use crate::derive::world::{Placed, World};
use crate::model::{Cause, Need, Object, Plan, Requirement, Scenario, Text};

/// Manifests that a command may write or delete, and the flags with which it would.
pub struct Version {
    pub objects: Vec<Arc<Object>>,
    pub options: Options,
}

/// What an installer has kept of its earlier commands.
#[derive(Default)]
pub struct Stored {
    pub versions: Vec<Version>,
    /// What it has kept, or may have, that cannot be read.
    pub unread: Vec<String>,
}

impl Install {
    /// The namespace that the release belongs to, if that is not the run's.
    pub fn own_namespace(&self) -> Option<&Text> {
        self.release_namespace.as_ref()
    }

    /// Plays each command on each version, as on any cluster.
    pub(in crate::derive) fn derive_life(
        &self,

        world: &World<'_>,
        plan: &mut Plan,
        life: &mut Life,
    ) -> Result<()> {
        if self.is_by_an_operator() {
            return self.derive(world, plan);
        }
        let renders = &self.other_renders.objects;
        let is_given = !self.objects.is_empty() || self.operators.has_bundle();
        if is_given {
            for objects in std::iter::once(&self.objects).chain(renders) {
                self.with(objects, &self.options, &self.tools)
                    .live_through(world, plan, life)?;
            }
        }

        let rendered = self.objects.iter().chain(renders.iter().flatten());
        let rendered: HashSet<Text> = rendered.map(|object| object.label()).collect();
        let first_stored = plan.scenarios.len();
        let mut is_stored = false;
        for tool in &self.tools {
            let stored = tool.stored(self, world);
            is_stored |= !stored.versions.is_empty();
            life.omissions.extend(stored.unread);
            for Version { objects, options } in &stored.versions {
                self.with(objects, options, std::slice::from_ref(tool))
                    .live_through(world, plan, life)?;
            }
        }
        life.is_unknown |= !is_given && !is_stored;
        self.derive_on_this_cluster(world, plan)?;
        if is_given {
            let objects = plan.scenarios[first_stored..]
                .iter()
                .flat_map(|scenario| &scenario.needs);
            let objects = objects.filter_map(|need| need.cause.object.as_ref());
            let bundled: HashSet<Text> = self
                .operators
                .objects()
                .map(|object| object.label())
                .collect();
            life.earlier_objects.extend(
                objects
                    .filter(|label| !rendered.contains(*label) && !bundled.contains(*label))
                    .cloned(),
            );
        } else {
            life.omissions.insert(
                "the chart's lookups, crds/ and workloads, since this command names no chart"
                    .into(),
            );
        }
        Ok(())
    }

    fn with(&self, objects: &[Arc<Object>], options: &Options, tools: &[Arc<dyn Tool>]) -> Self {
        Self {
            objects: objects.to_vec(),
            options: options.clone(),
            tools: tools.to_vec(),
            actions: Action::ALL.to_vec(),
            is_for_any_cluster: true,
            ..self.clone()
        }
    }

    fn live_through(&self, world: &World<'_>, plan: &mut Plan, life: &mut Life) -> Result<()> {
        self.derive(world, plan)?;
        let mut world = world.clone();
        world.expect(&self.objects);
        let mut needs = Vec::new();
        for object in &self.objects {
            // The commands have reported a kind that nothing serves.
            let Some(target) = place(object, &world) else {
                continue;
            };
            // A Job cannot be changed, so charts give it a new name for each revision.
            if object.is("batch", "Job") {
                life.note_renamed(&target);
            }
            needs.extend(self.demands_of_mishaps(&target).map(|demand| Need {
                requirement: demand.requirement,
                cause: Arc::new(Cause::new(demand.reason).about(object)),
                moment: 0,
            }));
        }
        plan.scenarios.push(Scenario {
            needs,
            ..Scenario::default()
        });
        Ok(())
    }

    /// What no command asks for while it succeeds, and while the stored object is like its manifest.
    fn demands_of_mishaps(&self, target: &Placed) -> impl Iterator<Item = Demand> {
        let mut demands = Vec::from_iter(server::demands_over_the_unread(target));
        if self
            .tools
            .iter()
            .any(|tool| tool.may_delete(self, &target.object))
        {
            let requests =
                Requirement::all_allowed(["get", "delete"].map(|verb| target.by_name(verb)));
            demands.push(Demand::new(requests, "a later command may delete it"));
        }
        demands.into_iter()
    }

    /// The command as it was given, which alone knows what the live objects add, such as those that it prunes.
    fn derive_on_this_cluster(&self, world: &World<'_>, plan: &mut Plan) -> Result<()> {
        let first = plan.scenarios.len();
        self.derive(world, plan)?;
        for mut scenario in plan.scenarios.split_off(first) {
            // Its hooks may count on the release's live RBAC, which is no need of theirs.
            scenario.workloads.clear();
            if scenario.foresees.is_none() {
                plan.scenarios.push(scenario);
            }
        }
        Ok(())
    }
}

/// The object at its place, if the cluster or the command's own CRDs serve its kind.
pub(in crate::derive) fn place(object: &Arc<Object>, world: &World<'_>) -> Option<Placed> {
    let mut catalogs = [&world.catalog, &world.coming_apis].into_iter();
    let api = catalogs.find_map(|catalog| catalog.kind(&object.api_version, &object.kind))?;
    Some(Placed::new(object, api, &world.namespace))
}
