//! Seeded random charts.

use fastrand::Rng;
use serde_json::Value;

use super::operation::{Action, Installer};
use super::scenario::{OWN, Scenario};
use crate::support::objects::*;
use crate::support::pick;

pub fn scenario(seed: u64) -> Scenario {
    let rng = &mut Rng::with_seed(seed);
    let name = format!("seed {seed}");
    let installer = rng.usize(..Installer::ALL.len() + 2) % Installer::ALL.len();
    let installers = &Installer::ALL[installer..=installer];
    let helm = installers[0].helm().is_some();
    let parts: Vec<_> = (0..rng.usize(2..=3))
        .map(|index| part(rng, &format!("part-{index}"), helm))
        .collect();

    let mut scenario = match pick(
        rng,
        &[
            Action::Install,
            Action::Install,
            Action::Upgrade,
            Action::Uninstall,
        ],
    ) {
        Action::Install => Scenario::install(&name, &parts.concat()),
        Action::Rollback => unreachable!("no rollback is drawn"),
        Action::Uninstall => Scenario::uninstall(&name, &parts.concat()),
        Action::Upgrade => {
            let (before, after) = versions(rng, parts);
            Scenario::upgrade(&name, &before, &after)
        }
    };
    if helm {
        scenario.driver = pick(rng, &["secret", "secret", "configmap"]);
        scenario.flags = pick(rng, &["", "", "--wait", "--no-hooks"]);
    }
    if installers == [Installer::KubectlSsa] && scenario.action == Action::Upgrade {
        // A role that may not be read is taken to have changed, and this installer's fix grants no read.
        scenario = scenario.holding("", &[rule("get", RBAC, "*")]);
    }
    scenario.by(installers)
}

/// The first part stays; each other one stays, changes, comes or goes.
fn versions(rng: &mut Rng, parts: Vec<Vec<Value>>) -> (Vec<Value>, Vec<Value>) {
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for (index, part) in parts.into_iter().enumerate() {
        let fate = rng.usize(..if index == 0 { 2 } else { 4 });
        if fate != 2 {
            before.extend(part.clone());
        }
        match fate {
            1 => after.extend(part.into_iter().map(Edit::changed)),
            3 => {}
            _ => after.extend(part),
        }
    }
    (before, after)
}

/// One object, or a role with its binding.
fn part(rng: &mut Rng, name: &str, helm: bool) -> Vec<Value> {
    let someone = subject("User", "someone");
    let rules = [some_rule(rng)];
    let (local, wide) = (
        role(name, &rules),
        cluster_role(&format!("{OWN}-{name}"), &rules),
    );
    let choices = [
        vec![config_map(name)],
        vec![secret(name)],
        vec![service(name)],
        vec![service_account(name)],
        vec![workload("Deployment", name)],
        vec![job(name)],
        vec![local.clone(), role_binding(name, &local, &someone)],
        vec![wide.clone(), role_binding(name, &wide, &someone)],
        vec![
            wide.clone(),
            cluster_role_binding(&format!("{OWN}-{name}"), &wide, &someone),
        ],
    ];
    let objects = pick(rng, &choices);
    match rng.u8(..6) {
        0 | 1 if helm => {
            let events = pick(
                rng,
                &[
                    "pre-install,pre-upgrade,pre-delete",
                    "post-install,post-upgrade,post-delete",
                ],
            );
            let policy = pick(
                rng,
                &[
                    "before-hook-creation",
                    "hook-succeeded",
                    "before-hook-creation,hook-succeeded",
                ],
            );
            let hook = |(object, weight): (Value, i32)| {
                object.hook(events).deleted_on(policy).weight(weight)
            };
            objects.into_iter().zip(0..).map(hook).collect()
        }
        2 => objects.into_iter().map(Edit::kept).collect(),
        _ => objects,
    }
}

fn some_rule(rng: &mut Rng) -> Value {
    let (group, resource) = pick(
        rng,
        &[
            ("", "pods"),
            ("", "pods/log"),
            ("", "configmaps"),
            ("apps", "*"),
            ("apps", "*/scale"),
        ],
    );
    let rule = rule(
        pick(rng, &["get", "get patch", "delete", "*"]),
        group,
        resource,
    );
    if rng.u8(..4) == 0 {
        named(rule, "one")
    } else {
        rule
    }
}
