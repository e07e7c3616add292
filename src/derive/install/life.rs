//! Every command that an installer may come to run on one release.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;

use super::gitops::{Declaration, GitOps};
use super::installer::Tool;
use super::knowledge::Knowledge;
use super::{Action, Install, Installer, Options};
use crate::derive::life::Life;
use crate::derive::server::{self, Demand};
use crate::derive::world::{Placed, World};
use crate::model::{Cause, Need, Object, Plan, Read, Requirement, Scenario, Text};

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
    /// The namespace that the release belongs to, if that is not the run's. The run's may be that of any context.
    pub fn own_namespace(&self) -> Option<&Text> {
        let has_no_target = match &self.options.gitops {
            Some(GitOps::ArgoCd(application)) => {
                let destination = application.destination.as_ref();
                destination.is_some_and(|destination| destination.namespace.is_empty())
            }
            Some(GitOps::FluxKustomize(kustomization)) => {
                kustomization.build.target_namespace.is_none()
            }
            Some(GitOps::FluxHelm(_)) | None => false,
        };
        if has_no_target {
            return self.tracker()?.key.scope.namespace();
        }
        self.release_namespace.as_ref()
    }

    /// The Application or Kustomization whose status lists what is installed.
    pub fn tracker(&self) -> Option<&Declaration> {
        match self.options.gitops.as_ref()? {
            GitOps::ArgoCd(application) => application.declaration.as_ref(),
            GitOps::FluxKustomize(kustomization) => kustomization.declaration.as_ref(),
            GitOps::FluxHelm(_) => None,
        }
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
            self.apply_by_kubectl(world, plan)?;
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
        self.derive_from_the_status(world, plan, life)?;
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

    /// `kubectl create` and `kubectl delete` are each one end of a life, and `kubectl apply` does the rest.
    fn apply_by_kubectl(&self, world: &World<'_>, plan: &mut Plan) -> Result<()> {
        if self.installer != Some(Installer::Kubectl) {
            return Ok(());
        }
        let mut named = self.objects.clone();
        named.retain(|object| !object.metadata.name.is_empty());
        let kubectl = Installer::Kubectl.tool(&self.options);
        self.with(&named, &self.options, &[kubectl])
            .derive(world, plan)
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

    /// What has left git, which a controller prunes at the next sync, or else deletes with all the rest.
    fn derive_from_the_status(
        &self,
        world: &World<'_>,
        plan: &mut Plan,
        life: &mut Life,
    ) -> Result<()> {
        if !matches!(
            self.installer,
            Some(Installer::ArgoCd | Installer::FluxKustomize)
        ) {
            return Ok(());
        }
        let omission = |why: &str| format!("deleting what has left git, since {why}");
        let Some(tracker) = self.tracker() else {
            life.omissions.insert(omission("--from is not given"));
            return Ok(());
        };
        match tracker.status(Knowledge::of(&world.facts, false), world) {
            Read::Found(_) => {
                for action in [Action::Upgrade, Action::Uninstall] {
                    let command = Self {
                        actions: vec![action],
                        is_for_any_cluster: false,
                        ..self.clone()
                    };
                    command.derive_on_this_cluster(world, plan)?;
                }
            }
            Read::Forbidden => {
                let why = format!("the status of {} was not read", tracker.key);
                life.omissions.insert(omission(&why));
            }
            // A failed read is a finding of its own.
            Read::Absent | Read::Failed(_) | Read::Pending => {}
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
