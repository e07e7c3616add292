//! How Argo CD writes one object, through kubectl's own code.

use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::annotations::{TRACKING_ID, tracker};
use super::inventory::is_crd;
use super::order::Task;
use super::{Operation, SyncOptions};
use crate::derive::install::compare::{self, LAST_APPLIED};
use crate::derive::install::fields::Validation;
use crate::derive::install::installer::Action;
use crate::derive::install::kubectl::{self, Kubectl};
use crate::derive::install::write::{Difference, Method, Patch, Prior};
use crate::derive::world::Placed;
use crate::model::{Code, Finding, Key, Object, RBAC_GROUP, Read, Requirement};

pub const WRITES: &str = "Argo CD writes each object";

/// How an object is written. Its annotations on the live object count for `Replace` and `Force`.
#[derive(Clone, Copy)]
struct Manner {
    method: Method,
    forces: bool,
    is_server_side: bool,
}

/// Whether the controller's diff finds a live object to be as its manifest says.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Drift {
    None,
    Certain,
    Unknown,
}

impl Operation<'_, '_> {
    /// Only for a kind that is served at this step.
    pub(super) fn served(&self, object: &Arc<Object>) -> Option<Placed> {
        let world = &self.run.world;
        let api = world.catalog.kind(&object.api_version, &object.kind)?;
        Some(Placed::new(object, api, &world.namespace))
    }

    /// Resolves the object's kind, and reports what Argo CD itself has against the object.
    pub(super) fn place(&mut self, object: &Arc<Object>) -> Option<Placed> {
        let application = self.application;
        let is_coming = self
            .run
            .world
            .coming_apis
            .kind(&object.api_version, &object.kind)
            .is_some();
        if self.served(object).is_none()
            && !is_coming
            && application
                .sync_options
                .has_for("SkipDryRunOnMissingResource=true", object)
        {
            let message = format!(
                "the cluster does not serve {} {} yet, so the requests for it are not known",
                object.api_version, object.kind
            );
            let hint =
                "if something installs its CRD during the sync, give that CRD with --pending";
            self.run.fault(
                Finding::unknown(Code::ApiNotServed, message)
                    .with_hint(hint)
                    .about(object),
            );
            return None;
        }
        let target = self.run.place(object)?;
        let Some(destination) = &application.destination else {
            return Some(target);
        };
        if target.api.namespaced && object.namespace_or(&destination.namespace).is_empty() {
            let message = format!(
                "neither {} nor the Application's destination has a namespace",
                target.key
            );
            self.run
                .fault(Finding::error(Code::InvalidObject, message).about(object));
        } else if let Some(project) = &application.project
            && let Some(objection) = project.objection(&target.key, destination)
        {
            self.run.fault(objection.about(object));
        }
        Some(target)
    }

    /// Whether a sync before this check may have left the object.
    pub(super) fn may_have_made(&self, key: &Key) -> bool {
        let run = &self.run;
        !run.knowledge.is_after_install()
            && (run.action != Action::Install || self.inventory.has(key))
    }

    pub(super) fn prior(&self, target: &Placed) -> Prior {
        let run = &self.run;
        let is_a_namespace_that_exists = || {
            target.object.is("", "Namespace")
                && run
                    .knowledge
                    .is_sure_of_namespace(&run.world, &target.key.name)
        };
        match run.prior(target, self.may_have_made(&target.key)) {
            // A stock cluster has every namespace but those among the manifests.
            Prior::Absent | Prior::Unseen
                if (!run.world.facts.offline || run.world.coming(&target.key).is_none())
                    && is_a_namespace_that_exists() =>
            {
                Prior::Changed
            }
            prior => prior,
        }
    }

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

