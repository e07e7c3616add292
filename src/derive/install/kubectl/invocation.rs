//! One whole kubectl command, with its flags.

use std::sync::Arc;

use anyhow::Result;

use super::delete::Delete;
use super::prune::Prune;
use super::{ApplyFlags, FieldValidation, Kubectl, refuse_oversized};
use crate::derive::install::compare::{is_within, normal};
use crate::derive::install::installer::Tool;
use crate::derive::install::knowledge::Cluster;
use crate::derive::install::run::Run;
use crate::derive::install::write::{Difference, Method, Prior};
use crate::derive::install::{Action, Install, Installer, Options};
use crate::derive::world::Placed;
use crate::model::{Awaited, Code, Finding, Object, Reader};

pub struct Invocation {
    pub verb: Verb,
    pub validation: FieldValidation,
    /// The command has `--namespace`, which no object may contradict.
    pub is_namespace_explicit: bool,
    /// What `--selector` leaves out of the files. kubectl still resolves and validates it.
    pub unselected: Vec<Arc<Object>>,
}

pub enum Verb {
    Apply {
        mode: Kubectl,
        forces: bool,
        /// It fails where it would change a field that someone else has set.
        stops_at_conflicts: bool,
        prune: Option<Prune>,
    },
    Create {
        saves_config: bool,
    },
    Delete(Delete),
}

impl Install {
    pub fn by_kubectl(mut objects: Vec<Arc<Object>>, invocation: Invocation) -> Result<Self> {
        if let Verb::Apply {
            prune: Some(Prune::ApplySet(set)),
            ..
        } = &invocation.verb
        {
            objects = objects
                .iter()
                .map(|object| set.member(object))
                .collect::<Result<_>>()?;
        }
        let (installer, action) = match invocation.verb {
            Verb::Apply {
                mode: Kubectl::ServerSide,
                ..
            } => (Installer::KubectlSsa, Action::Install),
            Verb::Apply { .. } | Verb::Create { .. } => (Installer::Kubectl, Action::Install),
            Verb::Delete(_) => (Installer::Kubectl, Action::Uninstall),
        };
        Ok(Self {
            tools: vec![Arc::new(invocation)],
            ..Self::new(objects, Some(installer), vec![action], Options::default())
        })
    }
}

impl Tool for Invocation {
    fn name(&self) -> &'static str {
        "kubectl"
    }

    fn play(&self, run: &mut Run<'_>) -> Result<()> {
        let targets = run.place_all(&run.install.objects);
        for target in run.place_all(&self.unselected) {
            if run.action != Action::Uninstall && self.validation != FieldValidation::Ignore {
                run.look_up_list_kind(&target);
            }
        }
        if self.is_namespace_explicit {
            refuse_other_namespaces(run, &targets);
        }
        match (&self.verb, run.action) {
            (
                Verb::Apply {
                    mode,
                    forces,
                    stops_at_conflicts,
                    prune,
                },
                Action::Install | Action::Upgrade | Action::Rollback,
            ) => {
                if *stops_at_conflicts
                    && targets
                        .iter()
                        .any(|target| changes_a_live_object(run, target))
                {
                    run.plan
                        .skipped
                        .insert("no changed field conflicts with another writer's".into());
                }
                let flags = ApplyFlags {
                    validation: self.validation,
                    forces: *forces,
                    prior: absent_or_applied,
                };
                let apply = |run: &mut Run<'_>| mode.apply(run, &targets, flags);
                match prune {
                    Some(prune) => prune.around(run, &targets, self.is_namespace_explicit, apply),
                    None => apply(run),
                }
            }
            (Verb::Create { saves_config }, Action::Install) => {
                self.create(run, &targets, *saves_config)
            }
            (Verb::Delete(delete), Action::Uninstall) => delete.play(run, targets),
            // The rest of the objects' life, of which the command says nothing.
            (Verb::Apply { mode, .. }, Action::Uninstall) => {
                mode.delete(run, &targets);
                Ok(())
            }
            (Verb::Create { .. }, Action::Upgrade | Action::Rollback | Action::Uninstall)
            | (Verb::Delete(_), Action::Install | Action::Upgrade | Action::Rollback) => Ok(()),
        }
    }

    fn kind_not_ready(&self, _run: &Run<'_>, _crd: Option<&Object>, finding: Finding) -> Finding {
        finding
    }

    /// The reads that kubectl sends are needs of their own, and the caller's make one fix enough.
    fn reader(&self) -> Reader {
        Reader::Anyone
    }
}

impl Invocation {
    fn create(&self, run: &mut Run<'_>, targets: &[Placed], saves_config: bool) -> Result<()> {
        for target in targets {
            Kubectl::ClientSide.validate(run, target, self.validation);
            if saves_config {
                refuse_oversized(run, target);
            }
            let prior = absent_or_applied(run, target);
            let exists = matches!(prior, Prior::Present(_) | Prior::Changed);
            if exists {
                let message = format!(
                    "{} exists by then, and kubectl create fails on it",
                    target.key
                );
                let finding = Finding::error(Code::ObjectExists, message);
                run.fault(finding.with_hint("use kubectl apply").about(&target.object));
            } else if matches!(prior, Prior::Unseen) && run.knowledge.cluster == Cluster::Live {
                run.plan
                    .skipped
                    .insert("the objects to create are absent".into());
            }
            let reason = "kubectl creates each object";
            if exists {
                run.may_create_again(target, reason)?;
            } else {
                run.put(target, &Prior::Absent, Method::Patch, reason, |_| {
                    Difference::ASSUMED
                })?;
                run.launch(&target.key, &target.object, None, Awaited::Nothing);
            }
        }
        Ok(())
    }
}

/// A command line does not say whether it has run before.
pub(super) fn absent_or_applied(run: &Run<'_>, target: &Placed) -> Prior {
    match run.prior(target, true) {
        Prior::Unseen if super::is_existing_namespace(run, target) => Prior::Changed,
        // No Role could grant anything in a namespace that may be absent.
        Prior::Unseen if target.object.is("", "Namespace") => Prior::Absent,
        prior => prior,
    }
}

fn changes_a_live_object(run: &Run<'_>, target: &Placed) -> bool {
    match absent_or_applied(run, target) {
        Prior::Absent => false,
        Prior::Present(live) => !is_within(&normal(target.object.body()), &live.body()),
        Prior::Changed | Prior::Unseen => run.knowledge.cluster == Cluster::Live,
    }
}

fn refuse_other_namespaces(run: &mut Run<'_>, targets: &[Placed]) {
    for target in targets {
        if let Some(own) = target.key.scope.namespace()
            && *own != run.world.namespace
        {
            let message = format!(
                "{} is in namespace {own}, and kubectl refuses it with --namespace {}",
                target.key, run.world.namespace
            );
            let finding = Finding::error(Code::InvalidObject, message)
                .with_hint("leave out --namespace, or the object's metadata.namespace");
            run.fault(finding.about(&target.object));
        }
    }
}
