//! `helm install`, step by step.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;

use super::document::Stage;
use super::objects::{Previous, WRITES};
use super::release::{NAME_RULE, is_valid_name};
use super::{Command, Major, Released};
use crate::derive::install::duplicates::Survivor;
use crate::derive::install::installer::Action;
use crate::derive::install::options::Wait;
use crate::derive::install::write::Prior;
use crate::derive::server::Demand;
use crate::derive::world::Placed;
use crate::model::{Code, Finding, Key, Object, Requirement};

impl Command<'_, '_> {
    pub fn install(&mut self) -> Result<()> {
        let released = self.install_release()?;
        if self.options.rollback_on_failure {
            self.uninstall_after_failure(&released)?;
        }
        Ok(())
    }

    /// The path on which it succeeds.
    pub fn install_release(&mut self) -> Result<Released> {
        let objects = &self.run.install.objects;
        self.refuse_invalid_name();
        let earlier = Some(self.replaced_revisions());
        if !self.options.skip_crds {
            self.write_crds(&Stage::Crds.pick(objects), false)?;
        }
        let targets = self.place_ordinary(objects);
        let existing = self.check_existing(&targets, |_| false);
        if self.options.create_namespace {
            self.create_namespace();
        }
        let home = self.run.world.namespace.clone();
        let hint = format!("create it first, or add {}", self.caller.create_namespace);
        self.run.require_namespace(&home, None, &hint);
        let store = self.storage.namespace(&home);
        if store != home {
            self.run.require_namespace(store, None, "create it first");
        }
        self.on_all_records("create");
        self.run_hooks(objects, "pre-install")?;
        if existing.is_empty() {
            self.create_all(&targets)?;
        } else {
            self.adopt_all(&targets, &existing)?;
        }
        self.await_release(&targets);
        self.run_hooks(objects, "post-install")?;
        self.require_lasting_accounts(&targets);
        // Its recovery deletes all of the release, and not only what it has added.
        let released = Released {
            earlier,
            targets,
            created: Vec::new(),
        };
        self.on_record("update", released.number());
        Ok(released)
    }

    fn refuse_invalid_name(&mut self) {
        let name = &self.options.release;
        if !name.is_empty() && !is_valid_name(name) {
            let message = format!("Helm refuses to call a release {name}");
            self.run
                .fault(Finding::error(Code::ReleaseState, message).with_hint(NAME_RULE));
        }
    }

    /// With nothing to adopt, Helm writes all objects of a kind at once, without another look.
    fn create_all(&mut self, targets: &[Placed]) -> Result<()> {
        if self.is_server_side {
            self.refuse_losses(targets, Survivor::Any);
        }
        let mut seen = HashSet::new();
        for target in targets {
            let is_repeat = !seen.insert(&target.key);
            let mut prior = self.run.prior(target, self.options.take_ownership);
            let is_written = !target.key.name.is_empty()
                && self.run.world.written(&target.key).flatten().is_some();
            if is_written && !self.is_server_side {
                prior = Prior::Absent;
                if is_repeat {
                    self.refuse_repeat(target);
                } else {
                    let message = format!(
                        "{} has been created already when Helm 3 comes to create it",
                        target.key
                    );
                    self.run
                        .fault(Finding::error(Code::ObjectExists, message).about(&target.object));
                }
            }
            self.put(target, &prior, Previous::Adopted, WRITES)?;
        }
        Ok(())
    }

    /// If any object exists, Helm goes through them as an upgrade does.
    fn adopt_all(&mut self, targets: &[Placed], existing: &HashSet<&Key>) -> Result<()> {
        self.refuse_replacing_server_side();
        self.refuse_duplicates_in_turn(targets, |key| !existing.contains(key));
        for target in targets {
            let prior = self.run.prior(target, self.options.take_ownership);
            self.put(target, &prior, Previous::Adopted, WRITES)?;
        }
        Ok(())
    }

    /// Writes the objects of `crds/`. Helm itself never `replaces` one without server-side apply.
    pub fn write_crds(&mut self, crds: &[Arc<Object>], replaces: bool) -> Result<()> {
        const REASON: &str = "Helm writes each CRD in crds/, even one that exists";
        let overwrites = self.is_server_side || replaces;
        let targets = self.run.place_all(crds);
        self.refuse_losses(
            &targets,
            if overwrites {
                Survivor::Last
            } else {
                Survivor::First
            },
        );
        let mut written = Vec::new();
        for target in targets {
            self.validate(&target, false);
            if replaces {
                self.run.request(
                    &["get"],
                    &target,
                    "each CRD in crds/ is read before it is replaced",
                );
            }
            let prior = self
                .run
                .prior(&target, replaces && self.run.action != Action::Install);
            // Without server-side apply, Helm posts each CRD and leaves one that exists alone.
            let is_left_alone = !overwrites && matches!(prior, Prior::Present(_) | Prior::Changed);
            let prior = if overwrites { prior } else { Prior::Absent };
            self.put(&target, &prior, Previous::Unknown, REASON)?;
            if !is_left_alone {
                written.push(target);
            }
        }
        match (self.major, self.waiter()) {
            (Major::V3, _) | (Major::V4, Some(Wait::Legacy)) => {
                for target in &written {
                    self.run
                        .request(&["get"], target, "Helm waits for each CRD in crds/");
                }
            }
            (Major::V4, Some(Wait::Watcher)) => self.await_ready(&written, Wait::Watcher),
            (Major::V4, None) => {}
        }
        Ok(())
    }

    fn create_namespace(&mut self) {
        let home = self.run.home();
        // A POST is sent whether or not the namespace exists, so then knowing only feeds the hint.
        let world = if self.is_server_side {
            self.run.world.clone()
        } else {
            self.run.world.for_hints()
        };
        let exists = self
            .run
            .knowledge
            .is_sure_of_namespace(&world, &home.key.name);
        let requests = if !self.is_server_side {
            vec![home.by_kind("create")]
        } else if exists {
            vec![home.by_name("patch")]
        } else {
            vec![home.by_name("patch"), home.by_name("create")]
        };
        let flag = self.caller.create_namespace;
        let reason = format!("{flag} writes the namespace, even one that exists");
        let mut demand = Demand::new(Requirement::all_allowed(requests), reason);
        if exists {
            demand.hint = Some(format!("the namespace exists, so leave out {flag}").into());
        }
        self.run.need(demand, None);
        self.run.ensure_home();
    }
}
