//! `helm upgrade`, step by step.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::objects::{Created, Previous, WRITES};
use super::rollback::without;
use super::{Command, Major, Released};
use crate::derive::install::duplicates::Survivor;
use crate::derive::install::write::Prior;
use crate::derive::world::Placed;
use crate::model::{Key, Object, Removal};

pub const DROPS: &str = "the upgrade removes objects that the chart no longer has";

impl Command<'_, '_> {
    pub fn upgrade(&mut self) -> Result<()> {
        let released = self.upgrade_release()?;
        if self.options.cleanup_on_fail {
            self.clean_up(&released.created);
        }
        if self.options.rollback_on_failure {
            self.roll_back_after_failure(&released)?;
        }
        Ok(())
    }

    /// The path on which it succeeds.
    pub fn upgrade_release(&mut self) -> Result<Released> {
        let objects = &self.run.install.objects;
        let history = self.stored_history("objects that the upgrade removes are not known");
        let last = history.as_deref().and_then(<[_]>::last);
        let current = history
            .as_deref()
            .and_then(|history| self.upgraded_revision(history));
        let mut before = Vec::new();
        if let (Some(current), Some(last)) = (current, last) {
            before = self.place_ordinary(&self.storage.contents(current)?.objects);
            self.keep_method_of(last)?;
        }
        self.refuse_replacing_server_side();
        let previous: HashMap<&Key, &Object> =
            before.iter().map(|old| (&old.key, &*old.object)).collect();
        let targets = self.place_ordinary(objects);
        let existing = self.check_existing(&targets, |key| previous.contains_key(key));
        self.refuse_duplicates_in_turn(&targets, |key| {
            current.is_some() && !previous.contains_key(key) && !existing.contains(key)
        });
        self.prune_history(history.as_deref());
        self.on_all_records("create");
        self.run_hooks(objects, "pre-upgrade")?;
        let mut created = Vec::new();
        for target in &targets {
            let previous = match previous.get(&target.key) {
                Some(old) => Previous::Known(old),
                None if current.is_some() => Previous::Adopted,
                None => Previous::Unknown,
            };
            let may_exist = self.options.take_ownership || !matches!(previous, Previous::Adopted);
            let prior = self.run.prior(target, may_exist);
            self.put(target, &prior, previous, WRITES)?;
            created.extend(Created::of(target, &prior));
        }
        for old in without(&before, &targets) {
            self.remove(old, DROPS);
        }
        self.await_release(&targets);
        self.run_hooks(objects, "post-upgrade")?;
        self.require_lasting_accounts(&targets);
        self.on_record("update", current.map(|current| current.number));
        self.on_record("update", last.map(|last| last.number.saturating_add(1)));
        Ok(Released {
            earlier: history,
            targets,
            created,
        })
    }

    /// Objects are written one after another. Helm 3 stops when it meets a new one that it has just created.
    pub fn refuse_duplicates_in_turn(&mut self, targets: &[Placed], is_new: impl Fn(&Key) -> bool) {
        self.refuse_losses(targets, Survivor::Last);
        let mut seen = HashSet::new();
        for target in targets.iter().filter(|target| !target.key.name.is_empty()) {
            if self.major == Major::V3 && !seen.insert(&target.key) && is_new(&target.key) {
                self.refuse_repeat(target);
            }
        }
    }

    /// An object that the new chart lacks. Refused either request, Helm would leave it behind in silence.
    pub fn remove(&mut self, old: &Placed, reason: &str) {
        if self.is_removable(old) {
            self.run.request(&["get", "delete"], old, reason);
            self.run.forget(old, true);
        }
    }

    pub fn is_removable(&self, old: &Placed) -> bool {
        let live = match self.run.prior(old, true) {
            Prior::Absent => return false,
            Prior::Present(live) => live,
            Prior::Changed | Prior::Unseen => old.object.clone(),
        };
        !live.is_kept_by_helm(Removal::Upgrade)
    }
}
