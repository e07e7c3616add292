//! A sighting with its names traced to variables, so that it can stand for its like in other runs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::sightings::{Action, Sighting, Sightings};
use super::variables::{Variable, splits};
use crate::model::Text;

/// As in `INSTANCE-NAMESPACE-viewer`.
const VARIABLES_IN_A_NAME: usize = 2;

/// Sorted by preference.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Term {
    Traced {
        is_only_a_part: bool,
        variable: usize,
        before: Text,
        after: Box<Term>,
    },
    Literal(Text),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pattern {
    pub action: Action,
    /// As a sighting's names.
    pub terms: [Term; 3],
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Presence {
    Present,
    Absent,
    /// The run says nothing either way.
    Open,
}

pub struct Tracer<'a> {
    pub variables: &'a [Variable],
    pub sightings: &'a [Sightings],
}

impl Tracer<'_> {
    /// The patterns that together stand for every sighting. Each role comes with the patterns of its rules.
    pub fn patterns(&self) -> BTreeMap<Pattern, BTreeSet<Pattern>> {
        let mut patterns: BTreeMap<Pattern, BTreeSet<Pattern>> = BTreeMap::new();
        for (run, seen) in self.sightings.iter().enumerate() {
            let mut roles: BTreeMap<&Sighting, Pattern> = BTreeMap::new();
            // Roles sort before rules.
            for sighting in seen.keys() {
                let mut choices = [0, 1, 2].map(|slot| self.terms(sighting, slot, run));
                let Action::Rule(written, _) = &sighting.action else {
                    let pattern = self.best(&sighting.action, &choices);
                    roles.insert(sighting, pattern.clone());
                    patterns.entry(pattern).or_default();
                    continue;
                };
                let [namespace, name, _] = sighting.names.clone();
                let role = &roles[&Sighting {
                    action: Action::Role(written.clone()),
                    names: [namespace, name, Text::default()],
                }];
                choices[0] = vec![role.terms[0].clone()];
                choices[1] = vec![role.terms[1].clone()];
                patterns
                    .entry(role.clone())
                    .or_default()
                    .insert(self.best(&sighting.action, &choices));
            }
        }
        patterns
    }

    /// Every way to write one name of a sighting.
    fn terms(&self, sighting: &Sighting, slot: usize, run: usize) -> Vec<Term> {
        let name = &sighting.names[slot];
        let mut terms = self.spellings(name, run, VARIABLES_IN_A_NAME);
        if slot == 0 || matches!(sighting.action, Action::Request(_)) && !name.is_empty() {
            for (index, variable) in self.variables.iter().enumerate() {
                if variable.is_list
                    && variable.values[run]
                        .iter()
                        .flatten()
                        .any(|value| value == name)
                {
                    terms.push(Term::Traced {
                        is_only_a_part: false,
                        variable: index,
                        before: Text::default(),
                        after: Box::new(Term::Literal(Text::default())),
                    });
                }
            }
        }
        terms
    }

    /// Every way to write `text` with at most so many variables.
    fn spellings(&self, text: &str, run: usize, most: usize) -> Vec<Term> {
        let mut terms = vec![Term::Literal(text.into())];
        for (index, variable) in self.variables.iter().enumerate() {
            if variable.is_list || most == 0 {
                continue;
            }
            for value in variable.values[run].iter().flatten() {
                for (before, after) in splits(text, value) {
                    for rest in self.spellings(after, run, most - 1) {
                        terms.push(Term::Traced {
                            is_only_a_part: text != value,
                            variable: index,
                            before: before.into(),
                            after: Box::new(rest),
                        });
                    }
                }
            }
        }
        terms
    }

    /// The one that the most runs bear out.
    fn best(&self, action: &Action, [namespaces, names, inner_names]: &[Vec<Term>; 3]) -> Pattern {
        let mut candidates = Vec::new();
        for namespace in namespaces {
            for name in names {
                for inner in inner_names {
                    let terms = [namespace.clone(), name.clone(), inner.clone()];
                    let pattern = Pattern {
                        action: action.clone(),
                        terms,
                    };
                    let runs = 0..self.sightings.len();
                    let support = runs
                        .filter(|run| self.presence(&pattern, *run) == Presence::Present)
                        .count();
                    candidates.push((Reverse(support), pattern));
                }
            }
        }
        candidates
            .into_iter()
            .min()
            .expect("each name can be a literal")
            .1
    }

    pub fn presence(&self, pattern: &Pattern, run: usize) -> Presence {
        match self.instances(pattern, run) {
            Some(instances) if instances.is_empty() => Presence::Open,
            Some(instances)
                if instances
                    .iter()
                    .all(|sighting| self.sightings[run].contains_key(sighting)) =>
            {
                Presence::Present
            }
            Some(_) | None => Presence::Absent,
        }
    }

    /// What the pattern comes to with a run's values. None if it cannot be printed there.
    pub fn instances(&self, pattern: &Pattern, run: usize) -> Option<Vec<Sighting>> {
        let [namespaces, names, inner_names] = pattern
            .terms
            .each_ref()
            .map(|term| self.evaluate(term, run));
        // An empty list of names would mean every name.
        let (names, inner) = (
            names.filter(|names| !names.is_empty())?,
            inner_names?.pop()?,
        );
        let mut instances = Vec::new();
        for namespace in namespaces? {
            for name in &names {
                let names = [namespace.clone(), name.clone(), inner.clone()];
                instances.push(Sighting {
                    action: pattern.action.clone(),
                    names,
                });
            }
        }
        Some(instances)
    }

    fn evaluate(&self, term: &Term, run: usize) -> Option<Vec<Text>> {
        match term {
            Term::Literal(text) => Some(vec![text.clone()]),
            Term::Traced {
                variable,
                before,
                after,
                ..
            } => {
                let values = self.variables[*variable].values[run].as_ref()?;
                let after = self.evaluate(after, run)?.pop()?;
                Some(
                    values
                        .iter()
                        .map(|value| format!("{before}{value}{after}").into())
                        .collect(),
                )
            }
        }
    }
}

impl Term {
    pub fn variable(&self) -> Option<usize> {
        match self {
            Self::Traced { variable, .. } => Some(*variable),
            Self::Literal(_) => None,
        }
    }

    /// The term itself, and each that it goes on with.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |term| match term {
            Self::Traced { after, .. } => Some(after),
            Self::Literal(_) => None,
        })
    }
}
