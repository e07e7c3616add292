//! What an Application tracks, by its `status.resources`, and which of that a sync prunes.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::annotations::{Part, tracker, wave};
use super::order::Pruned;
use super::{Application, Operation, Pruning};
use crate::derive::install::installer::Action;
use crate::derive::install::kubectl::stand_in;
use crate::derive::install::run::Run;
use crate::derive::server::Demand;
use crate::derive::world::Placed;
use crate::model::{Finding, Key, Object, Read, Requirement, Scope, Text, lenient, some_of};

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Entry {
    group: Text,
    kind: Text,
    namespace: Text,
    name: Text,
    status: Text,
    hook: bool,
    requires_pruning: bool,
    sync_wave: i64,
}

#[derive(Default)]
pub struct Inventory(BTreeMap<Key, Entry>);

/// A live object of the Application.
pub struct Tracked {
    /// Its object is the live one, or else the best stand-in.
    pub target: Placed,
    pub wave: i64,
}

impl Inventory {
    pub fn read(run: &mut Run<'_>, application: &Application) -> Result<Self> {
        // The earlier sync of this check has left exactly the manifests.
        if run.knowledge.is_after_install() {
            return Ok(Self::default());
        }
        let what = if run.action == Action::Uninstall {
            "what Argo CD tracks besides the manifests"
        } else {
            "what a sync prunes"
        };
        let Some(declaration) = &application.declaration else {
            run.plan.notes.insert(format!(
                "{what} is known only from the Application's status; give it with --from"
            ));
            return Ok(Self::default());
        };
        let key = &declaration.key;
        let is_decisive =
            run.action == Action::Uninstall || application.pruning == Pruning::Automated;
        match declaration.status(run.knowledge, &run.world) {
            Read::Found(status) => {
                let entries: Option<Vec<Entry>> = lenient::typed(&status["resources"])
                    .with_context(|| format!("{key}: status.resources"))?;
                let keyed = |entry: Entry| {
                    (
                        Key::new(
                            &entry.group,
                            &entry.kind,
                            &Scope::from_field(&entry.namespace),
                            &entry.name,
                        ),
                        entry,
                    )
                };
                return Ok(Self(entries.into_iter().flatten().map(keyed).collect()));
            }
            Read::Forbidden if is_decisive => run.status_is_unread(declaration, what),
            Read::Forbidden => {
                _ = run.plan.notes.insert(format!(
                    "the status of {key} was not read, so {what} on request was not checked"
                ))
            }
            Read::Absent => {
                let namespace = key.scope.as_field();
                run.plan.notes.insert(format!(
                    "this cluster has no {key} in namespace {namespace}, so it is taken to track nothing but the manifests"
                ));
            }
            // A failed read is a finding of its own.
            Read::Failed(_) | Read::Pending => {}
        }
        Ok(Self::default())
    }

    pub fn has(&self, key: &Key) -> bool {
        self.0.contains_key(key)
    }

    pub fn is_synced(&self, key: &Key) -> bool {
        self.0
            .get(key)
            .is_some_and(|entry| entry.status == "Synced")
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.0.keys()
    }
}

impl Operation<'_, '_> {
    /// The other Application that has marked a live object as its own.
    pub(super) fn rival<'o>(&self, live: &'o Object) -> Option<&'o str> {
        let own = &self.application.declaration.as_ref()?.key.name;
        tracker(live).filter(|name| name != own)
    }

    /// None if the object is gone, or has become another Application's. One that may not be read is taken to be there.
    pub(super) fn tracked(
        &mut self,
        key: &Key,
        manifest: Option<&Arc<Object>>,
    ) -> Result<Option<Tracked>> {
        let world = &self.run.world;
        let Some(api) = world
            .catalog
            .kind_at_any_version(&key.group, &key.kind)
            .cloned()
        else {
            if world.catalog.is_down(&key.group) {
                self.run.fault(Finding::api_down(&key.group));
            }
            return Ok(None);
        };
        let place = |object: &Arc<Object>| Tracked {
            target: Placed::new(object, &api, key.scope.as_field()),
            wave: wave(object),
        };
        Ok(match (self.run.knowledge.find(world, key), manifest) {
            (Read::Absent, _) => None,
            (Read::Found(live), _) if self.rival(&live).is_some() => None,
            (Read::Found(live), _) => Some(place(&live)),
            (Read::Forbidden | Read::Failed(_) | Read::Pending, Some(manifest)) => {
                Some(place(manifest))
            }
            (Read::Forbidden | Read::Failed(_) | Read::Pending, None) => Some(Tracked {
                target: stand_in(&api, key.scope.as_field(), &key.name)?,
                wave: self.inventory.0.get(key).map_or(0, |entry| entry.sync_wave),
            }),
        })
    }

    /// What has left git and may be pruned. A hook never is.
    pub(super) fn extraneous(&mut self, objects: &[Arc<Object>]) -> Result<Vec<Pruned>> {
        let mut kept: HashSet<Key> = objects
            .iter()
            .map(|object| self.run.world.key_of(object))
            .collect();
        if self.application.namespace_metadata.is_some() {
            kept.insert(Key::namespace(&self.run.world.namespace));
        }
        let mut entries = self.inventory.0.clone();
        entries.retain(|key, entry| !entry.hook && !kept.contains(key));
        let options = &self.application.sync_options;
        let mut pruned = Vec::new();
        for (key, entry) in entries {
            let Some(Tracked { target, wave }) = self.tracked(&key, None)? else {
                continue;
            };
            let live = &target.object;
            // Argo CD marks no CRD as its own, so it loses sight of one that leaves git.
            let is_out_of_sight =
                is_crd(live) && tracker(live).is_none() && !entry.requires_pruning;
            if !is_out_of_sight
                && Part::of(live) == Part::Resource
                && !options.forbids("Prune", live)
            {
                let is_last = options.has_for("PruneLast=true", live);
                pruned.push(Pruned {
                    target,
                    wave,
                    is_last,
                });
            }
        }
        if self.application.pruning == Pruning::Off && !pruned.is_empty() {
            let labels = some_of(pruned.drain(..).map(|one| one.target.object.label()), 3);
            self.run.plan.notes.insert(format!(
                "automated syncs do not prune, so they leave what has left git: {labels}"
            ));
        }
        Ok(pruned)
    }

    pub(super) fn prune(&mut self, target: &Placed) {
        if self.application.pruning == Pruning::Automated {
            self.remove(target, "Argo CD prunes what has left git");
        } else {
            let reason = format!(
                "a sync that is asked to prune deletes {}, which has left git",
                target.key
            );
            self.run.want(Demand::new(
                Requirement::Allowed(target.by_name("delete")),
                reason,
            ));
        }
    }

    pub(super) fn remove(&mut self, target: &Placed, reason: &str) {
        let run = &mut *self.run;
        run.request(&["delete"], target, reason);
        let was = run.knowledge.original(&run.world, run.action, target);
        run.journal_delete(target);
        run.record(&target.key, None, was);
    }
}

pub fn is_crd(object: &Object) -> bool {
    object.is("apiextensions.k8s.io", "CustomResourceDefinition")
}
