//! Workloads whose ServiceAccount is in the chart, but not in the cluster when they need it.

use super::Command;
use super::document::Stage;
use crate::derive::install::installer::Action;
use crate::derive::world::Placed;
use crate::model::{Code, Finding, Key, Object, Read, Scope};

impl Command<'_, '_> {
    /// Helm waits until its timeout for a hook whose account is created only later, or is deleted already.
    pub fn require_hook_account(&mut self, hook: &Placed) {
        let Some(account) = account_of(&hook.object, &hook.key.scope) else {
            return;
        };
        // The wiring check finds an account that is in neither the chart nor the cluster, but no stored release gets one.
        let is_ours_to_check = self.run.world.coming(&account).is_some()
            || self
                .run
                .install
                .actions
                .iter()
                .all(|action| action.works_from_the_record());
        if is_ours_to_check && self.is_missing(&account) {
            let message = format!(
                "the hook {} runs as {account}, which does not exist then",
                hook.key
            );
            let finding = Finding::error(Code::AccountMissing, message)
                .with_hint("make the account a hook of the same event, with a lower weight");
            self.run.fault(finding.about(&hook.object));
        }
    }

    /// At the end of the command: an account that is only a hook may never have been created, or be deleted again.
    pub fn require_lasting_accounts(&mut self, targets: &[Placed]) {
        for target in targets {
            let Some(account) = account_of(&target.object, &target.key.scope) else {
                continue;
            };
            let is_a_hook = self
                .run
                .world
                .coming(&account)
                .is_some_and(|object| Stage::of(object) == Stage::Hook);
            if is_a_hook && self.is_missing(&account) {
                self.run
                    .fault(outlives_its_account(&target.object, &target.key, &account));
            }
        }
    }

    fn is_missing(&self, account: &Key) -> bool {
        let run = &self.run;
        match run.knowledge.find(&run.world, account) {
            Read::Absent => true,
            // Before a first install, an object of the chart that may not be read is taken as absent.
            Read::Forbidden => {
                run.world.coming(account).is_some()
                    && (run.action == Action::Install || run.knowledge.is_after_install())
            }
            // A failed read is a finding of its own.
            Read::Found(_) | Read::Failed(_) | Read::Pending => false,
        }
    }
}

/// The account that a built-in workload in `scope` runs as, unless that is the one which every namespace has.
pub fn account_of(workload: &Object, scope: &Scope) -> Option<Key> {
    let pod = workload
        .pod_template()
        .filter(|pod| !pod.is_custom && pod.account != "default")?;
    Some(Key::service_account(scope, &pod.account))
}

pub fn outlives_its_account(workload: &Object, key: &Key, account: &Key) -> Finding {
    let message = format!(
        "{key} runs as {account}, which will not exist in namespace {}",
        account.scope.as_field()
    );
    Finding::error(Code::AccountMissing, message)
        .with_hint(
            "the account is a hook that Helm does not leave behind; make it an ordinary object",
        )
        .about(workload)
}
