//! A sighting with its names traced to variables, so that it can stand for its like in other runs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::sightings::{Action, Sighting, Sightings};
use super::variables::{Variable, splits};
use crate::model::Text;

/// Sorted by preference.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Term {
    Traced {
        is_only_a_part: bool,
        variable: usize,
        before: Text,
        after: Text,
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
        let may_be_a_list = slot == 0 || matches!(sighting.action, Action::Request(_));
        let mut terms = vec![Term::Literal(name.clone())];
        for (index, variable) in self.variables.iter().enumerate() {
            for value in variable.values[run].iter().flatten() {
                let places = if !variable.is_list {
                    splits(name, value)
                } else if may_be_a_list && name == value && (slot == 0 || !name.is_empty()) {
                    vec![("", "")]
                } else {
                    Vec::new()
                };
                for (before, after) in places {
                    terms.push(Term::Traced {
                        is_only_a_part: name != value,
                        variable: index,
                        before: before.into(),
                        after: after.into(),
                    });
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
