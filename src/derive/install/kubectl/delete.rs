//! `kubectl delete`, of files, of names and of what a list finds.

use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use super::listing::{Listed, Selection};
use crate::derive::install::knowledge::Cluster;
use crate::derive::install::run::Run;
use crate::derive::server::Demand;
use crate::derive::world::Placed;
use crate::model::Requirement::{self, Allowed, Either, ForSomeName};
use crate::model::{Api, Code, Finding, Object, Read, Reader, Scope, Text, Who};

pub(super) const DELETES: &str = "kubectl deletes each object";
const WAITS: &str = "kubectl delete waits for an object that has a finalizer";

pub struct Delete {
    pub named: Vec<(Arc<Api>, Text)>,
    /// The types that are given without a name.
    pub listed: Vec<Arc<Api>>,
    pub selection: Selection,
    pub in_all_namespaces: bool,
    pub ignores_not_found: bool,
    /// None with `--wait=false`.
    pub waiting: Option<Waiting>,
}

/// What decides whether an object outlasts its deletion.
#[derive(Clone, Copy, Default)]
pub struct Waiting {
    /// The server does so for a foreground or an orphaning deletion.
    pub adds_finalizer: bool,
    pub skips_grace_period: bool,
}

impl Delete {
    pub(super) fn play(&self, run: &mut Run<'_>, manifests: Vec<Placed>) -> Result<()> {
        let mut deleted = Vec::new();
        for target in manifests {
            let manifest = Read::Found(target.object.clone());
            deleted.extend(self.by_name(run, target, manifest));
        }
        for (api, name) in &self.named {
            let target = stand_in(api, &run.world.namespace, name)?;
            deleted.extend(self.by_name(run, target, Read::Forbidden));
        }
        let scope = if self.in_all_namespaces {
            Scope::Cluster
        } else {
            Scope::of(&run.world.namespace)
        };
        for api in &self.listed {
            match self
                .selection
                .list(run, api, &scope, "kubectl delete lists what it selects")?
            {
                Listed::Found(found) => {
                    for target in found {
                        run.request(&["delete"], &target, DELETES);
                        run.forget(&target, true);
                        deleted.push(target);
                    }
                }
                Listed::Unread(delete) => {
                    let each = ForSomeName(Box::new(Allowed(delete)));
                    run.need(
                        Demand::new(Either(vec![each, Requirement::NOTHING]), DELETES),
                        None,
                    );
                }
            }
        }
        if let Some(waiting) = self.waiting {
            waiting.wait(run, &deleted, false);
        }
        Ok(())
    }

    /// Returns what was deleted. `unread` stands for an object that cannot be read.
    fn by_name(
        &self,
        run: &mut Run<'_>,
        target: Placed,
        unread: Read<Arc<Object>>,
    ) -> Option<Placed> {
        if target.key.name.is_empty() {
            run.refuse_nameless(&target);
            return None;
        }
        // The server authorizes a request before it looks for the object.
        run.request(&["delete"], &target, DELETES);
        let is_live = run.knowledge.cluster == Cluster::Live && !run.knowledge.is_after_install();
        let live = if is_live {
            run.world.find_as(&target.key, Reader::Anyone)
        } else {
            Read::Forbidden
        };
        match live {
            Read::Found(object) => {
                let target = Placed { object, ..target };
                run.forget(&target, true);
                Some(target)
            }
            Read::Absent => {
                if !self.ignores_not_found {
                    let message = format!(
                        "{} does not exist by then, and kubectl delete fails on it",
                        target.key
                    );
                    let finding = Finding::error(Code::ObjectMissing, message);
                    run.fault(
                        finding
                            .with_hint("add --ignore-not-found")
                            .about(&target.object),
                    );
                }
                None
            }
            // A failed read is a finding of its own.
            Read::Forbidden | Read::Failed(_) | Read::Pending => {
                if is_live && !self.ignores_not_found {
                    run.plan
                        .skipped
                        .insert("the objects to delete exist".into());
                }
                run.record(&target.key, None, unread);
                Some(target)
            }
        }
    }
}

/// An object of which only the name is known.
pub fn stand_in(api: &Arc<Api>, namespace: &str, name: &str) -> Result<Placed> {
    let body =
        json!({"apiVersion": api.api_version(), "kind": api.kind, "metadata": {"name": name}});
    Ok(Placed::new(&Arc::new(Object::new(&body)?), api, namespace))
}

impl Waiting {
    /// kubectl gives up waiting at the first object that it may not read, so being allowed `get` brings these needs.
    pub(super) fn wait(self, run: &mut Run<'_>, deleted: &[Placed], will_be_granted_get: bool) {
        let Some(last) = deleted.iter().rposition(|target| self.lingers(target)) else {
            return;
        };
        let (mut has_given_up, mut may_have_given_up) = (false, false);
        for target in &deleted[..=last] {
            // It goes on after a refusal, so that all the reviews travel together.
            if !will_be_granted_get {
                match run.world.facts.review(&Who::Own, &target.by_name("get")) {
                    Read::Found(review) => has_given_up |= !review.allowed,
                    Read::Pending => has_given_up = true,
                    Read::Absent | Read::Forbidden | Read::Failed(_) => may_have_given_up = true,
                }
            }
            if has_given_up || !self.lingers(target) {
                continue;
            }
            let mut list = Allowed(target.by_name("list"));
            if may_have_given_up {
                list = Either(vec![list, Requirement::NOTHING]);
            }
            run.need(Demand::new(list, WAITS), Some(&target.object));
        }
    }

    fn lingers(self, target: &Placed) -> bool {
        let by_its_kind = match target.key.kind.as_str() {
            "CustomResourceDefinition"
            | "Namespace"
            | "PersistentVolume"
            | "PersistentVolumeClaim" => true,
            "Pod" => !self.skips_grace_period,
            _ => false,
        };
        by_its_kind || self.adds_finalizer || !target.object.metadata.finalizers.is_empty()
    }
}
