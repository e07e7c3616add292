//! Where an object goes, and what Argo CD finds there.

use std::sync::Arc;

use super::Operation;
use crate::derive::install::installer::Action;
use crate::derive::install::write::Prior;
use crate::derive::world::Placed;
use crate::model::{Code, Finding, Key, Object};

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
}
