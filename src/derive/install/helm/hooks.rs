//! Helm's hooks. They get no ownership check, and each is resolved only when its turn comes.

use std::collections::HashMap;
use std::slice;
use std::sync::Arc;

use anyhow::Result;

use super::document::{Document, Stage, are_in_one_list};
use super::objects::Previous;
use super::order::hook_rank;
use super::{Command, Major};
use crate::derive::install::duplicates::{self, Survivor};
use crate::derive::install::options::Wait;
use crate::derive::install::write::Prior;
use crate::derive::world::{Placed, World};
use crate::model::{Awaited, Code, Finding, Key, Object};

impl Command<'_, '_> {
    pub fn run_hooks(&mut self, objects: &[Arc<Object>], event: &str) -> Result<()> {
        if self.options.no_hooks {
            return Ok(());
        }
        let mut hooks = Stage::Hook.pick(objects);
        hooks.retain(|hook| Document::of(hook).runs_at(event));
        hooks.sort_by_cached_key(|hook| hook_rank(hook));
        for finding in spoilt_by_hooks(&self.run.world, objects, event) {
            self.run.fault(finding);
        }
        let mut done = Vec::new();
        // The items of a list are one hook: all are deleted, then all are created, and only then does Helm wait.
        for hook in hooks.chunk_by(|first, second| are_in_one_list(first, second)) {
            let targets = self.run.place_all(hook);
            for target in targets
                .iter()
                .filter(|target| is_deleted_on(target, "before-hook-creation"))
            {
                self.delete_hook(
                    target,
                    "Helm deletes a hook before it creates it, on a first install too",
                );
            }
            for target in &targets {
                self.create_hook(target)?;
            }
            for target in &targets {
                self.await_hook(target, event);
            }
            done.extend(targets);
        }
        // A Job has done its work when its namesake replaces it, and another weight shows that the order is meant.
        let weight = |target: &Placed| Document::of(&target.object).weight();
        for batch in done.chunk_by(|first, second| weight(first) == weight(second)) {
            self.refuse_losses(
                batch.iter().filter(|target| !runs_to_its_end(target)),
                Survivor::Last,
            );
        }
        for target in done
            .iter()
            .rev()
            .filter(|target| is_deleted_on(target, "hook-succeeded"))
        {
            self.delete_hook(target, "Helm deletes a hook that has succeeded");
        }
        Ok(())
    }

    fn create_hook(&mut self, target: &Placed) -> Result<()> {
        self.validate(target, true);
        let mut prior = self.run.prior(target, false);
        if !self.is_server_side {
            if matches!(prior, Prior::Present(_) | Prior::Changed) {
                let finding = Finding::error(
                    Code::ObjectExists,
                    format!("the hook {} exists already", target.key),
                )
                .with_hint("add before-hook-creation to its helm.sh/hook-delete-policy");
                self.run.fault(finding.about(&target.object));
            }
            prior = Prior::Absent;
        }
        self.put(target, &prior, Previous::Unknown, "Helm creates each hook")
    }

    fn await_hook(&mut self, target: &Placed, event: &str) {
        let awaited = if runs_to_its_end(target) {
            Awaited::Completed
        } else {
            Awaited::Nothing
        };
        if awaited == Awaited::Completed {
            self.require_hook_account(target);
        }
        self.run
            .launch(&target.key, &target.object, Some(event), awaited);
        match self.hook_waiter() {
            Wait::Watcher => self.watch(
                slice::from_ref(target),
                "Helm 4 lists and watches the kind of each hook",
            ),
            Wait::Legacy if awaited == Awaited::Completed => {
                self.run
                    .request(&["list"], target, "Helm waits for a hook to finish");
            }
            Wait::Legacy => {}
        }
    }

    fn delete_hook(&mut self, target: &Placed, reason: &str) {
        if target.key.name.is_empty() {
            self.run.refuse_nameless(target);
            return;
        }
        self.run.request(&["delete"], target, reason);
        self.run.forget(target, false);
        let waiter = if self.major == Major::V3 {
            Some(Wait::Legacy)
        } else {
            self.release_waiter()
        };
        if let Some(waiter) = waiter {
            self.await_gone(slice::from_ref(target), waiter);
        }
    }
}

/// A hook that runs after the ordinary objects replaces its namesake among them, and may then be deleted.
pub fn spoilt_by_hooks(world: &World<'_>, objects: &[Arc<Object>], event: &str) -> Vec<Finding> {
    let mut hooks = Stage::Hook.pick(objects);
    hooks.retain(|hook| !hook.metadata.name.is_empty() && Document::of(hook).runs_at(event));
    if hooks.is_empty() || !["post-install", "post-upgrade", "post-rollback"].contains(&event) {
        return Vec::new();
    }
    let hooks: HashMap<Key, &Arc<Object>> = hooks
        .iter()
        .map(|hook| (world.key_of(hook), hook))
        .collect();
    let mut findings = Vec::new();
    for object in Stage::Ordinary.pick(objects) {
        let key = world.key_of(&object);
        let Some(hook) = hooks.get(&key) else {
            continue;
        };
        if Document::of(hook).is_deleted_on("hook-succeeded") {
            let message =
                format!("{key} is also a {event} hook, which Helm deletes once it has succeeded");
            let finding =
                Finding::error(Code::DuplicateObject, message).with_hint("rename the hook");
            findings.push(finding.about(&object).about(hook));
        } else {
            findings.extend(duplicates::losses(
                [(&key, &*object), (&key, &***hook)],
                Survivor::Last,
            ));
        }
    }
    findings
}

fn is_deleted_on(hook: &Placed, policy: &str) -> bool {
    Document::of(&hook.object).is_deleted_on(policy)
}

fn runs_to_its_end(hook: &Placed) -> bool {
    hook.object.is("batch", "Job") || hook.object.is("", "Pod")
}
