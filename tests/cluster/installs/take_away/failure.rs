//! A command that is made to fail, to see whether Helm then does what its flags promise.

use super::real::{IMPATIENT, Real};
use super::tally::Repeat;
use crate::installs::grant::{Grant, Permission};
use crate::installs::operation::{Installer, PATIENT};
use crate::installs::scenario::{OWN, Scenario};
use crate::support::Cluster;

/// Helm says this when its recovery fails, even if that leaves the same objects.
const RECOVERY_FAILED: &str = "an error occurred while";

pub struct Failure<'a> {
    cluster: &'a Cluster,
    scenario: Scenario,
    installer: Installer,
    /// What an admin's failed command leaves.
    intended: Vec<String>,
}

impl<'a> Failure<'a> {
    pub fn of(cluster: &'a Cluster, scenario: &Scenario, installer: Installer) -> Option<Self> {
        let scenario = scenario.broken()?;
        let intended = {
            let stage = scenario.stage(cluster, installer);
            let admin = cluster.in_namespace(&cluster.admin, &stage.name);
            let run = stage.operation().run(cluster, &admin, PATIENT);
            run.exits(1).says("is invalid").never_says(RECOVERY_FAILED);
            stage.state()
        };
        Some(Self {
            cluster,
            scenario,
            installer,
            intended,
        })
    }

    /// Whether it ends as an admin's does, for an account that holds `whole` less `taken`.
    pub fn recovers(
        &self,
        whole: &Grant,
        taken: Option<&Permission>,
        repeats: &mut Vec<Repeat>,
    ) -> bool {
        let mut seconds = if taken.is_some() { IMPATIENT } else { PATIENT };
        loop {
            let stage = self.scenario.stage(self.cluster, self.installer);
            stage.give(whole.iter().filter(|permission| Some(*permission) != taken));
            let real = Real::run(self.cluster, &stage, seconds, repeats);
            let is_slow =
                |taken: &Permission| real.may_only_be_slow(&taken.renamed(OWN, &stage.name));
            if seconds == PATIENT || !taken.is_some_and(is_slow) {
                return stage.state() == self.intended
                    && !real.run.stderr.contains(RECOVERY_FAILED);
            }
            repeats.push(Repeat::MoreTime);
            seconds = PATIENT;
        }
    }
}
