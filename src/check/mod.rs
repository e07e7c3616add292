//! Needs and answers to findings. Nothing here talks to a server: it reads `Facts`.

mod answer;
mod findings;
mod fix;
mod foresight;
mod hints;
mod history;
mod judge;
pub mod lasting;
mod partial_rights;
mod rights;
mod scenario;
mod survival;
#[cfg(test)]
mod tests;
mod timeline;

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashSet;

pub use fix::Fix;

use crate::derive::Inputs;
use crate::facts::Facts;
use crate::model::{
    Account, Change, Code, Finding, Identity, Need, Plan, RBAC_GROUP, Read, Scope, Severity,
    Stakes, Text, Who, some_of,
};
use findings::Collector;
use hints::Hints;
use history::Pending;
use judge::Choice;
use scenario::{Judged, Shortfall};

/// What a run has to say, in any format.
#[derive(Default)]
pub struct Results {
    pub identity: Identity,
    pub namespace: Text,
    /// What the installer is asked to do, such as `install web`.
    pub command: Option<String>,
    /// Sorted, each once.
    pub findings: Vec<Finding>,
    pub features: BTreeMap<Text, bool>,
    pub notes: Vec<String>,
    /// How many different permissions were needed, those of `accounts` aside.
    pub checked: usize,
    /// The other user whose permissions all of those are, if there is one.
    pub checked_user: Option<Text>,
    /// The workloads' accounts that had needs, and those that `--expect` binds.
    pub accounts: BTreeMap<Who, Account>,
    pub fix: Fix,
    /// What `-o rbac` prints, if it was asked for and the objects are known.
    pub lasting: Option<lasting::Lasting>,
    /// The run ended before it judged any need, and its one finding says why.
    pub is_unjudged: bool,
}

/// Judges the plan. It gives nothing while facts are missing.
pub fn check(inputs: &Inputs, plan: &Plan, facts: &Facts) -> Option<Results> {
    let pending_objects = inputs.pending_by_key(facts);
    let pending_rbac = pending_objects
        .iter()
        .filter(|(key, _)| key.group == RBAC_GROUP);
    let mut changes: Vec<Change> = pending_rbac
        .map(|(key, object)| Change {
            key: key.clone(),
            was: Read::Pending,
            becomes: Some(object.clone()),
        })
        .collect();
    for key in &inputs.replaced_rbac {
        if !pending_objects.contains_key(key) {
            changes.push(Change {
                key: key.clone(),
                was: Read::Pending,
                becomes: None,
            });
        }
    }
    let namespace = inputs
        .release_namespace
        .as_ref()
        .unwrap_or(&inputs.namespace);
    let release = inputs
        .replaced_release
        .as_ref()
        .map(|release| (release.as_str(), namespace.as_str()));
    let pending = Pending {
        changes: &changes,
        release,
        argocd_application: inputs.argocd_application.as_deref(),
    };
    let judged: Vec<Judged<'_>> = plan
        .scenarios
        .iter()
        .map(|scenario| Judged::new(scenario, facts, pending))
        .collect();
    let hints = Hints {
        facts: &facts.for_hints(),
        pending: &pending_objects,
        scope: Scope::of(&inputs.namespace),
        // What is pending replaces what is live, so then the live bindings are beside the point.
        searches_live: inputs.template.is_some() && pending_objects.is_empty(),
    };
    hints.ask_ahead(judged.iter().flat_map(|judged| &judged.shortfalls));
    if facts.is_waiting() {
        return None;
    }
    let mut results = Results {
        namespace: inputs.namespace.clone(),
        command: command(inputs),
        ..gather(plan, facts, judged)
    };
    hints.add_to(&mut results.findings);
    (!facts.is_waiting()).then_some(results)
}

/// Every need as a finding, as if the identity held nothing.
pub fn list(plan: &Plan, facts: &Facts) -> Results {
    gather(
        plan,
        facts,
        plan.scenarios.iter().map(Judged::with_no_rights).collect(),
    )
}

