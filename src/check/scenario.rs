//! Judges the needs of one command.

use std::collections::{BTreeMap, BTreeSet};
use std::ptr;

use super::answer::Unmet;
use super::foresight;
use super::history::{History, Pending};
use super::judge::{Gap, Judge, Outcome};
use super::rights::{Purpose, Rights};
use crate::facts::Facts;
use crate::model::{
    Access, Code, Finding, Inference, Need, Permission, Reader, Requirement, Scenario, Scope,
    Stakes, Who, some_of,
};

/// A need that is not met.
pub struct Shortfall<'a> {
    pub need: &'a Need,
    pub outcome: Outcome,
    pub stakes: Stakes,
}

#[derive(Default)]
pub struct Judged<'a> {
    pub shortfalls: Vec<Shortfall<'a>>,
    pub warnings: Vec<Finding>,
    /// The codes of the inferred needs that could not be judged.
    pub skipped: BTreeSet<&'a str>,
}

impl<'a> Judged<'a> {
    /// Every need, as if nothing were held.
    pub fn with_no_rights(scenario: &'a Scenario) -> Self {
        let mut judged = Self::default();
        for need in &scenario.needs {
            judged.add(need, judge(need, None), need.cause.stakes);
        }
        judged
    }

    pub fn new(scenario: &'a Scenario, facts: &Facts, pending: Pending<'_>) -> Self {
        let for_hints = facts.for_hints();
        let history = History::new(facts, Reader::Anyone, pending, &scenario.changes);
        let rights = |facts, reader, purpose| Rights::new(history.read_by(facts, reader), purpose);
        // An installer's answers must not depend on who asks for it, but pending RBAC may be read by anyone.
        let own_reader = if pending.is_empty() {
            Reader::Identity
        } else {
            Reader::Anyone
        };
        let named = match scenario.foresees {
            Some(_) => rights(&for_hints, own_reader, Purpose::Hint),
            None => rights(facts, own_reader, Purpose::Verdict),
        };
        let workloads = rights(facts, Reader::Anyone, Purpose::Workload);
        let optional = rights(&for_hints, Reader::Anyone, Purpose::Workload);
        let inferred = rights(&for_hints, Reader::Anyone, Purpose::Hint);

        let mut likeliest = foresight::likeliest_refusals(scenario, &for_hints).into_iter();
        let foreseen_refusal = likeliest.find(|need| judge(need, Some(&named)).is_refused());

        let mut judged = Self::default();
        for need in &scenario.needs {
            let mut stakes = need.cause.stakes;
            let rights = match stakes {
                Stakes::Required if foreseen_refusal.is_some_and(|one| !ptr::eq(one, need)) => {
                    continue;
                }
                Stakes::Required => &named,
                Stakes::Expected | Stakes::Vital => &workloads,
                Stakes::Wanted => &optional,
            };
            let outcome = judge(need, Some(rights));
            if stakes == Stakes::Vital
                && outcome.is_refused()
                && holds_part_of_wildcard(need, rights, facts)
            {
                stakes = Stakes::Wanted;
            }
            if stakes == Stakes::Required && outcome.is_met() && scenario.foresees.is_none() {
                judged
                    .warnings
                    .extend(race(need, rights, scenario.earlier_changes));
            }
            judged.add(need, outcome, stakes);
        }
        for inference in &scenario.inferences {
            judged.infer(inference, &inferred);
        }
        judged
    }

    fn add(&mut self, need: &'a Need, mut outcome: Outcome, stakes: Stakes) {
        // While facts are missing the whole result is thrown away. Should one never come, its need must not pass.
        if outcome.is_pending {
            outcome.gaps.push(Gap {
                permission: None,
                unmet: Unmet::Failed("no answer came".into()),
            });
        }
        if !outcome.gaps.is_empty() {
            outcome.gaps.shrink_to_fit();
            self.shortfalls.push(Shortfall {
                need,
                outcome,
                stakes,
            });
        }
    }

    fn infer(&mut self, inference: &'a Inference, rights: &Rights<'_>) {
        let judge = |(who, requirement): &(Who, Requirement)| {
            Judge {
                rights: Some(rights),
                who,
                moment: inference.moment,
            }
            .of(requirement)
        };
        let outcomes: Vec<Outcome> = inference.needs.iter().map(judge).collect();
        if outcomes.iter().any(Outcome::is_met) {
            return;
        }
        if !outcomes.iter().all(Outcome::is_refused) {
            self.skipped.insert(&inference.warning.code);
            return;
        }
        let mut warning = inference.warning.clone();
        if inference.lists_refusals {
            warning.add_to_message(&describe(outcomes.iter().flat_map(Outcome::refusals)));
        }
        self.warnings.push(warning);
    }
}

fn judge(need: &Need, rights: Option<&Rights<'_>>) -> Outcome {
    Judge {
        rights,
        who: &need.cause.who,
        moment: need.moment,
    }
    .of(&need.requirement)
}

/// A team that will not grant a chart's wildcard grants the part that it means the workload to use.
fn holds_part_of_wildcard(need: &Need, rights: &Rights<'_>, facts: &Facts) -> bool {
    let identity = facts.identity_of(&need.cause.who);
    let home = identity
        .account()
        .map(|(namespace, _)| Scope::of(namespace));
    let (mut options, mut has_wildcard) = (Vec::new(), false);
    need.requirement.for_each_permission(&mut |access, scope| {
        has_wildcard |= access.has_wildcard();
        // The rules in a namespace include the cluster-wide ones.
        let scope = home
            .as_ref()
            .filter(|_| scope.is_cluster())
            .unwrap_or(scope);
        options.push(Requirement::PartOf(Permission {
            access: access.clone(),
            scope: scope.clone(),
        }));
    });
    let judge = Judge {
        rights: Some(rights),
        who: &need.cause.who,
        moment: need.moment,
    };
    has_wildcard && options.iter().any(|part| judge.of(part).is_met())
}

/// A warning if a need is met only through RBAC that the same command has written before.
fn race(need: &Need, rights: &Rights<'_>, start: usize) -> Option<Finding> {
    let who = &need.cause.who;
    if !rights.changes_between(who, start, need.moment) {
        return None;
    }
    let at_the_start = Judge {
        rights: Some(rights),
        who,
        moment: start,
    }
    .of(&need.requirement);
    at_the_start.is_refused().then(|| {
        let message = "the command uses rights that it has only just given to itself, and on a busy server the \
                       authorizer may not have learnt of them yet";
        Finding::warning(Code::AuthorizerRace, message)
            .with_hint("run the command again if it is refused, or grant those rights beforehand")
            .because(need.cause.clone())
    })
}

/// The permissions as few short phrases, such as `get/list pods in namespace a`.
fn describe<'a>(permissions: impl Iterator<Item = &'a Permission>) -> String {
    let mut verbs: BTreeMap<Permission, BTreeSet<&str>> = BTreeMap::new();
    for permission in permissions {
        let target = Access {
            verb: Default::default(),
            ..Access::clone(permission)
        };
        verbs
            .entry(target.within(&permission.scope))
            .or_default()
            .insert(&permission.verb);
    }
    some_of(
        verbs
            .iter()
            .map(|(target, verbs)| format!("{}{target}", Vec::from_iter(verbs.clone()).join("/"))),
        4,
    )
}
