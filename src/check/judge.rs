//! Judges one requirement: met, refused or unknown, and what would close the gap.

use super::rights::{Answer, Rights};
use crate::model::{Permission, Requirement, Text};
use crate::rbac::rules::Test;

#[derive(Clone, PartialEq, Eq)]
pub enum Doubt {
    /// With what is known about why.
    Refused(Option<Text>),
    /// It rests on something that could not be seen.
    Unverified(Text),
    /// The review itself failed.
    Failed(Text),
}

pub struct Gap {
    pub permission: Option<Permission>,
    pub doubt: Doubt,
}

/// Sets of permissions of which any one closes a gap; the one to grant is first.
pub type Choice = Vec<Vec<Permission>>;

#[derive(Default)]
pub struct Outcome {
    pub gaps: Vec<Gap>,
    pub choices: Vec<Choice>,
    pub is_pending: bool,
}

impl Outcome {
    fn gap(permission: Option<&Permission>, doubt: Doubt) -> Self {
        let grant = permission.filter(|_| !matches!(doubt, Doubt::Failed(_)));
        let choices = grant
            .map(|permission| vec![vec![permission.clone()]])
            .into_iter()
            .collect();
        Self {
            gaps: vec![Gap {
                permission: permission.cloned(),
                doubt,
            }],
            choices,
            is_pending: false,
        }
    }

    fn of(answer: Answer, permission: Option<&Permission>) -> Self {
        match answer {
            Answer::Yes => Self::default(),
            Answer::Pending => Self {
                is_pending: true,
                ..Self::default()
            },
            Answer::No(doubt) => Self::gap(permission, doubt),
        }
    }

    pub fn is_met(&self) -> bool {
        self.gaps.is_empty() && !self.is_pending
    }

    fn is_refused(&self) -> bool {
        self.gaps
            .iter()
            .any(|gap| matches!(gap.doubt, Doubt::Refused(_)))
    }

    pub fn refusals(&self) -> impl Iterator<Item = &Permission> {
        self.gaps
            .iter()
            .filter(|gap| matches!(gap.doubt, Doubt::Refused(_)))
            .filter_map(|gap| gap.permission.as_ref())
    }

    fn join(mut self, other: Self) -> Self {
        self.gaps.extend(other.gaps);
        self.choices.extend(other.choices);
        self.is_pending |= other.is_pending;
        self
    }

    /// Its refusals are no longer certain to matter.
    fn softened(mut self, doubt: &Doubt) -> Self {
        self.gaps
            .iter_mut()
            .filter(|gap| matches!(gap.doubt, Doubt::Refused(_)))
            .for_each(|gap| gap.doubt = doubt.clone());
        if let Doubt::Failed(_) = doubt {
            self.choices.clear();
        }
        self
    }

    /// What closes all of its gaps, if granting can.
    fn grant(&self) -> Option<Vec<Permission>> {
        let can_be_granted =
            |gap: &Gap| gap.permission.is_some() && !matches!(gap.doubt, Doubt::Failed(_));
        self.gaps.iter().all(can_be_granted).then(|| {
            self.choices
                .iter()
                .flat_map(|choice| choice[0].clone())
                .collect()
        })
    }
}

pub struct Judge<'a> {
    /// None to judge as if nothing were held.
    pub rights: Option<&'a Rights<'a>>,
    pub user: &'a Text,
    pub moment: usize,
}

impl Judge<'_> {
    pub fn of(&self, requirement: &Requirement) -> Outcome {
        let unverified = |why: &str| Doubt::Unverified(why.into());
        match requirement {
            Requirement::Allowed(permission) => self.permission(permission, Test::Authorizer),
            Requirement::Held(accesses, namespace) => {
                let each = accesses.iter().map(|access| Permission {
                    access: access.clone(),
                    namespace: namespace.clone(),
                });
                each.map(|permission| self.permission(&permission, Test::Escalation))
                    .fold(Outcome::default(), Outcome::join)
            }
            Requirement::BoundTo(role, namespace) => {
                let answer = self
                    .rights
                    .map(|rights| rights.is_bound_to(self.user, role, namespace));
                Outcome::of(answer.unwrap_or(Answer::REFUSED), None)
            }
            Requirement::InSomeNamespace(inner) => self.of(inner).softened(&unverified(
                "its namespace is not known, and it is not held cluster-wide",
            )),
            Requirement::ForSomeName(inner) => {
                let outcome = self.of(inner);
                let has_some = |permission: &Permission| {
                    self.rights
                        .is_some_and(|it| it.holds_for_some_name(self.user, permission))
                };
                let may_be_held = outcome.refusals().any(has_some);
                match may_be_held {
                    true => outcome.softened(&unverified(
                        "it is held for some names only, and the name is not known",
                    )),
                    false => outcome,
                }
            }
            Requirement::Unverifiable(why) => Outcome::gap(None, unverified(why)),
            Requirement::All(all) => all
                .iter()
                .map(|inner| self.of(inner))
                .fold(Outcome::default(), Outcome::join),
            Requirement::Any { options, grant } => self.any(options, *grant),
            Requirement::Either(branches) => {
                let outcomes: Vec<Outcome> =
                    branches.iter().map(|branch| self.of(branch)).collect();
                let is_certain = outcomes.iter().all(Outcome::is_refused);
                let outcome = outcomes.into_iter().fold(Outcome::default(), Outcome::join);
                match is_certain {
                    true => outcome,
                    false => outcome.softened(&unverified(
                        "whether it is needed rests on state that could not be read",
                    )),
                }
            }
        }
    }

    fn permission(&self, permission: &Permission, test: Test) -> Outcome {
        let answer = self
            .rights
            .map(|rights| rights.answer(self.user, permission, test, self.moment));
        Outcome::of(answer.unwrap_or(Answer::REFUSED), Some(permission))
    }

    fn any(&self, options: &[Requirement], grant: usize) -> Outcome {
        if self.rights.is_none() {
            return self.of(&options[grant]);
        }
        let mut outcomes = Vec::new();
        for option in options {
            // The first two are asked together. Any further one is costly and seldom decides, so it waits for them.
            if outcomes.len() >= 2 && outcomes.iter().any(|outcome: &Outcome| outcome.is_pending) {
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
        let others = outcomes
            .iter()
            .enumerate()
            .filter(|(index, _)| *index != grant);
        let choice: Choice = match outcomes[grant].grant() {
            Some(preferred) => std::iter::once(preferred)
                .chain(others.filter_map(|(_, it)| it.grant()))
                .collect(),
            None => Vec::new(),
        };
        let open = outcomes
            .iter()
            .filter(|outcome| !outcome.is_refused())
            .flat_map(|outcome| &outcome.gaps);
        let doubt = open
            .map(|gap| gap.doubt.clone())
            .max_by_key(|doubt| matches!(doubt, Doubt::Failed(_)));
        // A refusal is explained by the first option, as the server does; a doubt, by the grant that would settle it.
        let mut outcome = outcomes.swap_remove(if doubt.is_some() { grant } else { 0 });
        outcome
            .gaps
            .retain(|gap| doubt.is_some() || matches!(gap.doubt, Doubt::Refused(_)));
        outcome.choices = Some(choice)
            .into_iter()
            .filter(|choice| !choice.is_empty())
            .collect();
        if let Some(doubt) = &doubt {
            outcome.softened(doubt)
        } else {
            outcome
        }
    }
}
