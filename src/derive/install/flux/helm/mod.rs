//! Flux's helm-controller, which calls Helm 4's library as the HelmRelease's ServiceAccount.

mod drift;
mod moves;
mod remediation;
mod resource;
mod spec;

use std::sync::Arc;

use anyhow::Result;

pub use resource::HelmRelease;

use crate::derive::install::Install;
use crate::derive::install::gitops::GitOps;
use crate::derive::install::helm::release::Revision;
use crate::derive::install::helm::{Caller, Document, Helm, Major, Poller, Released, Stage};
use crate::derive::install::installer::{Action, Tool};
use crate::derive::install::knowledge::Knowledge;
use crate::derive::install::life::Stored;
use crate::derive::install::options::{Options, Wait};
use crate::derive::install::run::Run;
use crate::derive::world::World;
use crate::model::{Finding, Object, Read, split_api_version};
use spec::CrdPolicy;

pub struct FluxHelm {
    helm: Helm,
    resource: Arc<HelmRelease>,
}

impl FluxHelm {
    pub fn new(options: &Options) -> Self {
        let resource = match &options.gitops {
            Some(GitOps::FluxHelm(resource)) => resource.clone(),
            _ => Arc::new(HelmRelease::of_flags(options)),
        };
        let checks = resource.spec.health_check_exprs.iter();
        let self_contained_kinds = checks
            .map(|check| {
                (
                    split_api_version(&check.api_version).0.into(),
                    check.kind.clone(),
                )
            })
            .collect();
        let caller = Caller {
            poller: Some(Poller {
                self_contained_kinds,
            }),
            unlocks: true,
            drops_force: true,
            create_namespace: "spec.install.createNamespace",
            take_ownership: "leave out disableTakeOwnership",
            replace: "spec.install.replace",
        };
        let helm = Helm::new(Major::V4, &resource.common_options()).called_by(caller);
        Self { helm, resource }
    }

    /// The stored release, and not the user, decides whether the controller installs or upgrades.
    fn release(&self, run: &mut Run<'_>) -> Result<()> {
        let last = match self.helm.last_revision(run) {
            _ if run.knowledge.is_after_install() => None,
            Read::Found(last) if last.status != "uninstalled" => {
                run.action = Action::Upgrade;
                Some(last)
            }
            Read::Found(_) | Read::Absent => {
                run.action = Action::Install;
                None
            }
            // The action that was asked for stands. A refused list is a gap, and a failed one is a finding.
            Read::Forbidden | Read::Failed(_) | Read::Pending => None,
        };
        if run.action == Action::Install {
            let released = self.install(run)?;
            self.remediate_install(run, &released)
        } else {
            let released = self.upgrade(run, last.as_ref())?;
            self.remediate_upgrade(run, &released)
        }
    }

    fn install(&self, run: &mut Run<'_>) -> Result<Released> {
        let options = self.resource.install_options();
        self.write_crds(run, self.resource.spec.install.crds, &options)?;
        let mut command = self.helm.command_with(run, &options);
        command.on_all_records("list");
        let released = command.install_release()?;
        self.look_after(run, &released, options.server_side)?;
        Ok(released)
    }

    fn upgrade(&self, run: &mut Run<'_>, last: Option<&Revision>) -> Result<Released> {
        let mut options = self.resource.upgrade_options();
        options.server_side = options.server_side.or(self.was_server_side(last)?);
        self.write_crds(run, self.resource.spec.upgrade.crds, &options)?;
        let released = self.helm.command_with(run, &options).upgrade_release()?;
        self.look_after(run, &released, options.server_side)?;
        Ok(released)
    }

    /// A release that is not known is taken to have been installed as this HelmRelease says.
    fn was_server_side(&self, last: Option<&Revision>) -> Result<Option<bool>> {
        Ok(match last {
            Some(last) => Some(self.helm.is_server_side(last)?),
            None => self.resource.spec.install.server_side_apply,
        })
    }

    fn rollback_options(&self, run: &Run<'_>) -> Options {
        let mut options = self.resource.rollback_options();
        if !self.is_installed(run.knowledge, &run.world) {
            let installed_as = self.resource.spec.install.server_side_apply;
            options.server_side = options.server_side.or(installed_as);
        }
        options
    }

    fn uninstall(&self, run: &mut Run<'_>) -> Result<()> {
        let options = self.resource.uninstall_options();
        let last = self.helm.last_revision(run);
        let is_uninstalled = matches!(last, Read::Found(last) if last.status == "uninstalled");
        let is_done = is_uninstalled && options.keep_history && !run.knowledge.is_after_install();
        let mut command = self.helm.command_with(run, &options);
        if is_done {
            command.on_all_records("list");
            return Ok(());
        }
        command.uninstall()
    }

