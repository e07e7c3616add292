//! From a grant that works, take away each permission in turn: the check and the real command must agree.

use std::sync::LazyLock;
use std::time::Instant;

use super::grant::{self, Grant, Permission};
use super::operation::{Action, Installer, PATIENT};
use super::scenario::{OWN, Scenario, Stage, the_installer};
use super::{full_matrix, judge_all, random, scenarios};
use crate::support::objects::RBAC;
use crate::support::{Cluster, Run, items};

/// Some refusals show only as a wait that never ends, so a command that should fail gets this many seconds.
const IMPATIENT: u64 = 4;

/// Thousands of namespaces and bindings, and CRDs that come and go, would disturb the tests on the shared cluster.
static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| Cluster::private().controllers().start());

#[test]
fn on_small_charts() {
    agree("Small charts", &scenarios::all());
}

#[test]
fn on_random_charts() {
    let seeds = if full_matrix() { 0..40 } else { 0..16 };
    agree(
        "Random charts",
        &seeds.map(random::scenario).collect::<Vec<_>>(),
    );
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    BothPass,
    BothFail,
    /// The command exits 0 and leaves damage, and the check fails.
    Damage,
    /// The check exits 3, since it may not read what the answer rests on.
    Unknown,
    /// The check fails for want of `watch`. Helm 4 was refused it or had not yet asked, and won the race.
    Race,
    /// A known false fail: a role that may not be read is taken to have changed, and this one had not.
    TakenAsChanged,
}

fn agree(title: &str, scenarios: &[Scenario]) {
    let jobs: Vec<_> = scenarios
        .iter()
        .flat_map(|s| s.installers.iter().map(move |&installer| (s, installer)))
        .collect();
    let name =
        |(scenario, installer): &(&Scenario, Installer)| format!("{} / {installer}", scenario.name);
    let rows = judge_all(&jobs, 4, name, |&(scenario, installer)| {
        (installer, Trials::run(scenario, installer))
    });

    println!(
        "\n| {title} | Commands | Runs | Both pass | Both fail | Damage, caught | Unknown | Watch race | Unread role |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    for installer in Installer::ALL {
        let commands: Vec<_> = rows.iter().filter(|row| row.0 == *installer).collect();
        let runs: Vec<_> = commands.iter().flat_map(|row| &row.1).collect();
        let columns = [
            Outcome::BothPass,
            Outcome::BothFail,
            Outcome::Damage,
            Outcome::Unknown,
            Outcome::Race,
            Outcome::TakenAsChanged,
        ];
        let counts = columns.map(|column| {
            runs.iter()
                .filter(|outcome| ***outcome == column)
                .count()
                .to_string()
        });
        println!(
            "| `{installer}` | {} | {} | {} |",
            commands.len(),
            runs.len(),
            counts.join(" | ")
        );
    }
}

struct Trials<'a> {
    scenario: &'a Scenario,
    installer: Installer,
    /// What an admin's run of the command leaves.
    intended: Vec<String>,
}

