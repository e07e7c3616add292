//! The deletion of an Application, with all that it tracks.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use super::Operation;
use super::annotations::{DeletePolicy, Part, Phase, wave, words};
use super::inventory::{Tracked, is_crd};
use super::order::kind_rank;
use crate::derive::install::write::{Difference, Method, Prior};
use crate::derive::world::Placed;
use crate::model::{Key, Object, RBAC_GROUP};

impl Operation<'_, '_> {
    pub(super) fn delete_application(&mut self, objects: &[Arc<Object>]) -> Result<()> {
        let mut tracked = self.all_tracked(objects)?;
        for target in self.run_deletion_hooks(objects, Phase::PreDelete, &tracked)? {
            tracked.push(Tracked {
                wave: wave(&target.object),
                target,
            });
        }
        let (mut doomed, kept): (Vec<_>, Vec<_>) = tracked
            .into_iter()
            .partition(|one| self.goes_with_the_application(&one.target));
        // The objects of a wave are deleted all at once, so the account may lose its own RBAC first.
        doomed.sort_by_key(|one| (Reverse(one.wave), one.target.key.group != RBAC_GROUP));
        for one in &doomed {
            self.remove(&one.target, "Argo CD deletes what the Application tracks");
        }
        let late = self.run_deletion_hooks(objects, Phase::PostDelete, &kept)?;
        let early = kept
            .iter()
            .map(|one| &one.target)
            .filter(|target| Phase::PreDelete.runs_on_deletion(&target.object));
        for hook in early
            .chain(&late)
            .filter(|hook| DeletePolicy::Succeeded.holds_for(&hook.object))
        {
            self.remove(hook, "Argo CD deletes a hook that has succeeded");
        }
        Ok(())
    }

    /// What the status lists, and what a sync of the manifests leaves.
    fn all_tracked(&mut self, objects: &[Arc<Object>]) -> Result<Vec<Tracked>> {
        let application = self.application;
        let mut candidates: BTreeMap<Key, Option<&Arc<Object>>> = self
            .inventory
            .keys()
            .map(|key| (key.clone(), None))
            .collect();
        let mut assumed = Vec::new();
        for object in objects.iter().filter(|object| application.leaves(object)) {
            if let Some(target) = self.run.place(object) {
                if !target.key.name.is_empty() {
                    candidates.insert(target.key.clone(), Some(object));
                }
                assumed.push(Tracked {
                    target,
                    wave: wave(object),
                });
            }
        }
        let mut tracked = Vec::new();
        for (key, manifest) in candidates {
            tracked.extend(self.tracked(&key, manifest)?);
        }
        // With nothing there, the question is about a deletion after a sync that is still to come.
        if !tracked.is_empty() {
            assumed.retain(|one| {
                one.target.key.name.is_empty() && Part::of(&one.target.object) != Part::Resource
            });
        }
        tracked.extend(assumed);
        Ok(tracked)
    }

    fn goes_with_the_application(&self, target: &Placed) -> bool {
        let (application, live) = (self.application, &target.object);
        let is_itself = application
            .declaration
            .as_ref()
            .is_some_and(|own| own.key == target.key);
        !is_crd(live)
            && !is_itself
            && !application.sync_options.forbids("Delete", live)
            && !words(live, "helm.sh/resource-policy").any(|policy| policy == "keep")
    }

    /// These get a plain POST, with no dry run and no finalizer. Returns those that were not `there` already.
    fn run_deletion_hooks(
        &mut self,
        objects: &[Arc<Object>],
        phase: Phase,
        there: &[Tracked],
    ) -> Result<Vec<Placed>> {
        let mut hooks: Vec<_> = objects
            .iter()
            .filter(|object| phase.runs_on_deletion(object))
            .cloned()
            .collect();
        // Argo CD keeps to no order, and tries again what was refused.
        hooks.sort_by_key(|hook| kind_rank(hook));
        let mut created = self.run.place_all(&hooks);
        created.retain(|hook| {
            hook.key.name.is_empty() || there.iter().all(|one| one.target.key != hook.key)
        });
        for hook in &created {
            let reason = "Argo CD creates the hooks of a deletion";
            self.run
                .put(hook, &Prior::Absent, Method::Patch, reason, |_| {
                    Difference::ASSUMED
                })?;
        }
        for hook in &created {
            self.start_pods(hook, Some(phase), true);
        }
        Ok(created)
    }
}
