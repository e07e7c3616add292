//! `helm uninstall`, step by step.

use std::sync::Arc;

use anyhow::Result;

use super::document::{Document, Stage};
use super::order::uninstall_rank;
use super::{Command, Major};
use crate::derive::install::installer::Action;
use crate::derive::install::options::Wait;
use crate::model::{Code, Finding, Object};

impl Command<'_, '_> {
    pub fn uninstall(&mut self) -> Result<()> {
        let release = &self.options.release;
        let history = self.stored_history("the manifests stand in for it");
        let last = history.as_deref().and_then(<[_]>::last);
        let is_uninstalled = last.is_some_and(|last| last.status == "uninstalled");
        let objects = match last {
            Some(last) if self.follows_only(Action::Rollback) => {
                let stored = history.as_deref().unwrap_or_default();
                let restored = self.wanted_revision(stored, last).unwrap_or(last);
                self.storage.contents(restored)?.objects.clone()
            }
            Some(_) if is_uninstalled => Vec::new(),
            Some(_) if self.follows_only(Action::Upgrade) => {
                self.assume_upgraded(history.as_deref().unwrap_or_default())?;
                self.run.install.objects.clone()
            }
            Some(last) => self.storage.contents(last)?.objects.clone(),
            None if history.is_some() => return Ok(()),
            None => self.run.install.objects.clone(),
        };
        if history.is_none() {
            self.require_manifests();
        }
        self.run.world.expect(&objects);
        self.delete_release(&objects, self.waiter())?;

        let added = self.added_revisions();
        let revisions = match (&history, last) {
            (Some(history), Some(last)) => {
                let stored = history.iter().map(|revision| revision.number);
                let later = (1..=added).map(|step| last.number.saturating_add(step));
                stored.chain(later).map(Some).collect()
            }
            _ if self.run.knowledge.is_after_install() && added == 0 => vec![Some(1)],
            _ => vec![None],
        };
        if !self.options.keep_history {
            self.purge(revisions);
        } else if is_uninstalled {
            self.run.fault(Finding::error(
                Code::ReleaseState,
                format!("the release {release} is uninstalled already"),
            ));
        } else {
            self.on_record("update", revisions.last().copied().flatten());
        }
        Ok(())
    }

    /// Whether this check has that command before the uninstall. Together, an upgrade and a rollback change nothing.
    fn follows_only(&self, action: Action) -> bool {
        self.run.install.actions.contains(&action) && self.added_revisions() == 1
    }

    /// How many revisions the upgrade and the rollback of this check add before the uninstall.
    fn added_revisions(&self) -> u32 {
        let adds = |action| u32::from(self.run.install.actions.contains(&action));
        adds(Action::Upgrade) + adds(Action::Rollback)
    }

    pub fn delete_release(&mut self, objects: &[Arc<Object>], waiter: Option<Wait>) -> Result<()> {
        // Helm 4 applies delete hooks on the server side, however the release was installed.
        self.is_server_side = self.major == Major::V4;
        self.run_hooks(objects, "pre-delete")?;
        self.delete_objects(objects, waiter);
        self.run_hooks(objects, "post-delete")
    }

    fn delete_objects(&mut self, objects: &[Arc<Object>], waiter: Option<Wait>) {
        const DELETES: &str = "Helm deletes each object";
        let mut objects = Stage::Ordinary.pick(objects);
        objects.retain(|object| !Document::of(object).is_kept_on_uninstall());
        objects.sort_by_cached_key(|object| uninstall_rank(object));
        let targets = self.run.place_all(&objects);
        // After 4.2, an uninstall leaves behind each object whose owner it cannot read.
        if self
            .options
            .helm_version
            .is_some_and(|version| version >= [4, 3, 0])
        {
            for target in &targets {
                self.run.request(
                    &["get"],
                    target,
                    "Helm checks who owns an object before it deletes it",
                );
            }
        }
        for batch in targets.chunk_by(|first, second| first.key.kind == second.key.kind) {
            if let [only] = batch {
                self.run.request(&["delete"], only, DELETES);
                self.run.forget(only, true);
                continue;
            }
            // Objects of one kind are deleted at once, so any of them may go first.
            for target in batch {
                self.run.forget(target, true);
            }
            for target in batch {
                self.run.request(&["delete"], target, DELETES);
            }
        }
        if let Some(waiter) = waiter {
            self.await_gone(&targets, waiter);
        }
    }
}
