//! One command of one installer: first with the fix, then without each of its permissions.

use super::failure::Failure;
use super::races::{self, AuthorizerRace};
use super::real::{IMPATIENT, Real};
use super::tally::{Outcome, Repeat, Tally};
use crate::installs::grant::{self, Grant, Permission};
use crate::installs::operation::{Action, Installer, PATIENT};
use crate::installs::scenario::{OWN, Scenario, Stage};
use crate::support::objects::RBAC;
use crate::support::{Cluster, Run};

/// A command that races with the authorizer this many times in a row fails the test.
const MOST_RACES: usize = 20;

/// A command may have this many runs that end as unknown, so that a check which knows nothing cannot pass the test.
const MOST_UNKNOWNS: usize = 2;

pub struct Trials<'a> {
    cluster: &'a Cluster,
    scenario: &'a Scenario,
    installer: Installer,
    /// What an admin's run of the command leaves.
    intended: Vec<String>,
    /// The command when it fails, if its flags promise anything for that case.
    failure: Option<Failure<'a>>,
    repeats: Vec<Repeat>,
}

/// A stage that has its rights, and what the check said of it before the real command ran.
struct Checked<'a> {
    stage: Stage<'a>,
    check: Run,
}

impl<'a> Trials<'a> {
    pub fn new(cluster: &'a Cluster, scenario: &'a Scenario, installer: Installer) -> Self {
        let stage = scenario.stage(cluster, installer);
        let admin = cluster.in_namespace(&cluster.admin, &stage.name);
        let finished = stage.operation().finish(cluster, &admin, PATIENT);
        finished.run.exits(0);
        let mut repeats = Vec::new();
        if finished.outran_its_crds {
            repeats.push(Repeat::CrdRace);
        }
        Self {
            cluster,
            scenario,
            installer,
            intended: stage.state(),
            failure: Failure::of(cluster, scenario, installer),
            repeats,
        }
    }

    /// The first half of [`Self::run`], which takes nothing away.
    pub fn run_with_the_fix(mut self) -> Tally {
        self.grant_that_works();
        Tally {
            installer: self.installer,
            outcomes: vec![Outcome::BothPass],
            repeats: self.repeats,
        }
    }

