//! Helm 3 as operator-sdk's helm-operator drives it, for the whole life of one custom resource.
//!
//! The operator may have to make any object again, so its life is played as on any cluster. This cluster only adds
//! what is in the way, and what an earlier revision has left.

mod controller;

use std::sync::Arc;

use anyhow::Result;

pub use controller::{Controller, Election};

use super::document::Stage;
use super::history::deployed;
use super::objects::belongs_elsewhere;
use super::rollback::without;
use super::upgrade::DROPS;
use super::{Command, Helm, Major};
use crate::derive::install::Install;
use crate::derive::install::installer::{Action, Tool};
use crate::derive::install::knowledge::Cluster;
use crate::derive::install::options::Options;
use crate::derive::install::run::Run;
use crate::derive::install::write::Method;
use crate::derive::world::Placed;
use crate::model::{Finding, Object, Read};

pub struct Operator {
    helm: Helm,
    controller: Arc<Controller>,
}

impl Operator {
    pub fn new(controller: Arc<Controller>, options: &Options) -> Self {
        Self {
            helm: Helm::new(Major::V3, options),
            controller,
        }
    }

    fn install(&self, command: &mut Command<'_, '_>) -> Result<()> {
        self.controller.start(command.run)?;
        command.on_all_records("list");
        command.on_all_records("watch");
        let home = command.run.world.namespace.clone();
        let resource = Some(&*self.controller.resource);
        command
            .run
            .require_namespace(&home, resource, "create it first");

        let this_cluster = command.run.knowledge;
        command.run.knowledge.cluster = Cluster::Any;
        command.install()?;
        command.run.knowledge = this_cluster;

        let targets = command.served_ordinary();
        command.refuse_what_is_in_the_way(&targets);
        command.remove_leftovers(&targets)?;
        self.controller.watch_dependents(command.run, &targets);
        Ok(())
    }

    fn upgrade(&self, command: &mut Command<'_, '_>) -> Result<()> {
        const REPAIRS: &str = "the operator repairs an object that was changed or deleted";
        const ROLLS_BACK: &str =
            "the operator rolls a failed upgrade back by replacing each object";
        command.run.knowledge.cluster = Cluster::Any;
        command.upgrade()?;
        let targets = command.served_ordinary();
        for target in &targets {
            command.run.may_create_again(target, REPAIRS)?;
            command.run.may_change(target, Method::Patch, REPAIRS)?;
        }

        let objects = &command.run.install.objects;
        command.run_hooks(objects, "pre-rollback")?;
        if self.controller.forces_rollback {
            for target in &targets {
                command
                    .run
                    .may_change(target, Method::Replace, ROLLS_BACK)?;
            }
        }
        command.run_hooks(objects, "post-rollback")
    }
}

impl Tool for Operator {
    fn name(&self) -> &'static str {
        "the operator"
    }

    fn play(&self, run: &mut Run<'_>) -> Result<()> {
        let action = run.action;
        let mut command = self.helm.command(run);
        match action {
            Action::Install => self.install(&mut command),
            // It rolls back only as part of an upgrade.
            Action::Upgrade | Action::Rollback => self.upgrade(&mut command),
            // Helm's steps take no objects for a release that could not be read.
            Action::Uninstall if command.run.install.objects.is_empty() => Ok(()),
            // The annotation `uninstall-wait` adds a get and a delete of each object, which are required already.
            Action::Uninstall => {
                command.run.knowledge.cluster = Cluster::Any;
                command.uninstall()
            }
        }
    }

    fn kind_not_ready(&self, run: &Run<'_>, crd: Option<&Object>, finding: Finding) -> Finding {
        self.helm.kind_not_ready(run, crd, finding)
    }

    fn writes(&self, install: &Install, object: &Object) -> bool {
        self.helm.writes(install, object)
    }

    fn installed(&self, install: &Install) -> Vec<Arc<Object>> {
        self.helm.installed(install)
    }
}

impl Command<'_, '_> {
    /// Helm's own steps have reported the objects whose kind is not served.
    fn served_ordinary(&self) -> Vec<Placed> {
        let world = &self.run.world;
        let place = |object: &Arc<Object>| {
            let api = world.catalog.kind(&object.api_version, &object.kind)?;
            Some(Placed::new(object, api, &world.namespace))
        };
        let objects = Stage::Ordinary.pick(&self.run.install.objects);
        objects.iter().filter_map(place).collect()
    }

    fn refuse_what_is_in_the_way(&mut self, targets: &[Placed]) {
        for target in targets {
            let run = &self.run;
            match run.knowledge.original(&run.world, run.action, target) {
                Read::Found(live) if !self.is_marked(&live) => {
                    let finding = belongs_elsewhere(target, &live).with_hint("delete or rename it");
                    self.run.fault(finding);
                }
                // What may not be read is taken as absent, and a failed read is a finding of its own.
                Read::Found(_)
                | Read::Absent
                | Read::Forbidden
                | Read::Failed(_)
                | Read::Pending => {}
            }
        }
    }

    /// The objects of the deployed revision that this `spec` no longer gives.
    fn remove_leftovers(&mut self, targets: &[Placed]) -> Result<()> {
        let knowledge = self.run.knowledge;
        let history = match self.storage.history(knowledge, &self.run.world, true) {
            Read::Found(history) => history,
            Read::Forbidden if knowledge.cluster == Cluster::Live => {
                let release = &self.options.release;
                let check = format!("no earlier revision of {release} has objects to remove");
                self.run.plan.skipped.insert(check);
                return Ok(());
            }
            // A failed read is a finding of its own.
            Read::Absent | Read::Forbidden | Read::Failed(_) | Read::Pending => return Ok(()),
        };
        let Some(current) = deployed(&history) else {
            return Ok(());
        };
        let before = self.place_ordinary(&self.storage.contents(current)?.objects);
        for old in without(&before, targets) {
            self.remove(old, DROPS);
        }
        Ok(())
    }
}
