//! What Helm's two waiters ask for.

use std::collections::BTreeSet;

use super::installer::Wait;
use super::run::Run;
use crate::derive::server::Demand;
use crate::derive::world::Placed;
use crate::model::Scope;
use crate::model::{Access, Requirement};

impl Run<'_> {
    /// The waiter that `--wait` picks.
    pub fn waiter(&self) -> Option<Wait> {
        self.options.wait.map(|chosen| {
            if self.habits.has_watcher {
                chosen
            } else {
                Wait::Legacy
            }
        })
    }

    /// The waiter for the release's own objects: rolling back on failure turns waiting on.
    pub fn release_waiter(&self) -> Option<Wait> {
        self.waiter()
            .or(self.options.rollback_on_failure.then(|| self.hook_waiter()))
    }

    /// Hooks are waited for with or without `--wait`.
    pub fn hook_waiter(&self) -> Wait {
        self.waiter().unwrap_or(if self.habits.has_watcher {
            Wait::Watcher
        } else {
            Wait::Legacy
        })
    }

    /// The watcher names no object. It lists only if the server cannot stream lists, which a client cannot see.
    pub fn watch(&mut self, targets: &[Placed], reason: &str) {
        let namespaces: BTreeSet<&Scope> = targets.iter().map(|target| &target.key.scope).collect();
        let is_cluster_wide = !self.options.watches_each_namespace() && namespaces.len() > 1;
        for target in targets {
            let requests = ["list", "watch"].map(|verb| target.by_kind(verb));
            let requests = requests.map(|request| {
                if is_cluster_wide {
                    request.moved_to(&Scope::Cluster)
                } else {
                    request
                }
            });
            self.need(
                Demand::new(Requirement::all_allowed(requests), reason),
                Some(&target.object),
            );
        }
    }

    pub fn await_ready(&mut self, targets: &[Placed], waiter: Option<Wait>) {
        let Some(waiter) = waiter else { return };
        let is_paused = |target: &Placed| {
            target.object.is("apps", "Deployment") && target.object.body()["spec"]["paused"] == true
        };
        let targets: Vec<Placed> = targets
            .iter()
            .filter(|target| !is_paused(target))
            .cloned()
            .collect();
        if waiter == Wait::Watcher {
            self.watch(&targets, "--wait makes Helm 4 list and watch every kind");
        }
        for target in &targets {
            let (group, resource) =
                match (target.key.group.as_str(), target.key.kind.as_str(), waiter) {
                    ("apps", "Deployment", _) => ("apps", "replicasets"),
                    ("apps", "ReplicaSet", _)
                    | ("apps", "StatefulSet", Wait::Watcher)
                    | ("", "ReplicationController", Wait::Legacy) => ("", "pods"),
                    _ => continue,
                };
            let list = Requirement::Allowed(
                Access::new("list", group, resource).within(&target.key.scope),
            );
            self.need(
                Demand::new(list, "--wait makes Helm list what each workload creates"),
                Some(&target.object),
            );
        }
    }

    pub fn await_gone(&mut self, targets: &[Placed], waiter: Option<Wait>) {
        const REASON: &str = "Helm waits until what it deleted is gone";
        match waiter {
            Some(Wait::Watcher) => self.watch(targets, REASON),
            Some(Wait::Legacy) => targets
                .iter()
                .for_each(|target| self.request(&["get"], target, REASON)),
            None => {}
        }
    }
}
