//! Pruning and deletion, which go by the inventory in the Kustomization's status.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Kustomization, marks, order};
use crate::derive::install::Action;
use crate::derive::install::knowledge::Cluster;
use crate::derive::install::run::Run;
use crate::derive::world::Placed;
use crate::model::{Key, Object, Read, Reader, lenient};

#[derive(Deserialize)]
struct Entry {
    /// `NAMESPACE_NAME_GROUP_KIND`
    id: String,
    /// The version within the group.
    v: String,
}

impl Kustomization {
    pub(super) fn prune(&self, run: &mut Run<'_>) -> Result<()> {
        let Some(mut stale) = self.inventory(run, "what it prunes")? else {
            return Ok(());
        };
        let wanted: HashSet<Key> = run
            .install
            .objects
            .iter()
            .map(|object| run.world.key_of(object))
            .collect();
        stale.retain(|entry| !wanted.contains(&run.world.key_of(entry)));
        self.delete(run, &stale, "Flux prunes what is no longer in the source");
        Ok(())
    }

    pub(super) fn finalize(&self, run: &mut Run<'_>) -> Result<()> {
        if !self.deletes {
            run.plan.other_checks += 1;
            let note = "by its deletionPolicy and prune, deleting the Kustomization deletes none of its objects";
            run.plan.notes.insert(note.into());
            return Ok(());
        }
        let recorded = self.inventory(run, "what else it deletes")?;
        let objects = recorded.unwrap_or_else(|| run.install.objects.clone());
        self.delete(
            run,
            &objects,
            "Flux deletes the objects of a deleted Kustomization",
        );
        Ok(())
    }

    /// A stand-in for each object of the last reconciliation. None if there was none, or if `what` cannot be known.
    fn inventory(&self, run: &mut Run<'_>, what: &str) -> Result<Option<Vec<Arc<Object>>>> {
        if run.knowledge.is_after_install() {
            return Ok(None);
        }
        let Some(declaration) = &self.declaration else {
            if run.action != Action::Install {
                run.plan.notes.insert(format!(
                    "without --from, Flux's inventory is not known, so {what} was not checked"
                ));
            }
            return Ok(None);
        };
        match declaration.status(run.knowledge, &run.world) {
            Read::Found(status) if status["inventory"].is_null() => Ok(None),
            Read::Found(status) => stand_ins(&status["inventory"]["entries"])
                .map(Some)
                .with_context(|| format!("{}: status.inventory.entries", declaration.key)),
            Read::Forbidden => {
                run.status_is_unread(declaration, what);
                Ok(None)
            }
            // A failed read is a finding of its own.
            Read::Absent | Read::Failed(_) | Read::Pending => Ok(None),
        }
    }

    fn delete(&self, run: &mut Run<'_>, objects: &[Arc<Object>], reason: &str) {
        let mut targets = run.place_all(objects);
        targets.sort_by_cached_key(|target| Reverse(order::position(&target.key)));
        for target in targets {
            run.request(&["get"], &target, reason);
            let live =
                if run.knowledge.cluster == Cluster::Live && !run.knowledge.is_after_install() {
                    run.world.find_as(&target.key, Reader::Anyone)
                } else {
                    Read::Forbidden
                };
            match live {
                Read::Absent => {}
                Read::Found(live) if marks::is_kept(&live) || !self.owns(&live) => {}
                Read::Found(object) => {
                    run.request(&["delete"], &target, reason);
                    run.forget(&Placed { object, ..target }, true);
                }
                // What cannot be read is taken to be as it was applied.
                Read::Forbidden | Read::Failed(_) | Read::Pending => {
                    let manifest = run.world.coming(&target.key).cloned();
                    if manifest.as_deref().is_some_and(marks::is_kept) {
                        continue;
                    }
                    run.request(&["delete"], &target, reason);
                    match manifest {
                        Some(object) => run.forget(&Placed { object, ..target }, true),
                        None => run.record(&target.key, None, Read::Forbidden),
                    }
                }
            }
        }
    }

    /// Without a Kustomization, the manifests are taken to say what it owns.
    fn owns(&self, live: &Object) -> bool {
        let declaration = self.declaration.as_ref();
        declaration.is_none_or(|declaration| marks::is_owned_by(live, &declaration.key))
    }
}

fn stand_ins(entries: &Value) -> Result<Vec<Arc<Object>>> {
    let entries: Option<Vec<Entry>> = lenient::typed(entries)?;
    let stand_in = |entry: Entry| {
        let body = entry
            .body()
            .with_context(|| format!("{} is no NAMESPACE_NAME_GROUP_KIND", entry.id))?;
        Object::new(&body).map(Arc::new)
    };
    entries.into_iter().flatten().map(stand_in).collect()
}

impl Entry {
    fn body(&self) -> Option<Value> {
        let (namespace, rest) = self.id.split_once('_')?;
        let (rest, kind) = rest.rsplit_once('_')?;
        let (name, group) = rest.rsplit_once('_')?;
        let api_version = format!("{group}/{}", self.v);
        Some(json!({
            "apiVersion": api_version.trim_start_matches('/'),
            "kind": kind,
            // The name of a role or a binding may have a colon, which is written as two underscores.
            "metadata": {"name": name.replace("__", ":"), "namespace": namespace},
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_names_one_object() {
        let entries = json!([
            {"id": "shop_web__ConfigMap", "v": "v1"},
            {"id": "_system__web_rbac.authorization.k8s.io_ClusterRole", "v": "v1"},
        ]);
        let objects = stand_ins(&entries).unwrap();
        assert_eq!(
            (objects[0].api_version.as_str(), objects[0].label().as_str()),
            ("v1", "ConfigMap/web")
        );
        assert_eq!(objects[0].metadata.namespace, "shop");
        assert_eq!(objects[1].label(), "ClusterRole/system:web");
        assert!(stand_ins(&json!([{"id": "web_ConfigMap", "v": "v1"}])).is_err());
    }
}
