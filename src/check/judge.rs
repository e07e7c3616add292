//! Judges one requirement: met, refused or unknown, and what would close the gap.

use super::answer::{Answer, Unmet};
use super::rights::Rights;
use crate::model::{Permission, Requirement, Who};
use crate::rbac::rules::Test;

#[derive(Debug)]
pub struct Gap {
    pub permission: Option<Permission>,
    pub unmet: Unmet,
}

impl Gap {
    fn is_refusal(&self) -> bool {
        matches!(self.unmet, Unmet::Refused(_))
    }

    /// No grant is offered for a review that failed.
    fn can_be_granted(&self) -> bool {
        self.permission.is_some() && !matches!(self.unmet, Unmet::Failed(_))
    }
}

/// Sets of permissions of which any one closes a gap; the one to grant is first.
pub type Choice = Vec<Vec<Permission>>;

#[derive(Debug, Default)]
pub struct Outcome {
    pub gaps: Vec<Gap>,
    pub choices: Vec<Choice>,
    pub is_pending: bool,
}

impl Outcome {
    fn of(answer: Answer, permission: Option<&Permission>) -> Self {
        let unmet = match answer {
            Answer::Yes => return Self::default(),
            Answer::Pending => {
                return Self {
                    is_pending: true,
                    ..Self::default()
                };
            }
            Answer::No(unmet) => unmet,
        };
        let gap = Gap {
            permission: permission.cloned(),
            unmet,
        };
        let choices = match permission {
            Some(permission) if gap.can_be_granted() => vec![vec![vec![permission.clone()]]],
            _ => Vec::new(),
        };
        Self {
            gaps: vec![gap],
            choices,
            is_pending: false,
        }
    }

    pub fn is_met(&self) -> bool {
        self.gaps.is_empty() && !self.is_pending
    }

    pub fn is_refused(&self) -> bool {
        self.gaps.iter().any(Gap::is_refusal)
    }

    pub fn refusals(&self) -> impl Iterator<Item = &Permission> {
        self.gaps
            .iter()
            .filter(|gap| gap.is_refusal())
            .filter_map(|gap| gap.permission.as_ref())
    }

    fn joined(outcomes: impl IntoIterator<Item = Self>) -> Self {
        let mut joined = Self::default();
        for outcome in outcomes {
            joined.gaps.extend(outcome.gaps);
            joined.choices.extend(outcome.choices);
            joined.is_pending |= outcome.is_pending;
        }
        joined
    }

    /// Its refusals are no longer certain to matter.
    fn softened(mut self, unmet: &Unmet) -> Self {
        for gap in self.gaps.iter_mut().filter(|gap| gap.is_refusal()) {
            gap.unmet = unmet.clone();
        }
        if let Unmet::Failed(_) = unmet {
            self.choices.clear();
        }
        self
    }

    fn unverified(self, why: &str) -> Self {
        self.softened(&Unmet::Unverified(why.into()))
    }

    /// What closes all of its gaps, if granting can.
    fn grant(&self) -> Option<Vec<Permission>> {
        let can_be_granted = self.gaps.iter().all(Gap::can_be_granted);
        can_be_granted.then(|| {
            let preferred = self.choices.iter().flat_map(|choice| &choice[0]);
            let mut grant = Vec::with_capacity(preferred.clone().count());
            grant.extend(preferred.cloned());
            grant
        })
    }
}

pub struct Judge<'a> {
    /// None to judge as if nothing were held.
    pub rights: Option<&'a Rights<'a>>,
    pub who: &'a Who,
    pub moment: usize,
}

