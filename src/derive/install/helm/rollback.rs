//! `helm rollback`, step by step.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;

use super::objects::{Created, Previous, WRITES};
use super::release::Revision;
use super::{Command, Major};
use crate::derive::install::compare::{self, normal};
use crate::derive::install::installer::Action;
use crate::derive::install::write::{Difference, Patch, Prior};
use crate::derive::world::Placed;
use crate::model::{Code, Finding, Key, Object};

/// The revision that a rollback leaves.
#[derive(Clone, Copy)]
pub enum Departure<'a> {
    /// Its objects are in the cluster.
    Stored(&'a [Placed]),
    /// An earlier step of this check has written its objects.
    JustWritten(&'a [Placed]),
    Unknown,
}

impl Command<'_, '_> {
    pub fn rollback(&mut self) -> Result<()> {
        let created = self.roll_back()?;
        if self.options.cleanup_on_fail {
            self.clean_up(&created);
        }
        Ok(())
    }

    fn roll_back(&mut self) -> Result<Vec<Created>> {
        let history = self.stored_history("the manifests stand in for the earlier revision");
        let Some(history) = history else {
            self.require_manifests();
            self.prune_history(None);
            return self.roll_back_to_the_manifests();
        };
        // A release that is absent has been reported.
        let Some(last) = history.last() else {
            return Ok(Vec::new());
        };
        if self.run.install.actions.contains(&Action::Upgrade) {
            let upgraded = self.assume_upgraded(&history)?;
            self.prune_history_after_upgrade(&history);
            return self.undo_upgrade(&history, &upgraded);
        }
        let Some(wanted) = self.wanted_revision(&history, last) else {
            return Ok(Vec::new());
        };
        let before = self.place_ordinary(&self.storage.contents(last)?.objects);
        self.prune_history(Some(&history));
        let created = self.roll_back_to(wanted, Departure::Stored(&before))?;
        self.supersede(&history);
        self.on_record("update", Some(last.number.saturating_add(1)));
        Ok(created)
    }

    pub fn wanted_revision<'h>(
        &mut self,
        history: &'h [Revision],
        last: &Revision,
    ) -> Option<&'h Revision> {
        let previous = last.number.saturating_sub(1);
        let number = self.options.revision.unwrap_or(previous);
        let wanted = history.iter().find(|revision| revision.number == number);
        if wanted.is_none() {
            let release = &self.options.release;
            let message = match self.options.revision {
                Some(_) => format!("the release {release} has no revision {number}"),
                None => format!(
                    "the release {release} has no revision just before revision {}",
                    last.number
                ),
            };
            let finding = Finding::error(Code::ReleaseState, message);
            self.run
                .fault(finding.with_hint("helm history lists the revisions that are kept"));
        }
        wanted
    }

    /// The upgrade has a run of its own, so here it only leaves its objects. Returns them.
    pub fn assume_upgraded(&mut self, history: &[Revision]) -> Result<Vec<Placed>> {
        let upgraded = self.place_ordinary(&self.run.install.objects);
        if let Some(current) = self.upgraded_revision(history) {
            let before = self.place_ordinary(&self.storage.contents(current)?.objects);
            for old in without(&before, &upgraded) {
                if self.is_removable(old) {
                    self.run.forget(old, true);
                }
            }
        }
        for target in &upgraded {
            let run = &mut *self.run;
            let was = run.knowledge.original(&run.world, run.action, target);
            run.record(&target.key, Some(&target.object), was);
        }
        Ok(upgraded)
    }

    /// Goes back to the last revision that worked. `history` is as it was before the upgrade.
    pub fn undo_upgrade(
        &mut self,
        history: &[Revision],
        upgraded: &[Placed],
    ) -> Result<Vec<Created>> {
        let has_worked =
            |revision: &&Revision| ["deployed", "superseded"].contains(&revision.status.as_str());
        let (Some(wanted), Some(last)) = (history.iter().rfind(has_worked), history.last()) else {
            let message = format!(
                "the release {} has no revision that succeeded, to roll back to",
                self.options.release
            );
            self.run.fault(Finding::error(Code::ReleaseState, message));
            return Ok(Vec::new());
        };
        let created = self.roll_back_to(wanted, Departure::JustWritten(upgraded))?;
        self.supersede(history);
        self.on_record("update", Some(last.number.saturating_add(2)));
        Ok(created)
    }

    /// The stored revisions are not known, so each object is taken to have differed in them.
    pub fn roll_back_to_the_manifests(&mut self) -> Result<Vec<Created>> {
        self.on_record("get", None);
        let created = self.restore(&self.run.install.objects, Departure::Unknown)?;
        self.on_record("update", None);
        Ok(created)
    }

    fn roll_back_to(&mut self, wanted: &Revision, from: Departure<'_>) -> Result<Vec<Created>> {
        let contents = self.storage.contents(wanted)?;
        self.on_record("get", Some(wanted.number));
        self.keep_method_of(wanted)?;
        self.run.world.expect(&contents.objects);
        self.restore(&contents.objects, from)
    }

    fn supersede(&mut self, history: &[Revision]) {
        for revision in history {
            if revision.status == "deployed" {
                self.on_record("update", Some(revision.number));
            }
        }
    }

    /// Unlike an upgrade, it validates nothing, asks nobody who owns an object, and reads each just before it writes.
    fn restore(&mut self, objects: &[Arc<Object>], from: Departure<'_>) -> Result<Vec<Created>> {
        let before = match from {
            Departure::Stored(before) | Departure::JustWritten(before) => before,
            Departure::Unknown => &[],
        };
        let previous: HashMap<&Key, &Object> =
            before.iter().map(|old| (&old.key, &*old.object)).collect();
        let targets = self.place_ordinary(objects);
        self.refuse_replacing_server_side();
        self.on_all_records("create");
        self.run_hooks(objects, "pre-rollback")?;
        let mut created = Vec::new();
        for target in &targets {
            self.validate(target, false);
            self.run
                .request(&["get"], target, "Helm reads each object first");
            let old = previous.get(&target.key).copied();
            let may_exist = old.is_some() || matches!(from, Departure::Unknown);
            let prior = self.run.prior(target, may_exist);
            match (from, old, &prior) {
                (Departure::Unknown, ..) => self.put(target, &prior, Previous::Unknown, WRITES)?,
                (Departure::JustWritten(_), Some(_), _) => self.put_back(target, &prior)?,
                (_, Some(old), _) => self.put(target, &prior, Previous::Known(old), WRITES)?,
                (_, None, Prior::Present(live)) => {
                    self.refuse_stranger(target);
                    self.put(target, &prior, Previous::Known(live), WRITES)?;
                }
                (Departure::JustWritten(_), None, _) => self.bring_back(target, &prior)?,
                (Departure::Stored(_), None, _) => {
                    self.put(target, &prior, Previous::Adopted, WRITES)?
                }
            }
            created.extend(Created::of(target, &prior));
        }
        for old in without(before, &targets) {
            self.remove(old, "a rollback removes objects that its revision lacks");
        }
        self.await_release(&targets);
        self.run_hooks(objects, "post-rollback")?;
        self.require_lasting_accounts(&targets);
        Ok(created)
    }

    /// The upgrade has repaired any drift, so only what differs between the two manifests is left to patch.
    fn put_back(&mut self, target: &Placed, prior: &Prior) -> Result<()> {
        let wanted = &*target.object;
        self.run
            .put(target, prior, self.method(), WRITES, |written| Difference {
                patch: Patch::sent_if(normal(wanted.body()) != normal(written.body())),
                alters_rbac: compare::alters_rbac(wanted, written, written),
            })
    }

    /// An upgrade that fails early has not removed the object yet, and then it is written over.
    fn bring_back(&mut self, target: &Placed, prior: &Prior) -> Result<()> {
        let was_removed = matches!(self.run.world.written(&target.key), Some(None));
        if was_removed && self.writes_over_strangers() && !self.is_server_side {
            self.run.may_change(target, self.method(), WRITES)?;
        }
        self.put(target, prior, Previous::Adopted, WRITES)
    }

    fn writes_over_strangers(&self) -> bool {
        let version = self.options.helm_version;
        self.major == Major::V4
            && version.is_none_or(|version| version == [4, 0, 5] || version >= [4, 2, 0])
    }

    /// An object that exists, and that the last revision lacks, as when an upgrade dropped one with the policy `keep`.
    fn refuse_stranger(&mut self, target: &Placed) {
        if self.writes_over_strangers() {
            return;
        }
        let message = format!(
            "{} exists but is not in the last revision, and this Helm stops at such an object",
            target.key
        );
        let finding = Finding::error(Code::ObjectExists, message)
            .with_hint("delete it first, or roll back with Helm 4.2 or later");
        self.run.fault(finding.about(&target.object));
    }
}

/// Those of `before` that `after` has no object in the place of.
pub fn without<'p>(before: &'p [Placed], after: &[Placed]) -> Vec<&'p Placed> {
    let kept: HashSet<&Key> = after.iter().map(|target| &target.key).collect();
    before
        .iter()
        .filter(|old| !kept.contains(&old.key))
        .collect()
}
