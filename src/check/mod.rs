//! Needs and answers to findings. Nothing here talks to a server: it reads `Facts`.

mod findings;
mod fix;
mod hints;
mod judge;
mod rights;
mod timeline;

use std::collections::{BTreeMap, BTreeSet, HashSet};

pub use fix::{Fix, ROLE_PREFIX};

use crate::derive::Inputs;
use crate::facts::Facts;
use crate::model::{
    Access, Change, Code, Finding, Identity, Permission, Plan, RBAC_GROUP, Read, Requirement,
    Scenario, Text,
};
use findings::Collector;
use judge::{Judge, Outcome};
use rights::Rights;
use timeline::Timeline;

/// What a run has to say, in any format.
#[derive(Default)]
pub struct Results {
    pub identity: Identity,
    /// Sorted, each once.
    pub findings: Vec<Finding>,
    pub features: BTreeMap<Text, bool>,
    pub notes: Vec<String>,
    /// How many different permissions were needed.
    pub checked: usize,
    pub fix: Fix,
}

/// Judges the plan. It gives nothing while facts are missing.
pub fn check(inputs: &Inputs, plan: &Plan, facts: &Facts) -> Option<Results> {
    let pending = inputs.pending_by_key(facts);
    let replaced = pending.iter().filter(|(key, _)| key.group == RBAC_GROUP);
    let changes: Vec<Change> = replaced
        .map(|(key, object)| Change {
            key: key.clone(),
            was: Read::Pending,
            becomes: Some(object.clone()),
        })
        .collect();
    let release = inputs
        .replaced_release
        .as_ref()
        .map(|release| (release.as_str(), inputs.namespace.as_str()));
    let judge = |scenario: &Scenario| {
        let rights = Rights::new(
            facts,
            Timeline::new(facts, &changes, &scenario.changes, release),
            scenario.foresees.is_some(),
        );
        judge_all(scenario, Some(&rights))
    };
    let outcomes: Vec<Vec<(usize, Outcome)>> = plan.scenarios.iter().map(judge).collect();
    if facts.is_waiting() {
        return None;
    }
    let mut results = gather(plan, facts, outcomes);
    hints::add(&mut results.findings, &pending, inputs, facts);
    (!facts.is_waiting()).then_some(results)
}

/// Every need as a finding, as if the identity held nothing.
pub fn list(plan: &Plan, facts: &Facts) -> Results {
    gather(
        plan,
        facts,
        plan.scenarios
            .iter()
            .map(|scenario| judge_all(scenario, None))
            .collect(),
    )
}

/// The outcome of each need that is not met, with its index.
fn judge_all(scenario: &Scenario, rights: Option<&Rights<'_>>) -> Vec<(usize, Outcome)> {
    let outcomes = scenario.needs.iter().map(|need| {
        Judge {
            rights,
            user: &need.cause.user,
            moment: need.moment,
        }
        .of(&need.requirement)
    });
    outcomes
        .enumerate()
        .filter(|(_, outcome)| !outcome.is_met() && !outcome.is_pending)
        .collect()
}

fn gather(plan: &Plan, facts: &Facts, outcomes: Vec<Vec<(usize, Outcome)>>) -> Results {
    let mut collector = Collector::new(&facts.identity);
    let (mut choices, mut foreseen) = (Vec::new(), BTreeMap::<&str, BTreeSet<Permission>>::new());
    for (scenario, outcomes) in plan.scenarios.iter().zip(outcomes) {
        for (index, outcome) in outcomes {
            let cause = &scenario.needs[index].cause;
            if let Some(command) = scenario.foresees {
                foreseen
                    .entry(command)
                    .or_default()
                    .extend(outcome.refusals().cloned());
            } else {
                outcome
                    .gaps
                    .into_iter()
                    .for_each(|gap| collector.add_gap(gap, cause));
                choices.extend(
                    outcome
                        .choices
                        .into_iter()
                        .map(|choice| (cause.user.clone(), choice)),
                );
            }
        }
    }
    plan.findings
        .iter()
        .for_each(|finding| collector.add(finding.clone()));
    facts
        .read_failures()
        .into_iter()
        .for_each(|cause| collector.add(Finding::unknown(Code::ReadFailed, cause)));
    let findings = collector.finish();

    let mut features: BTreeMap<Text, bool> = plan
        .features
        .iter()
        .map(|name| (name.clone(), true))
        .collect();
    let causes = findings.iter().flat_map(|finding| &finding.causes);
    features.extend(
        causes
            .filter_map(|cause| cause.feature.clone())
            .map(|name| (name, false)),
    );

    let mut notes: Vec<String> = plan.notes.iter().cloned().collect();
    if !plan.skipped.is_empty() {
        let skipped = crate::model::some_of(plan.skipped.iter().map(String::as_str), 3);
        notes.push(format!(
            "skipped, as it could not be read: whether {skipped}"
        ));
    }
    if findings
        .iter()
        .all(|finding| finding.severity == crate::model::Severity::Warning)
    {
        notes.extend(foresight(&foreseen));
    }
    let fix = Fix::new(choices, plan);
    Results {
        identity: facts.identity.clone(),
        findings,
        features,
        notes,
        checked: count_permissions(plan),
        fix,
    }
}

fn foresight(foreseen: &BTreeMap<&str, BTreeSet<Permission>>) -> Option<String> {
    let commands: Vec<&str> = foreseen
        .iter()
        .rev()
        .filter(|(_, gaps)| !gaps.is_empty())
        .map(|(command, _)| *command)
        .collect();
    let example = foreseen.values().rev().flatten().next()?;
    let (names, flag) = (commands.join(" or "), commands.join(","));
    Some(format!(
        "a later {names} would be refused ({example}, for one); see --action install,{flag}"
    ))
}

fn count_permissions(plan: &Plan) -> usize {
    fn visit<'a>(
        requirement: &'a Requirement,
        user: &'a Text,
        seen: &mut HashSet<(&'a Text, &'a Access, &'a Text)>,
    ) {
        match requirement {
            Requirement::Allowed(permission) => {
                _ = seen.insert((user, permission, &permission.namespace))
            }
            Requirement::Held(accesses, namespace) => {
                seen.extend(accesses.iter().map(|access| (user, &**access, namespace)))
            }
            Requirement::InSomeNamespace(inner) | Requirement::ForSomeName(inner) => {
                visit(inner, user, seen)
            }
            Requirement::All(all) | Requirement::Either(all) => {
                all.iter().for_each(|inner| visit(inner, user, seen))
            }
            Requirement::Any { options, .. } => options
                .iter()
                .take(1)
                .for_each(|inner| visit(inner, user, seen)),
            Requirement::BoundTo(..) | Requirement::Unverifiable(_) => {}
        }
    }
    let mut seen = HashSet::new();
    plan.needs()
        .for_each(|need| visit(&need.requirement, &need.cause.user, &mut seen));
    seen.len()
}
