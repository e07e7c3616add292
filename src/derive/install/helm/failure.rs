//! What a flag promises that Helm does when its command fails.
//!
//! The failure is taken to come at the very end. Then there is the most to undo, and a step that an earlier failure
//! changes allows for that itself.

use anyhow::Result;

use super::objects::Created;
use super::release::Revision;
use super::{Command, Major};
use crate::derive::server::Demand;
use crate::derive::world::Placed;
use crate::model::Requirement::{self, Allowed, Either};

/// What an install or an upgrade has done.
pub struct Released {
    /// The revisions before its own; none if they are not known.
    pub earlier: Option<Vec<Revision>>,
    pub targets: Vec<Placed>,
    pub created: Vec<Created>,
}

impl Released {
    /// The number of its own revision.
    pub fn number(&self) -> Option<u32> {
        let last = self.earlier.as_ref()?.last();
        Some(last.map_or(1, |last| last.number.saturating_add(1)))
    }
}

impl Command<'_, '_> {
    pub fn uninstall_after_failure(&mut self, released: &Released) -> Result<()> {
        self.run.begin_recovery("to uninstall after a failure");
        self.on_all_records("list");
        // Helm 3 does not hand `--wait` on to this uninstall.
        let waiter = self.release_waiter().filter(|_| self.major == Major::V4);
        self.delete_release(&self.run.install.objects, waiter)?;
        if !self.options.keep_history {
            let earlier = released.earlier.iter().flatten();
            self.purge(earlier.map(|revision| Some(revision.number)));
            self.purge([released.number()]);
        }
        Ok(())
    }

    /// It prunes no history, whatever `--history-max` says. Returns what the rollback itself creates.
    pub fn roll_back_after_failure(&mut self, released: &Released) -> Result<Vec<Created>> {
        self.run.begin_recovery("to roll back after a failure");
        match released.earlier.as_deref() {
            // With no release, the upgrade has stopped before it had anything to undo.
            Some([]) => Ok(Vec::new()),
            Some(earlier) => self.undo_upgrade(earlier, &released.targets),
            None => {
                self.delete_created(&released.created);
                self.roll_back_to_the_manifests()
            }
        }
    }

    pub fn clean_up(&mut self, created: &[Created]) {
        self.run.begin_recovery("to clean up after a failure");
        self.delete_created(created);
    }

    fn delete_created(&mut self, created: &[Created]) {
        for Created { target, is_certain } in created {
            let mut requirement = Allowed(target.by_name("delete"));
            if !is_certain {
                requirement = Either(vec![requirement, Requirement::NOTHING]);
            }
            let demand = Demand::new(requirement, "Helm deletes the objects that it added");
            self.run.need(demand, Some(&target.object));
        }
    }
}
