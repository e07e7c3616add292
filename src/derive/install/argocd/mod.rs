//! Argo CD's application controller, as far as it acts as the destination's account.
//!
//! It learns what is live, and whether that is healthy, from a cache that it fills as itself. So the account needs
//! neither `list` nor `watch`, and what the check reads of the live objects may be read by anyone.

mod annotations;
mod apply;
mod deletion;
mod diff;
mod inventory;
mod namespace;
mod order;
mod place;
mod project;
mod reconcile;
mod sync;
mod sync_options;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;

pub use annotations::words;
pub use project::{Destination, Project};
pub use sync_options::{Place, SyncOptions};

use super::Install;
use super::duplicates::{self, Survivor};
use super::gitops::{Declaration, GitOps};
use super::helm::Stage;
use super::installer::{Action, Tool};
use super::options::Options;
use super::run::Run;
use crate::model::{Finding, Key, Object, Reader, Text, some_of};
use annotations::{DeletePolicy, Part, Phase};
use inventory::Inventory;

/// What an Application says of its syncs.
#[derive(Debug, Default)]
pub struct Application {
    /// None without `--from`, as is the destination.
    pub declaration: Option<Declaration>,
    pub destination: Option<Destination>,
    pub project: Option<Project>,
    pub sync_options: SyncOptions,
    pub pruning: Pruning,
    /// `managedNamespaceMetadata`.
    pub namespace_metadata: Option<Value>,
    pub diffs_on_the_server: bool,
    /// The group and kind of each entry of `ignoreDifferences`. Either may be `*`.
    pub kinds_with_ignored_fields: Vec<(Text, Text)>,
    pub skips_crds: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pruning {
    Automated,
    /// Syncs are automated, and leave what has left git.
    Off,
    /// Whoever starts a sync decides.
    #[default]
    OnRequest,
}

pub struct ArgoCd(Arc<Application>);

/// One sync or deletion under way.
struct Operation<'r, 'a> {
    run: &'r mut Run<'a>,
    application: &'r Application,
    inventory: Inventory,
}

impl ArgoCd {
    pub fn new(options: &Options) -> Self {
        if let Some(GitOps::ArgoCd(application)) = &options.gitops {
            return Self(application.clone());
        }
        let mut application = Application::default();
        if options.create_namespace {
            application
                .sync_options
                .0
                .push("CreateNamespace=true".into());
        }
        Self(Arc::new(application))
    }
}

impl Application {
    /// Argo CD drops the kinds that it never watches, and its render may leave out a chart's `crds/`.
    fn renders(&self, object: &Object) -> bool {
        let is_excluded = matches!(
            (object.group(), object.kind.as_str()),
            ("events.k8s.io" | "metrics.k8s.io", _)
                | ("", "Event")
                | ("coordination.k8s.io", "Lease")
        );
        let is_skipped = self.skips_crds && Stage::of(object) == Stage::Crds;
        !is_excluded && !is_skipped
    }

    fn leaves(&self, object: &Object) -> bool {
        self.renders(object)
            && match Part::of(object) {
                Part::Resource => true,
                Part::Skipped => false,
                Part::Hook(phases) => {
                    phases.iter().any(|phase| *phase != Phase::SyncFail)
                        && !DeletePolicy::Succeeded.holds_for(object)
                }
            }
    }
}

fn is_a_deletion_hook(object: &Object) -> bool {
    Phase::PreDelete.runs_on_deletion(object) || Phase::PostDelete.runs_on_deletion(object)
}

impl Tool for ArgoCd {
    fn name(&self) -> &'static str {
        "Argo CD"
    }

    fn play(&self, run: &mut Run<'_>) -> Result<()> {
        let objects = self.targets(run)?;
        let inventory = Inventory::read(run, &self.0)?;
        let action = run.action;
        let mut operation = Operation {
            run,
            application: &self.0,
            inventory,
        };
        match action {
            // A rollback is a sync to an earlier revision's manifests.
            Action::Install | Action::Upgrade | Action::Rollback => operation.sync(&objects),
            Action::Uninstall => operation.delete_application(&objects),
        }
    }

    fn kind_not_ready(&self, _run: &Run<'_>, _crd: Option<&Object>, finding: Finding) -> Finding {
        finding.with_hint("the sync leaves that CRD out; make it an ordinary object")
    }

    fn reader(&self) -> Reader {
        Reader::Anyone
    }

    fn recovers_by_uninstalling(&self) -> bool {
        false
    }

    fn writes(&self, _install: &Install, object: &Object) -> bool {
        let is_synced = match Part::of(object) {
            Part::Resource => true,
            Part::Skipped => false,
            Part::Hook(phases) => !phases.is_empty(),
        };
        self.0.renders(object) && (is_synced || is_a_deletion_hook(object))
    }

    fn writes_on_uninstall(&self, install: &Install) -> bool {
        install
            .objects
            .iter()
            .any(|object| is_a_deletion_hook(object))
    }

    fn may_delete(&self, install: &Install, object: &Object) -> bool {
        self.writes(install, object)
            && matches!(Part::of(object), Part::Hook(_))
            && DeletePolicy::Failed.holds_for(object)
    }

    fn installed(&self, install: &Install) -> Vec<Arc<Object>> {
        let left = install
            .objects
            .iter()
            .filter(|object| self.0.leaves(object));
        left.cloned().collect()
    }
}

impl ArgoCd {
    /// The objects that Argo CD takes from the render. Of two in one place it keeps the last.
    fn targets(&self, run: &mut Run<'_>) -> Result<Vec<Arc<Object>>> {
        let (mut rendered, mut left_out) = (Vec::new(), Vec::new());
        for object in &run.install.objects {
            let options = SyncOptions::of(object);
            let idle = options
                .check(Place::Object)
                .with_context(|| match &object.location {
                    Some(location) => format!("{location}: {}", object.label()),
                    None => object.label().into(),
                })?;
            for option in idle {
                run.plan.notes.insert(format!(
                    "the sync option {option} has no effect on an object, only in the Application"
                ));
            }
            if !self.writes(run.install, object) {
                left_out.push(object.label());
            }
            if self.0.renders(object) {
                rendered.push((run.world.key_of(object), object));
            }
        }
        if !left_out.is_empty() {
            run.plan
                .notes
                .insert(format!("Argo CD never applies {}", some_of(left_out, 3)));
        }
        if run.action != Action::Uninstall {
            let copies = rendered.iter().map(|(key, object)| (key, &***object));
            for finding in duplicates::losses(copies, Survivor::Last) {
                run.fault(finding);
            }
        }
        let last: HashMap<&Key, &Arc<Object>> = rendered
            .iter()
            .map(|(key, object)| (key, *object))
            .collect();
        let kept = rendered
            .iter()
            .filter(|(key, object)| key.name.is_empty() || Arc::ptr_eq(last[key], object));
        Ok(kept.map(|(_, object)| Arc::clone(object)).collect())
    }
}
