//! A sighting with its names traced to variables, so that it can stand for its like in other runs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::sightings::{Action, Sighting, Sightings};
use super::variables::{Variable, splits};
use crate::model::Text;

/// As in `INSTANCE-NAMESPACE-viewer`.
const VARIABLES_IN_A_NAME: usize = 2;

/// Lists, by their place among the variables.
pub type Loops = BTreeSet<usize>;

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
                let mut choices = sighting
                    .names
                    .each_ref()
                    .map(|name| self.spellings(name, run, VARIABLES_IN_A_NAME));
                let Action::Rule(written, _) = &sighting.action else {
                    let pattern = self.best(&sighting.action, &choices, run);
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
                patterns.entry(role.clone()).or_default().insert(self.best(
                    &sighting.action,
                    &choices,
                    run,
                ));
            }
        }
        patterns
    }

    /// Every way to write `text` with at most so many variables.
    fn spellings(&self, text: &str, run: usize, most: usize) -> Vec<Term> {
        let mut terms = vec![Term::Literal(text.into())];
        if most == 0 {
            return terms;
        }
        for (index, variable) in self.variables.iter().enumerate() {
            for value in variable.values[run].iter().flatten() {
                // The cluster is the empty namespace, which only `target_namespaces` can name.
                let is_cluster = value.is_empty() && text.is_empty() && most == VARIABLES_IN_A_NAME;
                let places = if is_cluster {
                    vec![("", "")]
                } else {
                    splits(text, value)
                };
                for (before, after) in places {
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

    /// Of those that fit the sighting's own run, the one that the most runs bear out.
    fn best(
        &self,
        action: &Action,
        [namespaces, names, inner_names]: &[Vec<Term>; 3],
        own_run: usize,
    ) -> Pattern {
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
                    let fits = self.presence(&pattern, own_run) == Presence::Present;
                    candidates.push((Reverse((fits, support)), pattern));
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

    /// The lists that the draft must loop over. A need takes a whole list only as its namespaces or a request's names.
    pub fn loops(&self, pattern: &Pattern) -> Loops {
        let (mut seen, mut loops) = (BTreeSet::new(), Loops::new());
        for (slot, term) in pattern.terms.iter().enumerate() {
            let takes_a_list =
                slot == 0 || slot == 1 && matches!(pattern.action, Action::Request(_));
            let is_whole = matches!(
                term,
                Term::Traced {
                    is_only_a_part: false,
                    ..
                }
            );
            for list in self.lists(term) {
                let is_repeated = !seen.insert(list);
                if is_repeated || !takes_a_list || !is_whole {
                    loops.insert(list);
                }
            }
        }
        loops
    }

    pub fn lists(&self, term: &Term) -> Vec<usize> {
        let variables = term.parts().filter_map(Term::variable);
        variables
            .filter(|index| self.variables[*index].is_list)
            .collect()
    }

    /// What the pattern comes to with a run's values. None if it cannot be printed there.
    pub fn instances(&self, pattern: &Pattern, run: usize) -> Option<Vec<Sighting>> {
        let loops = self.loops(pattern);
        let parts = pattern.terms.iter().flat_map(Term::parts);
        // A variable has one value throughout an instance, wherever it stands.
        let mut choices = vec![BTreeMap::new()];
        for variable in parts.filter_map(Term::variable).collect::<BTreeSet<_>>() {
            let values = self.variables[variable].values[run].as_ref()?;
            let is_namespace = pattern.terms[0].variable() == Some(variable);
            let is_looped = loops.contains(&variable);
            // An empty name, or an empty list of names, would mean every name.
            let has_empty_name = values.iter().any(|value| value.is_empty());
            if has_empty_name && (is_looped || !is_namespace)
                || values.is_empty() && !is_looped && !is_namespace
            {
                return None;
            }
            let mut longer = Vec::new();
            for choice in &choices {
                for value in values {
                    let mut choice = choice.clone();
                    choice.insert(variable, value);
                    longer.push(choice);
                }
            }
            choices = longer;
        }
        let instances = choices.iter().map(|choice| Sighting {
            action: pattern.action.clone(),
            names: pattern.terms.each_ref().map(|term| term.evaluate(choice)),
        });
        Some(instances.collect())
    }
}

impl Term {
    fn evaluate(&self, values: &BTreeMap<usize, &Text>) -> Text {
        match self {
            Self::Literal(text) => text.clone(),
            Self::Traced {
                variable,
                before,
                after,
                ..
            } => format!("{before}{}{}", values[variable], after.evaluate(values)).into(),
        }
    }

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