fn gather(plan: &Plan, facts: &Facts, mut judged: Vec<Judged<'_>>) -> Results {
    // These come first, so that their tables are gone before the findings are made.
    let (checked, accounts) = count_permissions(plan);
    let fix = Fix::new(take_choices(plan, &mut judged), plan);
    let shortfalls = judged.iter().flat_map(|judged| &judged.shortfalls);
    let gaps: usize = shortfalls.map(|short| short.outcome.gaps.len()).sum();
    let mut collector = Collector::new(&facts.identity, gaps.min(checked));
    let mut foreseen = foresight::Refusals::new();
    let mut not_inferred = BTreeSet::new();
    for (scenario, judged) in plan.scenarios.iter().zip(judged) {
        for Shortfall {
            need,
            outcome,
            stakes,
        } in judged.shortfalls
        {
            if let Some(command) = scenario.foresees
                && stakes == Stakes::Required
            {
                foreseen
                    .entry(command)
                    .or_default()
                    .extend(outcome.refusals().cloned());
                continue;
            }
            for gap in outcome.gaps {
                collector.add_gap(gap, &need.cause, stakes);
            }
        }
        judged
            .warnings
            .into_iter()
            .for_each(|warning| collector.add(warning));
        not_inferred.extend(judged.skipped);
    }
    plan.findings
        .iter()
        .for_each(|finding| collector.add(finding.clone()));
    for cause in facts.read_failures() {
        collector.add(Finding::unknown(Code::ReadFailed, cause));
    }
    let findings = collector.finish();

    let mut notes: Vec<String> = plan.notes.iter().cloned().collect();
    if !plan.skipped.is_empty() {
        notes.push(format!(
            "skipped, as it could not be read: whether {}",
            some_of(&plan.skipped, 3)
        ));
    }
    if !not_inferred.is_empty() {
        let codes = Vec::from_iter(not_inferred).join(", ");
        notes.push(format!(
            "skipped, as the workloads' live rights could not be seen: {codes}"
        ));
    }
    if findings
        .iter()
        .all(|finding| finding.severity == Severity::Warning)
    {
        notes.extend(foresight::note(&foreseen));
    }
    Results {
        identity: facts.identity.clone(),
        features: features(plan, &findings),
        findings,
        notes,
        checked,
        checked_user: sole_other_user(plan),
        accounts,
        fix,
        lasting: None,
        ..Results::default()
    }
}

/// What would close each gap, but for those of a command that was not asked about.
fn take_choices(plan: &Plan, judged: &mut [Judged<'_>]) -> Vec<(Who, Choice)> {
    let mut choices = Vec::new();
    for (scenario, judged) in plan.scenarios.iter().zip(judged) {
        for shortfall in &mut judged.shortfalls {
            let (who, outcome) = (&shortfall.need.cause.who, &mut shortfall.outcome);
            let own = std::mem::take(&mut outcome.choices);
            if shortfall.stakes != Stakes::Required {
                // No grant to a workload would let the caller see its rights, so only refusals are closed.
                let refusals = outcome.refusals();
                choices.extend(refusals.map(|refused| (who.clone(), vec![vec![refused.clone()]])));
            } else if scenario.foresees.is_none() {
                choices.extend(own.into_iter().map(|choice| (who.clone(), choice)));
            }
        }
    }
    choices
}

fn command(inputs: &Inputs) -> Option<String> {
    let installs = || {
        inputs
            .installs
            .iter()
            .filter(|install| !install.is_by_an_operator())
    };
    let actions = installs()
        .next()?
        .actions
        .iter()
        .map(|action| action.verb());
    let releases = installs().map(|install| &install.options.release);
    let command = format!(
        "{} {}",
        Vec::from_iter(actions).join(" and "),
        some_of(releases, 2)
    );
    Some(command.trim_end().into())
}

/// A feature is on unless a finding is about it.
fn features(plan: &Plan, findings: &[Finding]) -> BTreeMap<Text, bool> {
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
    features
}

fn count_permissions(plan: &Plan) -> (usize, BTreeMap<Who, Account>) {
    let (mut checked, mut accounts) = (0, plan.accounts.clone());
    let mut seen = HashSet::new();
    for need in plan.needs() {
        let who = &need.cause.who;
        let count = if counts_as_own(need) {
            &mut checked
        } else {
            &mut accounts.entry(who.clone()).or_default().checked
        };
        need.requirement.for_each_permission(&mut |access, scope| {
            *count += usize::from(seen.insert((who, access, scope)))
        });
    }
    (checked, accounts)
}

fn sole_other_user(plan: &Plan) -> Option<Text> {
    let mut users = plan
        .needs()
        .filter(|need| counts_as_own(need))
        .map(|need| &need.cause.who);
    let first = users.next()?;
    first
        .username()
        .filter(|_| users.all(|who| who == first))
        .cloned()
}

/// The other needs are those of the workloads' accounts.
fn counts_as_own(need: &Need) -> bool {
    need.cause.stakes == Stakes::Required || need.cause.who == Who::Own
}