    fn write_crds(&self, run: &mut Run<'_>, policy: CrdPolicy, options: &Options) -> Result<()> {
        if policy == CrdPolicy::Skip {
            return Ok(());
        }
        let (crds, others): (Vec<_>, Vec<_>) = Stage::Crds
            .pick(&run.install.objects)
            .into_iter()
            .partition(|object| is_crd(object));
        for other in others {
            let label = other.label();
            let note = format!("Flux does not install {label}, which is in crds/ but is no CRD");
            run.plan.notes.insert(note);
        }
        let replaces = policy == CrdPolicy::CreateReplace;
        let options = Options {
            force_replace: replaces,
            ..options.clone()
        };
        let mut command = self.helm.command_with(run, &options);
        command.write_crds(&crds, replaces)
    }

    /// What follows a release that has succeeded: its tests, and the watch for drift.
    fn look_after(
        &self,
        run: &mut Run<'_>,
        released: &Released,
        server_side: Option<bool>,
    ) -> Result<()> {
        let spec = &self.resource.spec;
        let mut tests = Stage::Hook.pick(&run.install.objects);
        tests.retain(|hook| spec.test.selects(Document::of(hook).name()));
        // Tests are polled, and run, whatever the HelmRelease says of waiting and hooks.
        let options = Options {
            wait: Some(Wait::Watcher),
            server_side,
            ..self.resource.common_options()
        };
        self.helm
            .command_with(run, &options)
            .run_hooks(&tests, "test")?;
        spec.drift_detection.play(run, &released.targets)
    }
}

impl Tool for FluxHelm {
    fn name(&self) -> &'static str {
        "Flux"
    }

    fn play(&self, run: &mut Run<'_>) -> Result<()> {
        moves::refuse(&self.resource, run);
        match run.action {
            Action::Install | Action::Upgrade => self.release(run),
            Action::Rollback => {
                let options = self.rollback_options(run);
                self.helm.command_with(run, &options).rollback()
            }
            Action::Uninstall => self.uninstall(run),
        }
    }

    fn kind_not_ready(&self, run: &Run<'_>, crd: Option<&Object>, finding: Finding) -> Finding {
        self.helm.kind_not_ready(run, crd, finding)
    }

    fn writes(&self, _install: &Install, object: &Object) -> bool {
        let spec = &self.resource.spec;
        let document = Document::of(object);
        match Stage::of(object) {
            Stage::Ordinary => true,
            Stage::Crds => {
                is_crd(object) && [spec.install.crds, spec.upgrade.crds] != [CrdPolicy::Skip; 2]
            }
            Stage::Hook => {
                let actions = [
                    (Action::Install, spec.install.disable_hooks),
                    (Action::Upgrade, spec.upgrade.disable_hooks),
                    (Action::Rollback, spec.rollback.disable_hooks),
                    (Action::Uninstall, spec.uninstall.disable_hooks),
                ];
                let runs = |(action, is_disabled): (Action, bool)| {
                    !is_disabled && document.runs_during(action)
                };
                let is_a_test = document.runs_at("test") && spec.test.selects(document.name());
                is_a_test || actions.into_iter().any(runs)
            }
        }
    }

    fn writes_on_uninstall(&self, install: &Install) -> bool {
        self.helm.writes_on_uninstall(install)
    }

    fn installed(&self, install: &Install) -> Vec<Arc<Object>> {
        let spec = &self.resource.spec;
        let mut installed = self.helm.installed(install);
        installed.retain(|object| match Stage::of(object) {
            Stage::Ordinary => true,
            Stage::Crds => is_crd(object) && spec.install.crds != CrdPolicy::Skip,
            Stage::Hook => !spec.install.disable_hooks,
        });
        installed
    }

    fn stored(&self, install: &Install, world: &World<'_>) -> Stored {
        self.helm.stored(install, world)
    }

    fn may_delete(&self, install: &Install, object: &Object) -> bool {
        self.writes(install, object) && self.helm.may_delete(install, object)
    }

    fn is_installed(&self, knowledge: Knowledge, world: &World<'_>) -> bool {
        self.helm.is_installed(knowledge, world)
    }
}

fn is_crd(object: &Object) -> bool {
    object.is("apiextensions.k8s.io", "CustomResourceDefinition")
}