    /// `ServerSideDiff` has the server try each live object, before any sync.
    pub(super) fn diff_on_the_server(&mut self, task: &Task) -> Result<()> {
        let Some(target) = self.served(&task.object) else {
            return Ok(());
        };
        let (prior, is_certain) = match self.prior(&target) {
            Prior::Absent => return Ok(()),
            Prior::Unseen => (Prior::Changed, false),
            prior => (prior, true),
        };
        let difference = self.difference(&target, &prior, Method::Apply, false)?;
        let mark = self.run.mark();
        let reason = "with ServerSideDiff, Argo CD applies each live object as a dry run";
        self.run
            .dry_run(&target, &prior, Method::Apply, reason, |_| difference)?;
        if !is_certain {
            self.run.doubt_since(mark);
        }
        Ok(())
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

    /// `ApplyOutOfSyncOnly` leaves out a resource that does not differ. Returns whether the steps were taken.
    fn unless_in_sync(
        &mut self,
        task: &Task,
        target: &Placed,
        prior: &Prior,
        steps: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<bool> {
        let drift = match prior {
            Prior::Present(live)
                if !task.is_hook
                    && self.application.sync_options.has("ApplyOutOfSyncOnly=true") =>
            {
                self.drift(target, live)?
            }
            Prior::Absent | Prior::Present(_) | Prior::Changed | Prior::Unseen => Drift::Certain,
        };
        if drift == Drift::None {
            return Ok(false);
        }
        let mark = self.run.mark();
        steps(self)?;
        if drift == Drift::Unknown {
            self.run.doubt_since(mark);
        }
        Ok(true)
    }

    fn drift(&self, target: &Placed, live: &Object) -> Result<Drift> {
        let wanted = self.marked(target, live)?;
        let is_within = compare::is_within(&compare::normal(wanted.body()), &live.body());
        Ok(
            if Kubectl::ClientSide.compare(&wanted, live).patch == Patch::Empty {
                Drift::None
            } else if self.has_ignored_fields(target)
                || (is_within && live.annotation(LAST_APPLIED).is_none())
            {
                // Without kubectl's record, nothing here shows whether the manifest has lost a field.
                Drift::Unknown
            } else {
                Drift::Certain
            },
        )
    }

    fn has_ignored_fields(&self, target: &Placed) -> bool {
        let matches = |pattern: &str, name: &str| pattern.contains('*') || pattern == name;
        let mut kinds = self.application.kinds_with_ignored_fields.iter();
        kinds.any(|(group, kind)| {
            matches(group, &target.key.group) && matches(kind, &target.key.kind)
        })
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

    fn difference(
        &self,
        target: &Placed,
        prior: &Prior,
        method: Method,
        is_hook: bool,
    ) -> Result<Difference> {
        let Prior::Present(live) = prior else {
            return Ok(Difference::ASSUMED);
        };
        let wanted = self.marked(target, live)?;
        Ok(match method {
            // A hook gets its finalizer back.
            Method::Patch if is_hook => Difference::ASSUMED,
            Method::Patch => Kubectl::ClientSide.compare(&wanted, live),
            Method::Apply | Method::Replace => {
                let drops_the_record =
                    method == Method::Replace && live.annotation(LAST_APPLIED).is_some();
                Difference {
                    patch: Patch::Sent,
                    alters_rbac: drops_the_record || compare::alters_rbac(&wanted, live, live),
                }
            }
        })
    }

    /// The manifest as Argo CD applies it, with the marks by which it tracks an object.
    pub(super) fn marked(&self, target: &Placed, live: &Object) -> Result<Object> {
        let mut body = target.object.body();
        let is_ours = tracker(live).is_some() && self.rival(live).is_none();
        // An Argo CD that tracks by a label leaves no annotation, but its status shows that the marks are there.
        if !is_ours && !self.inventory.is_synced(&target.key) && !is_crd(live) {
            body["metadata"]["annotations"][TRACKING_ID] = "".into();
            return Object::new(&body);
        }
        let recorded: Option<Value> = live
            .annotation(LAST_APPLIED)
            .and_then(|text| serde_json::from_str(text).ok());
        let marks = recorded.unwrap_or_else(|| live.body());
        for (field, name) in [
            ("annotations", TRACKING_ID),
            ("annotations", "argocd.argoproj.io/installation-id"),
            ("labels", "argocd.argoproj.io/instance"),
            ("labels", "app.kubernetes.io/instance"),
        ] {
            let mark = &marks["metadata"][field][name];
            if mark.is_string() && body["metadata"][field][name].is_null() {
                body["metadata"][field][name] = mark.clone();
            }
        }
        Object::new(&body)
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
