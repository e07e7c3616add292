//! What Helm's two waiters ask for.

use std::collections::BTreeSet;

use super::{Command, Major};
use crate::derive::install::options::Wait;
use crate::derive::server::Demand;
use crate::derive::world::Placed;
use crate::model::{Access, Awaited, Requirement, Scope};

const POLLS: &str = "Flux reads each object that it waits for";

impl Command<'_, '_> {
    /// The waiter that `--wait` picks.
    pub fn waiter(&self) -> Option<Wait> {
        match self.major {
            Major::V3 => self.options.wait.map(|_| Wait::Legacy),
            Major::V4 => self.options.wait,
        }
    }

    /// The waiter for the release's own objects: rolling back on failure turns waiting on.
    pub fn release_waiter(&self) -> Option<Wait> {
        if self.options.rollback_on_failure {
            Some(self.hook_waiter())
        } else {
            self.waiter()
        }
    }

    /// Hooks are waited for with or without `--wait`.
    pub fn hook_waiter(&self) -> Wait {
        match self.major {
            Major::V3 => Wait::Legacy,
            Major::V4 => self.options.wait.unwrap_or(Wait::Watcher),
        }
    }

    /// Starts the release's workloads, and waits for its objects if the flags say so.
    pub fn await_release(&mut self, targets: &[Placed]) {
        let waiter = self.release_waiter();
        if let Some(waiter) = waiter {
            self.await_ready(targets, waiter);
        }
        for target in targets {
            let awaited = if waiter.is_some() {
                self.awaited(target)
            } else {
                Awaited::Nothing
            };
            self.run.launch(&target.key, &target.object, None, awaited);
        }
    }

    fn awaited(&self, target: &Placed) -> Awaited {
        match (target.key.group.as_str(), target.key.kind.as_str()) {
            ("apps", "Deployment") if is_paused(target) => Awaited::Nothing,
            ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
            | ("", "Pod" | "ReplicationController") => Awaited::Ready,
            ("batch", "Job") if self.options.wait_for_jobs => Awaited::Completed,
            _ => Awaited::Nothing,
        }
    }

    /// The watcher names no object. It lists only if the server cannot stream lists, which a client cannot see.
    pub fn watch(&mut self, targets: &[Placed], reason: &str) {
        if self.caller.poller.is_some() {
            for target in targets {
                self.run.request(&["get"], target, POLLS);
            }
            return;
        }
        let scopes: BTreeSet<&Scope> = targets.iter().map(|target| &target.key.scope).collect();
        // Before 4.0.5 it looks at the whole cluster as soon as the objects span more than one namespace.
        let is_cluster_wide = scopes.len() > 1
            && self
                .options
                .helm_version
                .is_some_and(|version| version < [4, 0, 5]);
        for target in targets {
            let scope = if is_cluster_wide {
                &Scope::Cluster
            } else {
                &target.key.scope
            };
            let requests = ["list", "watch"].map(|verb| target.by_kind(verb).moved_to(scope));
            self.run.need(
                Demand::new(Requirement::all_allowed(requests), reason),
                Some(&target.object),
            );
        }
    }

    pub fn await_ready(&mut self, targets: &[Placed], waiter: Wait) {
        let targets: Vec<Placed> = targets
            .iter()
            .filter(|target| !is_paused(target))
            .cloned()
            .collect();
        if let (Wait::Watcher, Some(poller)) = (waiter, &self.caller.poller) {
            for target in &targets {
                if poller.reads_only_the_object(&target.key) {
                    self.run.request(&["get"], target, POLLS);
                } else {
                    self.run.poll(target, POLLS);
                }
            }
            return;
        }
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
            self.run.need(
                Demand::new(list, "--wait makes Helm list what each workload creates"),
                Some(&target.object),
            );
        }
    }

    pub fn await_gone(&mut self, targets: &[Placed], waiter: Wait) {
        const REASON: &str = "Helm waits until what it deleted is gone";
        match waiter {
            Wait::Watcher => self.watch(targets, REASON),
            Wait::Legacy => {
                for target in targets {
                    self.run.request(&["get"], target, REASON);
                }
            }
        }
    }
}

fn is_paused(target: &Placed) -> bool {
    target.object.is("apps", "Deployment") && target.object.body()["spec"]["paused"] == true
}
