//! How Argo CD writes one object, through kubectl's own code.

use anyhow::Result;

use super::inventory::is_crd;
use super::order::Task;
use super::{Operation, SyncOptions};
use crate::derive::install::compare::{self, LAST_APPLIED};
use crate::derive::install::fields::Validation;
use crate::derive::install::kubectl;
use crate::derive::install::write::{Method, Prior};
use crate::derive::world::Placed;
use crate::model::{Code, Finding, Object, RBAC_GROUP, Read, Requirement};

const WRITES: &str = "Argo CD writes each object";

/// How an object is written. Its annotations on the live object count for `Replace` and `Force`.
#[derive(Clone, Copy)]
struct Manner {
    method: Method,
    forces: bool,
    is_server_side: bool,
}

impl Operation<'_, '_> {
    fn manner(&self, target: &Placed, prior: &Prior) -> Manner {
        let own = SyncOptions::of(&target.object);
        let live = match prior {
            Prior::Present(live) => SyncOptions::of(live),
            Prior::Absent | Prior::Changed | Prior::Unseen => SyncOptions::default(),
        };
        let application = &self.application.sync_options;
        let is_server_side = !own.has("ServerSideApply=false")
            && application.has_for("ServerSideApply=true", &target.object);
        let method = if [application, &own, &live]
            .iter()
            .any(|options| options.has("Replace=true"))
        {
            Method::Replace
        } else if is_server_side {
            Method::Apply
        } else {
            Method::Patch
        };
        Manner {
            method,
            forces: own.has("Force=true") || live.has("Force=true"),
            is_server_side,
        }
    }

    /// The dry run is on the client, whatever the options, and passes over a kind that is still to come.
    pub(super) fn dry_run(&mut self, task: &Task) -> Result<()> {
        let Some(target) = self.served(&task.object) else {
            return Ok(());
        };
        let prior = self.prior(&target);
        self.unless_in_sync(task, &target, &prior, |this| {
            if this.manner(&target, &prior).method != Method::Replace {
                this.run.request(
                    &["get"],
                    &target,
                    "Argo CD reads each object in a dry run before it writes any",
                );
            } else if is_never_recreated(&target)
                && matches!(prior, Prior::Present(_) | Prior::Changed)
            {
                this.run.request(&["update"], &target, WRITES);
            }
            Ok(())
        })?;
        Ok(())
    }

    pub(super) fn write(&mut self, task: &Task, target: &Placed) -> Result<()> {
        let prior = self.prior(target);
        if let Prior::Present(live) = &prior
            && let Some(rival) = self.rival(live)
            && self
                .application
                .sync_options
                .has("FailOnSharedResource=true")
        {
            let message = format!(
                "{} belongs to the Application {rival}, and FailOnSharedResource is on",
                target.key
            );
            self.run
                .fault(Finding::error(Code::ObjectExists, message).about(&target.object));
        }
        if !self.unless_in_sync(task, target, &prior, |this| {
            this.apply(target, prior.clone(), task.is_hook)
        })? && let Prior::Present(live) = &prior
        {
            self.run
                .record(&target.key, Some(&target.object), Read::Found(live.clone()));
        }
        Ok(())
    }

    pub(super) fn apply(&mut self, target: &Placed, prior: Prior, is_hook: bool) -> Result<()> {
        let manner = self.manner(target, &prior);
        // Argo CD names a hook that has only a generateName. That name is new each time, so no rule can list it.
        let is_nameless = target.key.name.is_empty();
        if is_nameless && !is_hook && manner.method != Method::Replace {
            self.run.refuse_nameless(target);
        }
        // Argo CD never asks the server for strict validation.
        let validation = if manner.method == Method::Apply {
            Validation::RefusesKeys
        } else {
            Validation::Drops
        };
        self.run.validate(target, validation);
        match manner.method {
            Method::Replace => self.replace(target, prior, manner),
            Method::Apply if manner.forces => {
                let message = format!(
                    "Argo CD cannot apply {} with both Force and ServerSideApply",
                    target.key
                );
                let finding = Finding::error(Code::InvalidObject, message)
                    .with_hint("add Replace=true, or remove Force=true");
                self.run.fault(finding.about(&target.object));
                self.put(target, &prior, Method::Apply, is_hook)
            }
            Method::Apply if is_nameless => {
                self.run.request(&["patch"], target, WRITES);
                self.put(target, &prior, Method::Patch, is_hook)
            }
            Method::Apply => self.put(target, &prior, Method::Apply, is_hook),
            Method::Patch => self.apply_on_the_client(target, prior, manner, is_hook),
        }
    }

