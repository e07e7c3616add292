//! What a flag promises that Helm does when its command fails.
//!
//! The failure is taken to come at the very end. Then there is the most to undo, so an earlier one needs no more.

use anyhow::Result;

use super::objects::Created;
use super::release::Revision;
use super::{Command, Major};
use crate::derive::server::Demand;
use crate::derive::world::Placed;
use crate::model::Requirement::{self, Allowed, Either};

impl Command<'_, '_> {
    /// `revisions` are all that are stored by then.
    pub fn uninstall_after_failure(&mut self, revisions: &[u32]) -> Result<()> {
        self.run.begin_recovery("to uninstall after a failure");
        self.on_all_records("list");
        // Helm 3 does not hand `--wait` on to this uninstall.
        let waiter = self.release_waiter().filter(|_| self.major == Major::V4);
        self.delete_release(&self.run.install.objects, waiter)?;
        self.purge(revisions.iter().copied().map(Some));
        Ok(())
    }

    /// It prunes no history, whatever `--history-max` says.
    pub fn roll_back_after_failure(
        &mut self,
        history: Option<&[Revision]>,
        upgraded: &[Placed],
        created: &[Created],
    ) -> Result<()> {
        self.run.begin_recovery("to roll back after a failure");
        if let Some(history) = history {
            return self.undo_upgrade(history, upgraded);
        }
        self.delete_created(created);
        self.roll_back_to_the_manifests()
    }

    pub fn clean_up(&mut self, created: &[Created]) {
        self.run.begin_recovery("for --cleanup-on-fail");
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
