//! How a live object differs from its manifest, as the controller sees it.

use anyhow::Result;
use serde_json::Value;

use super::Operation;
use super::annotations::{TRACKING_ID, tracker};
use super::inventory::is_crd;
use super::order::Task;
use crate::derive::install::compare::{self, LAST_APPLIED};
use crate::derive::install::kubectl::Kubectl;
use crate::derive::install::write::{Difference, Method, Patch, Prior};
use crate::derive::world::Placed;
use crate::model::Object;

/// Whether the controller's diff finds a live object to be as its manifest says.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Drift {
    None,
    Certain,
    Unknown,
}

impl Operation<'_, '_> {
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

    /// `ApplyOutOfSyncOnly` leaves out a resource that does not differ. Returns whether the steps were taken.
    pub(super) fn unless_in_sync(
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

    pub(super) fn has_ignored_fields(&self, target: &Placed) -> bool {
        let matches = |pattern: &str, name: &str| pattern.contains('*') || pattern == name;
        let mut kinds = self.application.kinds_with_ignored_fields.iter();
        kinds.any(|(group, kind)| {
            matches(group, &target.key.group) && matches(kind, &target.key.kind)
        })
    }

    pub(super) fn difference(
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