impl Judge<'_> {
    pub fn of(&self, requirement: &Requirement) -> Outcome {
        match requirement {
            Requirement::Allowed(permission) => self.permission(permission, Test::Authorizer),
            Requirement::Held(accesses, scope) => Outcome::joined(accesses.iter().map(|access| {
                self.permission(
                    &Permission {
                        access: access.clone(),
                        scope: scope.clone(),
                    },
                    Test::Escalation,
                )
            })),
            Requirement::PartOf(permission) => Outcome::of(
                self.ask(|rights| rights.holds_part_of(self.who, permission, self.moment)),
                Some(permission),
            ),
            Requirement::BoundTo(role, scope) => Outcome::of(
                self.ask(|rights| rights.is_bound_to(self.who, role, scope)),
                None,
            ),
            Requirement::InSomeNamespace(inner) => self
                .of(inner)
                .unverified("its namespace is not known, and it is not held cluster-wide"),
            Requirement::ForSomeName(inner) => self.for_some_name(inner),
            Requirement::Unverifiable(why) => Outcome::of(Answer::unverified(why.clone()), None),
            Requirement::All(all) => Outcome::joined(all.iter().map(|inner| self.of(inner))),
            Requirement::Any { options, grant } => self.any(options, *grant),
            Requirement::Either(branches) => self.either(branches),
        }
    }

    fn ask(&self, question: impl FnOnce(&Rights<'_>) -> Answer) -> Answer {
        self.rights.map_or(Answer::REFUSED, question)
    }

    fn permission(&self, permission: &Permission, test: Test) -> Outcome {
        let answer = self.ask(|rights| rights.answer(self.who, permission, test, self.moment));
        Outcome::of(answer, Some(permission))
    }

    fn for_some_name(&self, for_all_names: &Requirement) -> Outcome {
        let outcome = self.of(for_all_names);
        let Some(rights) = self.rights else {
            return outcome;
        };
        if outcome
            .refusals()
            .any(|permission| rights.may_hold_for_some_name(self.who, permission))
        {
            outcome.unverified("it is held for some names only, and the name is not known")
        } else {
            outcome
        }
    }

    /// A refusal is certain only if every branch has one.
    fn either(&self, branches: &[Requirement]) -> Outcome {
        let outcomes: Vec<Outcome> = branches.iter().map(|branch| self.of(branch)).collect();
        if outcomes.iter().all(Outcome::is_refused) {
            Outcome::joined(outcomes)
        } else {
            Outcome::joined(outcomes)
                .unverified("whether it is needed rests on state that could not be read")
        }
    }

    fn any(&self, options: &[Requirement], grant: usize) -> Outcome {
        if self.rights.is_none() {
            return self.of(&options[grant]);
        }
        let mut outcomes: Vec<Outcome> = Vec::new();
        for option in options {
            // Those up to the one that a fix grants are asked together. A later one seldom decides, so it waits for them.
            if outcomes.len() > grant && outcomes.iter().any(|outcome| outcome.is_pending) {
                break;
            }
            let outcome = self.of(option);
            if outcome.is_met() {
                return outcome;
            }
            outcomes.push(outcome);
        }
        if outcomes.iter().any(|outcome| outcome.is_pending) {
            return Outcome::of(Answer::Pending, None);
        }
        none_is_met(outcomes, grant)
    }
}

/// The outcome of alternatives of which none is met. It is a refusal only if each of them is refused.
fn none_is_met(mut outcomes: Vec<Outcome>, grant: usize) -> Outcome {
    let mut choices = Vec::new();
    if let Some(preferred) = outcomes[grant].grant() {
        let others = outcomes
            .iter()
            .enumerate()
            .filter(|(index, _)| *index != grant);
        choices.push(
            std::iter::once(preferred)
                .chain(others.filter_map(|(_, other)| other.grant()))
                .collect(),
        );
    }
    let open_gaps = outcomes
        .iter()
        .filter(|outcome| !outcome.is_refused())
        .flat_map(|outcome| &outcome.gaps);
    let worst = open_gaps
        .map(|gap| gap.unmet.clone())
        .max_by_key(|unmet| matches!(unmet, Unmet::Failed(_)));
    match worst {
        // What is not known is explained by the grant that would settle it.
        Some(unmet) => Outcome {
            choices,
            ..outcomes.swap_remove(grant)
        }
        .softened(&unmet),
        // A refusal is explained by the first option, as the server does.
        None => {
            let mut first = outcomes.swap_remove(0);
            first.gaps.retain(Gap::is_refusal);
            Outcome { choices, ..first }
        }
    }
}