    pub fn run(mut self) -> Tally {
        let scenario = self.scenario;
        let whole = self.grant_that_works();
        let mut outcomes = vec![Outcome::BothPass];
        let mut faults = Vec::new();
        // Any other fix has to allow for objects and releases that it may not read.
        let is_exact = scenario.action == Action::Install && scenario.live.is_empty();
        for taken in &whole {
            match self.without(&whole, taken) {
                Ok(Outcome::BothPass) if is_exact && !scenario.held.contains(taken) => {
                    faults.push(format!("SPARE in the fix: {taken}"));
                }
                Ok(outcome) => outcomes.push(outcome),
                Err(fault) => faults.push(format!("without {taken}: {fault}")),
            }
        }
        let unknowns = outcomes
            .iter()
            .filter(|outcome| **outcome == Outcome::Unknown)
            .count();
        if unknowns > self.most_unknowns() {
            faults.push(format!("NO VERDICT in {unknowns} runs"));
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
        Tally {
            installer: self.installer,
            outcomes,
            repeats: self.repeats,
        }
    }

    /// The fix and what was held before it, which together carry the command and its recovery.
    fn grant_that_works(&mut self) -> Grant {
        let fix = self.fix_that_works();
        let whole: Grant = fix.union(&self.scenario.held).cloned().collect();
        assert!(
            self.recovers(&whole, None),
            "FALSE PASS: no recovery after the fix"
        );
        whole
    }

    /// Applies `-o fix`, sees the check pass and the command work, and returns what the fix granted.
    fn fix_that_works(&mut self) -> Grant {
        for _ in 0..MOST_RACES {
            let stage = self.scenario.stage(self.cluster, self.installer);
            stage.give(&self.scenario.held);
            let fixes = self.apply_fixes(&stage);
            let checked = Checked::new(stage);
            let Checked { stage, check } = &checked;
            assert!(check.code == 0, "no pass after\n{fixes}\n{check}");
            let Some(Real { run, .. }) = self.real(&checked, PATIENT) else {
                continue;
            };
            assert!(run.code == 0, "FALSE PASS after\n{fixes}\n{run}");
            let state = stage.state();
            assert_eq!(state, self.intended, "FALSE PASS after\n{fixes}\n{run}");
            return grant::in_fix(&fixes)
                .iter()
                .map(|permission| permission.renamed(&stage.name, OWN))
                .collect();
        }
        panic!("{MOST_RACES} races in a row after the fix");
    }

    fn apply_fixes(&self, stage: &Stage) -> String {
        let operation = stage.operation();
        // Only the first fix lets the stored release be read.
        let rounds = if self.scenario.rests_on_the_stored_release(&operation) {
            2
        } else {
            1
        };
        let mut fixes = String::new();
        for _ in 0..rounds {
            let fix = operation.fix(&stage.account);
            assert!(matches!(fix.code, 0 | 1 | 3), "{fix}");
            if fix.code != 0 {
                self.cluster.apply(&fix.stdout);
                fixes += &format!("---\n{}", fix.stdout);
            }
        }
        fixes
    }

    fn without(&mut self, whole: &Grant, taken: &Permission) -> Result<Outcome, String> {
        let mut is_patient = self.installer.helm().is_none();
        let mut first_code = None;
        for _ in 0..MOST_RACES {
            let stage = self.scenario.stage(self.cluster, self.installer);
            stage.give(whole.iter().filter(|permission| *permission != taken));
            let checked = Checked::new(stage);
            // Only the last run is compared, so its verdict has to stand for the earlier ones.
            if *first_code.get_or_insert(checked.check.code) != checked.check.code {
                return Err(format!("ANOTHER VERDICT on a repeat: {}", checked.check));
            }
            match checked.check.code {
                0 => is_patient = true,
                1 => {}
                3 if self.is_blind_without(taken) => return Ok(Outcome::Unknown),
                _ => return Err(format!("NO VERDICT from {}", checked.check)),
            }
            let seconds = if is_patient { PATIENT } else { IMPATIENT };
            let Some(real) = self.real(&checked, seconds) else {
                continue;
            };
            let own = taken.renamed(OWN, &checked.stage.name);
            if is_patient || !real.may_only_be_slow(&own) {
                return self.compare(&checked, &real.run, whole, taken);
            }
            self.repeats.push(Repeat::MoreTime);
            is_patient = true;
        }
        Err(format!("{MOST_RACES} races in a row"))
    }

    /// Runs the real command. A run that raced with the authorizer is counted and void, whatever its exit code.
    fn real(&mut self, checked: &Checked, seconds: u64) -> Option<Real> {
        let (cluster, stage) = (self.cluster, &checked.stage);
        let real = Real::run(cluster, stage, seconds, &mut self.repeats);
        let repeat = match races::find(cluster, &stage.account, &real.requests) {
            None => return Some(real),
            Some(AuthorizerRace::Gained) => {
                // A user would have met the same refusal, so the check must have warned of it.
                checked.check.report().finding("authorizer-race");
                Repeat::GainedRight
            }
            Some(AuthorizerRace::Lost) => Repeat::LostRight,
        };
        self.repeats.push(repeat);
        None
    }

    fn compare(
        &mut self,
        checked: &Checked,
        real: &Run,
        whole: &Grant,
        taken: &Permission,
    ) -> Result<Outcome, String> {
        let Checked { stage, check } = checked;
        let state = stage.state();
        let worked = real.code == 0 && state == self.intended && self.recovers(whole, Some(taken));
        if check.code == 0 && worked {
            Ok(Outcome::BothPass)
        } else if check.code == 0 {
            Err(format!("FALSE PASS, leaving {state:?}\n{check}\n{real}"))
        } else if real.code != 0 {
            Ok(Outcome::BothFail)
        } else if !worked {
            Ok(Outcome::Damage)
        } else if self.installer == Installer::Helm4 && taken.verb == "watch" {
            Ok(Outcome::WatchRace)
        } else if self.applies_blindly() && taken.verb == "get" && taken.group == RBAC {
            Ok(Outcome::UnreadRole)
        } else {
            Err(format!("FALSE FAIL from {check}"))
        }
    }

    fn recovers(&mut self, whole: &Grant, taken: Option<&Permission>) -> bool {
        let Some(failure) = &self.failure else {
            return true;
        };
        failure.recovers(whole, taken, &mut self.repeats)
    }

    /// A blind apply cannot tell for any of its objects whether `create` is needed.
    fn most_unknowns(&self) -> usize {
        if self.applies_blindly() {
            MOST_UNKNOWNS + self.scenario.templates.len()
        } else {
            MOST_UNKNOWNS
        }
    }

    /// Whether the check may be left unable to read something that the answer rests on.
    fn is_blind_without(&self, taken: &Permission) -> bool {
        self.applies_blindly() || ["get", "list", "bind"].contains(&taken.verb.as_str())
    }

    /// This upgrade reads nothing, so it works with no right to read, and its fix grants none.
    fn applies_blindly(&self) -> bool {
        self.installer == Installer::KubectlSsa && self.scenario.action == Action::Upgrade
    }
}

impl<'a> Checked<'a> {
    fn new(stage: Stage<'a>) -> Self {
        let check = stage.operation().check(&stage.account);
        let check = check.env("RBAC_PREFLIGHT_OUTPUT", "json").run();
        Self { stage, check }
    }
}
