//! From a grant that works, take away each permission in turn: the check and the real command must agree.

mod failure;
mod kubectl;
mod races;
mod real;
mod tally;
mod trials;

use std::sync::LazyLock;

use self::trials::Trials;
use super::operation::Installer;
use super::scenario::Scenario;
use super::{judge_all, random, rollbacks, scenarios};
use crate::support::Cluster;

/// Thousands of namespaces and bindings, and CRDs that come and go, would disturb the tests on the shared cluster.
static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| Cluster::private().controllers().start());

/// Every installer and every action, a hook, the escalation test and both races with the authorizer.
#[test]
fn on_a_few_small_charts() {
    let all = [scenarios::all(), rollbacks::scenarios()].concat();
    let few = [
        ("plain objects", Installer::Helm4),
        ("Job hook", Installer::Helm3),
        ("same, changed and added objects", Installer::KubectlSsa),
        ("rollback of one change", Installer::Helm3),
        ("uninstall with keep", Installer::Helm3),
        ("Role and binding", Installer::Kubectl),
        ("rights gained in time", Installer::Kubectl),
        ("rights lost midway", Installer::Kubectl),
    ];
    let commands = few.map(|(name, installer)| {
        let scenario = all.iter().find(|scenario| scenario.name == name);
        (scenario.expect(name), installer)
    });
    agree(Cluster::shared(), "A few small charts", &commands);
}

#[test]
#[ignore = "make test-full runs it"]
fn on_small_charts() {
    agree(&CLUSTER, "Small charts", &commands(&scenarios::all()));
}

#[test]
#[ignore = "make test-full runs it"]
fn on_rollbacks() {
    const IN_FULL: [(&str, Installer); 4] = [
        ("rollback, changed, added and removed", Installer::Helm4),
        ("failed install, --atomic", Installer::Helm3),
        ("failed upgrade, --atomic", Installer::Helm3),
        ("failed upgrade, --rollback-on-failure", Installer::Helm4),
    ];
    // Each run stages a history first, so the other commands are run only with their fix.
    let scenarios = rollbacks::scenarios();
    let tallies = judge_all(&commands(&scenarios), 4, name, |&(scenario, installer)| {
        let trials = Trials::new(&CLUSTER, scenario, installer);
        if IN_FULL.contains(&(scenario.name.as_str(), installer)) {
            trials.run()
        } else {
            trials.run_with_the_fix()
        }
    });
    println!("\n{}", tally::table("Rollbacks", &tallies));
}

#[test]
#[ignore = "make test-full runs it"]
fn on_random_charts() {
    let scenarios: Vec<_> = (0..40).map(random::scenario).collect();
    agree(&CLUSTER, "Random charts", &commands(&scenarios));
}

fn commands(scenarios: &[Scenario]) -> Vec<(&Scenario, Installer)> {
    let mut commands = Vec::new();
    for scenario in scenarios {
        for &installer in scenario.installers {
            commands.push((scenario, installer));
        }
    }
    commands
}

fn name((scenario, installer): &(&Scenario, Installer)) -> String {
    format!("{} / {installer}", scenario.name)
}

fn agree(cluster: &Cluster, title: &str, commands: &[(&Scenario, Installer)]) {
    let tallies = judge_all(commands, 4, name, |&(scenario, installer)| {
        Trials::new(cluster, scenario, installer).run()
    });
    println!("\n{}", tally::table(title, &tallies));
}