    fn apply_on_the_client(
        &mut self,
        target: &Placed,
        mut prior: Prior,
        manner: Manner,
        is_hook: bool,
    ) -> Result<()> {
        if kubectl::is_too_large_to_record(&target.object) {
            let message = format!(
                "{} is too large for the annotation in which Argo CD keeps a copy of it",
                target.key
            );
            let finding = Finding::error(Code::InvalidObject, message)
                .with_hint("use the sync option ServerSideApply=true");
            self.run.fault(finding.about(&target.object));
        }
        self.run.request(
            &["get"],
            target,
            "Argo CD reads each object before it applies it",
        );
        let is_rbac = target.key.group == RBAC_GROUP;
        if is_rbac {
            self.read_namespace_of(target);
        }
        // The controller puts the live values in place of the ignored ones, which may leave nothing to change.
        let may_be_idle = matches!(prior, Prior::Present(_))
            && self
                .application
                .sync_options
                .has("RespectIgnoreDifferences=true")
            && self.has_ignored_fields(target);
        let mark = self.run.mark();
        if is_rbac {
            prior = self.reconcile(target, prior)?;
        }
        // Nothing is immutable in what has just been reconciled.
        if manner.forces && !(is_rbac && matches!(prior, Prior::Changed)) {
            let create = Requirement::Allowed(target.by_kind("create"));
            prior = self.run.make_way(
                target,
                prior,
                create,
                "with Force, Argo CD deletes and creates what it cannot patch",
            );
        }
        self.put(target, &prior, Method::Patch, is_hook)?;
        if may_be_idle {
            self.run.doubt_since(mark);
        }
        Ok(())
    }

    /// `kubectl create`, or `kubectl replace`.
    fn replace(&mut self, target: &Placed, mut prior: Prior, manner: Manner) -> Result<()> {
        if let Prior::Present(live) = &prior
            && manner.is_server_side
            && live.annotation(LAST_APPLIED).is_some()
            && !self
                .application
                .sync_options
                .has("ClientSideApplyMigration=false")
        {
            let mark = self.run.mark();
            self.run.request(
                &["get", "patch"],
                target,
                "Argo CD takes over the fields that kubectl apply manages",
            );
            self.run.doubt_since(mark);
        }
        if !matches!(prior, Prior::Absent) && !is_never_recreated(target) {
            let (mark, is_certain) = (self.run.mark(), !matches!(prior, Prior::Unseen));
            if manner.forces {
                let reason = "with Replace and Force, Argo CD deletes an object, waits until it is gone, and creates it";
                self.remove(target, reason);
                self.run.request(&["get"], target, reason);
                prior = Prior::Absent;
            } else if requires_resource_version(&target.object) {
                self.run.request(
                    &["get"],
                    target,
                    "with Replace, Argo CD reads the version that it replaces",
                );
            }
            if !is_certain {
                self.run.doubt_since(mark);
            }
        }
        self.put(target, &prior, Method::Replace, false)
    }

    fn put(&mut self, target: &Placed, prior: &Prior, method: Method, is_hook: bool) -> Result<()> {
        let difference = self.difference(target, prior, method, is_hook)?;
        self.run.put(target, prior, method, WRITES, |_| difference)
    }
}

/// Deleting one of these would take all that is in it along.
fn is_never_recreated(target: &Placed) -> bool {
    is_crd(&target.object) || target.key.kind == "Namespace"
}

/// kubectl goes on if it may not read the object, but the server refuses an update of these kinds without a version.
fn requires_resource_version(object: &Object) -> bool {
    !compare::has_merge_strategy(object)
        || ["admissionregistration.k8s.io", "node.k8s.io", "policy"].contains(&object.group())
        || [
            "CSIDriver",
            "CSINode",
            "CSIStorageCapacity",
            "ClusterTrustBundle",
            "VolumeAttachment",
        ]
        .contains(&object.kind.as_str())
}