impl<'a> Trials<'a> {
    fn run(scenario: &'a Scenario, installer: Installer) -> Vec<Outcome> {
        let stage = scenario.stage(&CLUSTER, installer);
        stage
            .operation()
            .run(
                &CLUSTER,
                &CLUSTER.in_namespace(&CLUSTER.admin, &stage.name),
                PATIENT,
            )
            .exits(0);
        let trials = Self {
            scenario,
            installer,
            intended: stage.state(),
        };

        let fix = trials
            .despite_races(|| trials.fix_that_works())
            .unwrap_or_else(|fault| panic!("{fault}"));
        let whole: Grant = fix.union(&scenario.held).cloned().collect();
        let mut outcomes = vec![Outcome::BothPass];
        let mut faults = Vec::new();
        // Any other fix has to allow for objects and releases that it may not read.
        let is_exact = scenario.action == Action::Install && scenario.live.is_empty();
        for taken in &whole {
            match trials.despite_races(|| trials.without(&whole, taken)) {
                Ok(Outcome::BothPass) if is_exact && !scenario.held.contains(taken) => {
                    faults.push(format!("SPARE in the fix: {taken}"));
                }
                Ok(outcome) => outcomes.push(outcome),
                Err(fault) => faults.push(format!("without {taken}: {fault}")),
            }
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
        outcomes
    }

    /// The authorizer learns of a binding a moment after it is written or deleted, so a command that changes its own
    /// rights races with it. A wrong verdict there is one that stays wrong on fresh stages.
    fn despite_races<T>(&self, trial: impl Fn() -> Result<T, String>) -> Result<T, String> {
        let objects = self
            .scenario
            .templates
            .iter()
            .chain(self.scenario.history.iter().flatten());
        let is_racy = objects
            .flat_map(|object| items(&object["subjects"]))
            .any(|subject| *subject == the_installer());
        (0..if is_racy { 7 } else { 0 }).fold(trial(), |result, _| result.or_else(|_| trial()))
    }

    /// Applies `-o fix`, sees the check pass and the command work, and returns what the fix granted.
    fn fix_that_works(&self) -> Result<Grant, String> {
        let stage = self.scenario.stage(&CLUSTER, self.installer);
        stage.give(&self.scenario.held);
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
            assert!(fix.code != 2, "{fix}");
            if fix.code != 0 {
                CLUSTER.apply(&fix.stdout);
                fixes += &format!("---\n{}", fix.stdout);
            }
        }
        let check = operation.check(&stage.account).run();
        assert!(
            check.code == 0,
            "the check does not pass after\n{fixes}\n{check}"
        );
        let real = operation.run(&CLUSTER, &stage.account, PATIENT);
        if real.code != 0 {
            return Err(format!("FALSE PASS after\n{fixes}\n{real}"));
        }
        assert_eq!(
            stage.state(),
            self.intended,
            "FALSE PASS: damage after\n{fixes}\n{real}"
        );
        Ok(grant::in_fix(&fixes)
            .iter()
            .map(|permission| permission.renamed(&stage.name, OWN))
            .collect())
    }

    /// Whether the check may be left unable to read something that the answer rests on.
    fn is_blind_without(&self, taken: &Permission) -> bool {
        self.applies_blindly() || ["get", "list", "bind"].contains(&taken.verb.as_str())
    }

    /// This upgrade reads nothing, so it works with no right to read, and its fix grants none.
    fn applies_blindly(&self) -> bool {
        self.installer == Installer::KubectlSsa && self.scenario.action == Action::Upgrade
    }

    fn without(&self, whole: &Grant, taken: &Permission) -> Result<Outcome, String> {
        let staged = || {
            let stage = self.scenario.stage(&CLUSTER, self.installer);
            stage.give(whole.iter().filter(|permission| *permission != taken));
            stage
        };
        let mut stage = staged();
        let check = stage.operation().check(&stage.account).run();
        match check.code {
            0 | 1 => {}
            3 if self.is_blind_without(taken) => return Ok(Outcome::Unknown),
            _ => return Err(format!("NO VERDICT from {check}")),
        }

        let run = |stage: &Stage, seconds| stage.operation().run(&CLUSTER, &stage.account, seconds);
        let started = Instant::now();
        let mut real = run(&stage, if check.code == 0 { PATIENT } else { IMPATIENT });
        // A timeout counts only if the server refused the very permission; a slow machine must not pass for one.
        if check.code == 1
            && real.code != 0
            && started.elapsed().as_secs() >= IMPATIENT
            && !was_refused(&stage, taken, &real)
        {
            stage = staged();
            real = run(&stage, PATIENT);
        }
        match (
            check.code == 0,
            real.code == 0,
            stage.state() == self.intended,
        ) {
            (true, true, true) => Ok(Outcome::BothPass),
            (true, ..) => Err(format!(
                "FALSE PASS, leaving {:?}\n{check}\n{real}",
                stage.state()
            )),
            (false, false, _) => Ok(Outcome::BothFail),
            (false, true, false) => Ok(Outcome::Damage),
            (false, true, true) if self.installer == Installer::Helm4 && taken.verb == "watch" => {
                Ok(Outcome::Race)
            }
            (false, true, true)
                if self.applies_blindly() && taken.verb == "get" && taken.group == RBAC =>
            {
                Ok(Outcome::TakenAsChanged)
            }
            (false, true, true) => Err(format!("FALSE FAIL from {check}")),
        }
    }
}

fn was_refused(stage: &Stage, taken: &Permission, real: &Run) -> bool {
    let taken = taken.renamed(OWN, &stage.name);
    let refused_in_log = || {
        let requests = CLUSTER.requests_by(&stage.account.username);
        requests
            .iter()
            .any(|request| request.status == 403 && taken.serves(request))
    };
    real.stderr.contains("is forbidden") || refused_in_log()
}
