//! The note on the commands that follow an install.
//!
//! One refusal settles it. Behind a webhook authorizer each need takes an access review, and only the first answers
//! tell that there is a webhook. So the likeliest refusals are asked for at once, which spares a round trip.

use std::collections::{BTreeMap, BTreeSet};

use crate::facts::Facts;
use crate::model::{Need, Permission, Requirement, Scenario, Stakes, Who};

/// Many installs need neither.
const LATER_VERBS: [&str; 2] = ["patch", "delete"];

/// What each later command would be refused.
pub type Refusals = BTreeMap<&'static str, BTreeSet<Permission>>;

/// Asks for them, if the scenario is a foreseen one and the rules may not settle it.
pub fn likeliest_refusals<'a>(scenario: &'a Scenario, facts: &Facts) -> Vec<&'a Need> {
    if scenario.foresees.is_none() {
        return Vec::new();
    }
    let requests = scenario.needs.iter().filter_map(|need| {
        let permission = only_request(&need.requirement)?;
        let is_own = need.cause.stakes == Stakes::Required && need.cause.who == Who::Own;
        is_own.then_some((need, permission))
    });
    let first = |verb| requests.clone().find(|(_, asked)| asked.verb == verb);
    let mut needs = Vec::new();
    for (need, permission) in LATER_VERBS.into_iter().filter_map(first) {
        if !facts.is_all_rbac(&Who::Own) {
            _ = facts.review(&Who::Own, permission);
        }
        needs.push(need);
    }
    needs
}

fn only_request(requirement: &Requirement) -> Option<&Permission> {
    match requirement {
        Requirement::Allowed(permission) => Some(permission),
        Requirement::All(parts) if parts.len() == 1 => only_request(&parts[0]),
        _ => None,
    }
}

pub fn note(foreseen: &Refusals) -> Option<String> {
    let refused = foreseen.iter().rev().filter(|(_, gaps)| !gaps.is_empty());
    let commands: Vec<&str> = refused.map(|(command, _)| *command).collect();
    let example = foreseen.values().rev().flatten().next()?;
    let names = commands.join(" or ");
    Some(format!(
        "a later {names} would be refused ({example}, for one); -o rbac prints a grant that serves it too"
    ))
}
