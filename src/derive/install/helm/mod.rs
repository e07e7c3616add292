//! Helm 3 and Helm 4.

mod accounts;
mod caller;
mod document;
mod failure;
mod history;
mod hooks;
mod install;
mod life;
mod objects;
mod operator;
mod order;
pub mod release;
mod rollback;
mod uninstall;
mod upgrade;
mod waiting;

use std::sync::Arc;

use anyhow::Result;

pub use accounts::{account_of, outlives_its_account};
pub(super) use caller::{Caller, Poller};
pub(super) use failure::Released;

pub use document::{Document, Stage};
pub use hooks::spoilt_by_hooks;
pub use operator::{Controller, Election, Operator};
pub use order::kind_position;

use super::Install;
use super::installer::{Action, Tool};
use super::knowledge::Knowledge;
use super::life::Stored;
use super::options::Options;
use super::run::Run;
use super::write::Method;
use crate::derive::world::World;
use crate::model::{Finding, Object, Read};

use release::{Revision, Storage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Major {
    V3,
    V4,
}

pub struct Helm {
    major: Major,
    storage: Storage,
    caller: Caller,
}

/// One Helm command under way.
pub(super) struct Command<'r, 'a> {
    pub run: &'r mut Run<'a>,
    options: &'r Options,
    storage: &'r Storage,
    caller: &'r Caller,
    major: Major,
    is_server_side: bool,
}

impl Helm {
    pub fn new(major: Major, options: &Options) -> Self {
        Self {
            major,
            storage: Storage::new(options),
            caller: Caller::COMMAND_LINE,
        }
    }

    pub(super) fn called_by(self, caller: Caller) -> Self {
        Self { caller, ..self }
    }

    fn command<'r, 'a>(&'r self, run: &'r mut Run<'a>) -> Command<'r, 'a> {
        let options = &run.install.options;
        self.command_with(run, options)
    }

    /// For a caller that has other options for each command.
    pub(super) fn command_with<'r, 'a>(
        &'r self,
        run: &'r mut Run<'a>,
        options: &'r Options,
    ) -> Command<'r, 'a> {
        Command {
            run,
            options,
            storage: &self.storage,
            caller: &self.caller,
            major: self.major,
            is_server_side: self.major == Major::V4 && options.server_side != Some(false),
        }
    }

    pub(super) fn is_server_side(&self, revision: &Revision) -> Result<bool> {
        Ok(self.storage.contents(revision)?.server_side)
    }

    /// The last revision, whatever its status.
    pub(super) fn last_revision(&self, run: &Run<'_>) -> Read<Revision> {
        let history = self.storage.history(run.knowledge, &run.world, true);
        history.and_then(|mut history| history.pop().into())
    }
}

impl Tool for Helm {
    fn name(&self) -> &'static str {
        "Helm"
    }

    fn play(&self, run: &mut Run<'_>) -> Result<()> {
        let action = run.action;
        let mut command = self.command(run);
        match action {
            Action::Install => command.install(),
            Action::Upgrade => command.upgrade(),
            Action::Rollback => command.rollback(),
            Action::Uninstall => command.uninstall(),
        }
    }

    fn kind_not_ready(&self, run: &Run<'_>, _crd: Option<&Object>, finding: Finding) -> Finding {
        if run.action == Action::Install {
            finding.with_hint("move the CRD to crds/, or make the resource a post-install hook")
        } else {
            finding
        }
    }

    fn suits(&self, install: &Install) -> bool {
        is_plainly_for_helm(install)
    }

    fn writes(&self, install: &Install, object: &Object) -> bool {
        Stage::of(object) != Stage::Hook
            || !install.options.no_hooks && !Document::of(object).is_only_a_test()
    }

    fn writes_on_uninstall(&self, install: &Install) -> bool {
        install
            .objects
            .iter()
            .any(|object| Document::of(object).runs_during(Action::Uninstall))
    }

    fn installed(&self, install: &Install) -> Vec<Arc<Object>> {
        let actions: &[Action] = if install.actions.contains(&Action::Install) {
            &[Action::Install]
        } else {
            &[Action::Install, Action::Upgrade]
        };
        let left = left_by(actions, &install.objects).into_iter();
        left.filter(|object| self.writes(install, object))
            .cloned()
            .collect()
    }

    fn stored(&self, install: &Install, world: &World<'_>) -> Stored {
        self.revisions(install, world)
    }

    fn may_delete(&self, install: &Install, object: &Object) -> bool {
        life::may_delete(&install.options, object)
    }

    fn is_installed(&self, knowledge: Knowledge, world: &World<'_>) -> bool {
        matches!(self.storage.history(knowledge, world, true), Read::Found(_))
    }
}

impl Command<'_, '_> {
    /// Unless a flag says otherwise, Helm 4 writes as the stored revision was written.
    fn keep_method_of(&mut self, revision: &Revision) -> Result<()> {
        let stored = self.storage.contents(revision)?.server_side;
        self.is_server_side = self.major == Major::V4 && self.options.server_side.unwrap_or(stored);
        Ok(())
    }

    fn method(&self) -> Method {
        if self.is_server_side {
            Method::Apply
        } else if self.options.force_replace {
            Method::Replace
        } else {
            Method::Patch
        }
    }
}

/// Whether the input is a chart's output, or comes with a flag that only Helm has.
pub fn is_plainly_for_helm(install: &Install) -> bool {
    let Options {
        release,
        wait,
        no_hooks,
        ..
    } = &install.options;
    let is_a_charts =
        |object: &Arc<Object>| object.chart_file.is_some() || Stage::of(object) == Stage::Hook;
    !release.is_empty() || wait.is_some() || *no_hooks || install.objects.iter().any(is_a_charts)
}

/// The objects that are still there when these commands have succeeded. Of two namesakes, the later one counts.
pub fn left_by<'o>(actions: &[Action], objects: &'o [Arc<Object>]) -> Vec<&'o Arc<Object>> {
    let (mut early, mut ordinary, mut late) = (Vec::new(), Vec::new(), Vec::new());
    for object in objects {
        let document = Document::of(object);
        let runs_at = |phase: &str| {
            actions
                .iter()
                .any(|action| document.runs_at(&format!("{phase}-{}", action.name())))
        };
        if Stage::of(object) != Stage::Hook {
            ordinary.push(object);
        } else if document.is_deleted_on("hook-succeeded") {
            continue;
        } else if runs_at("post") {
            late.push(object);
        } else if runs_at("pre") {
            early.push(object);
        }
    }
    [early, ordinary, late].concat()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn is_left(actions: &[Action], events: &str, policy: &str) -> bool {
        let annotations = json!({"helm.sh/hook": events, "helm.sh/hook-delete-policy": policy});
        let hook = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a", "annotations": annotations}});
        !left_by(actions, &[Arc::new(Object::new(&hook).unwrap())]).is_empty()
    }

    #[test]
    fn a_hook_that_has_run_stays() {
        assert!(is_left(
            &[Action::Install],
            "pre-install,test",
            "before-hook-creation"
        ));
        assert!(is_left(&[Action::Upgrade], "post-upgrade", "hook-failed"));
    }

    #[test]
    fn a_hook_that_has_not_run_or_is_deleted_does_not() {
        for events in [
            "test",
            "pre-delete,post-delete",
            "post-rollback",
            "pre-upgrade",
            "pre-install,pre-instal",
        ] {
            assert!(
                !is_left(&[Action::Install], events, "before-hook-creation"),
                "{events}"
            );
        }
        assert!(!is_left(
            &[Action::Install],
            "pre-install",
            "before-hook-creation, hook-succeeded"
        ));
    }
}
