//! What the controller does when an install, an upgrade or a test has failed.

use anyhow::Result;

use super::FluxHelm;
use super::spec::{Named, OnFailure, Remedy};
use crate::derive::install::helm::Released;
use crate::derive::install::installer::Action;
use crate::derive::install::knowledge::Cluster;
use crate::derive::install::run::Run;

const RETRY: &str = "to try again after a failure";

impl FluxHelm {
    pub(super) fn remediate_install(&self, run: &mut Run<'_>, released: &Released) -> Result<()> {
        let install = &self.resource.spec.install;
        if retries_in_place(install.strategy.as_ref()) {
            // It tries again by upgrading the failed release.
            run.begin_recovery(RETRY);
            run.knowledge = run.knowledge.after_install();
            run.action = Action::Upgrade;
            self.upgrade(run, None)?;
            self.make_more_revisions(run);
        } else if install.remediation.retries != 0 || install.remediation.remediate_last_failure {
            self.uninstall_after_failure(run, released)?;
            if self.resource.spec.uninstall.keep_history && install.remediation.retries != 0 {
                self.make_more_revisions(run);
            }
        }
        Ok(())
    }

    pub(super) fn remediate_upgrade(&self, run: &mut Run<'_>, released: &Released) -> Result<()> {
        let upgrade = &self.resource.spec.upgrade;
        let remediation = &upgrade.remediation;
        if upgrade.cleanup_on_fail {
            let options = self.resource.upgrade_options();
            self.helm
                .command_with(run, &options)
                .clean_up(&released.created);
        }
        if retries_in_place(upgrade.strategy.as_ref()) {
            self.make_more_revisions(run);
            return Ok(());
        }
        if remediation.retries == 0 && !remediation.remediate_last_failure {
            return Ok(());
        }
        match remediation.strategy {
            Remedy::Rollback => {
                let options = self.rollback_options(run);
                let mut command = self.helm.command_with(run, &options);
                let created = command.roll_back_after_failure(released)?;
                if options.cleanup_on_fail {
                    command.clean_up(&created);
                }
            }
            Remedy::Uninstall => {
                self.uninstall_after_failure(run, released)?;
                if remediation.retries != 0 {
                    run.begin_recovery(RETRY);
                    // The records that can be read are gone by then.
                    run.knowledge.cluster = Cluster::Any;
                    self.install(run)?;
                }
            }
        }
        self.make_more_revisions(run);
        Ok(())
    }

    fn uninstall_after_failure(&self, run: &mut Run<'_>, released: &Released) -> Result<()> {
        let options = self.resource.uninstall_options();
        self.helm
            .command_with(run, &options)
            .uninstall_after_failure(released)
    }

    /// Each attempt and each rollback is a revision, so their numbers are not known, and they reach the limit.
    fn make_more_revisions(&self, run: &mut Run<'_>) {
        run.begin_recovery(RETRY);
        let options = self.resource.common_options();
        let mut command = self.helm.command_with(run, &options);
        command.on_record("update", None);
        if options.history_max != Some(0) {
            command.purge([None]);
        }
    }
}

fn retries_in_place(strategy: Option<&Named<OnFailure>>) -> bool {
    strategy.is_some_and(|strategy| strategy.name == OnFailure::Retry)
}
