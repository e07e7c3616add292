//! Manifests to the requests that an installer will make.

mod compare;
mod helm;
mod hooks;
mod installer;
mod kubectl;
mod order;
pub mod release;
mod run;
mod waiting;

use std::sync::Arc;

use anyhow::Result;

pub use installer::{Action, Driver, Installer, Options, Wait};
pub use order::Stage;

use super::world::World;
use crate::model::{Object, Plan, Read};
use release::Storage;
use run::{Run, Start};

/// One or more commands over the same manifests.
pub struct Install {
    pub objects: Vec<Arc<Object>>,
    /// None means whichever of them is used.
    pub installer: Option<Installer>,
    pub actions: Vec<Action>,
    pub options: Options,
    storage: Storage,
}

impl Install {
    pub fn new(
        objects: Vec<Arc<Object>>,
        installer: Option<Installer>,
        actions: Vec<Action>,
        options: Options,
    ) -> Self {
        Self {
            objects,
            installer,
            actions,
            storage: Storage::new(&options),
            options,
        }
    }

    /// The objects that the commands put in the cluster.
    pub fn shipped(&self) -> impl Iterator<Item = &Arc<Object>> {
        let is_helm = self
            .installer
            .is_none_or(|installer| installer.habits().is_helm);
        let is_skipped = move |object: &Object| match Stage::of(object) {
            Stage::Hook => is_helm && (self.options.no_hooks || hooks::is_only_a_test(object)),
            _ => false,
        };
        self.objects
            .iter()
            .filter(move |object| self.actions != [Action::Uninstall] && !is_skipped(object))
    }

    pub(super) fn derive(&self, world: &World<'_>, plan: &mut Plan) -> Result<()> {
        for installer in self
            .installer
            .map_or(Installer::ALL.to_vec(), |installer| vec![installer])
        {
            let is_stored = installer.habits().is_helm
                && self.actions.len() > 1
                && matches!(self.storage.history(world, true), Read::Found(_));
            let is_first_install = self.actions.contains(&Action::Install) && !is_stored;
            let later = if is_first_install {
                Start::AfterInstall
            } else {
                Start::Live
            };
            for action in &self.actions {
                let start = if *action == Action::Install {
                    Start::Live
                } else {
                    later
                };
                self.run(Run::new(self, installer, *action, start, world, plan))?;
            }
            if self.actions == [Action::Install] && !self.options.assume_nothing {
                for action in [Action::Upgrade, Action::Uninstall] {
                    let mut unasked = Plan::default();
                    self.run(Run::new(
                        self,
                        installer,
                        action,
                        Start::AfterInstall,
                        world,
                        &mut unasked,
                    ))?;
                    unasked
                        .scenarios
                        .iter_mut()
                        .for_each(|scenario| scenario.foresees = Some(action.name()));
                    plan.scenarios.extend(unasked.scenarios);
                }
            }
        }
        Ok(())
    }

    fn run(&self, mut run: Run<'_>) -> Result<()> {
        match (run.habits.is_helm, run.action) {
            (true, Action::Install) => helm::install(&mut run)?,
            (true, Action::Upgrade) => helm::upgrade(&mut run)?,
            (true, Action::Uninstall) => helm::uninstall(&mut run)?,
            (false, Action::Uninstall) => kubectl::delete(&mut run),
            (false, _) => kubectl::apply(&mut run)?,
        }
        run.finish();
        Ok(())
    }
}
