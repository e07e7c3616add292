//! Finds the condition on the values that holds in some runs and not in others.

use super::atoms::{self, Atom, Form};
use super::patterns::Presence;
use crate::derive::audit::Run;
use crate::model::some_of;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Condition {
    /// Empty if it always holds.
    pub expression: String,
    pub words: String,
    /// What else the runs allow, and the run that would settle it.
    pub doubt: Option<String>,
}

pub struct Conditions<'a> {
    runs: &'a [Run],
    atoms: Vec<Atom>,
}

impl<'a> Conditions<'a> {
    pub fn new(runs: &'a [Run]) -> Self {
        let atoms = atoms::all(runs);
        Self { runs, atoms }
    }

    /// `topics` are lower-case words for what is needed. A value that is called so is the likelier cause.
    pub fn explain(&self, presence: &[Presence], topics: &[String]) -> Condition {
        let runs_with = |wanted| (0..presence.len()).filter(move |run| presence[*run] == wanted);
        let present: Vec<usize> = runs_with(Presence::Present).collect();
        // No condition can leave out a run whose values are those of one that has the need.
        let differ = |one: usize, other: usize| {
            self.atoms
                .iter()
                .any(|atom| atom.holds[one] && !atom.holds[other])
        };
        let absent: Vec<usize> = runs_with(Presence::Absent)
            .filter(|run| present.iter().all(|other| differ(*other, *run)))
            .collect();
        if absent.is_empty() {
            return Condition::default();
        }
        let mut atoms: Vec<&Atom> = self.atoms.iter().collect();
        atoms.sort_by_key(|atom| !atom.is_about(topics));

        let mut clauses: Vec<Vec<&Atom>> = Vec::new();
        let mut doubts = Vec::new();
        let mut unexplained = present;
        while let Some(&example) = unexplained.first() {
            let clause = clause(&atoms, &unexplained, &absent);
            let (explained, rest): (Vec<usize>, _) = unexplained
                .iter()
                .partition(|run| clause.iter().all(|atom| atom.holds[**run]));
            for chosen in &clause {
                let others_hold = |run: &&usize| {
                    clause
                        .iter()
                        .all(|atom| atom.label == chosen.label || atom.holds[**run])
                };
                let excluded: Vec<usize> = absent.iter().filter(others_hold).copied().collect();
                doubts.extend(self.doubt(chosen, &explained, &excluded, example));
                doubts.extend(self.doubt_of_unset(chosen, &absent));
            }
            clauses.push(clause);
            unexplained = rest;
        }
        let join = |part: fn(&Atom) -> &str, or: &str| {
            let clauses = clauses.iter().map(|clause| {
                clause
                    .iter()
                    .map(|atom| part(atom))
                    .collect::<Vec<_>>()
                    .join(" and ")
            });
            clauses.collect::<Vec<_>>().join(or)
        };
        Condition {
            expression: join(|atom| &atom.expression, " or "),
            words: join(|atom| &atom.words, ", or "),
            doubt: Some(doubts.join("\n   ")).filter(|text| !text.is_empty()),
        }
    }

    /// "Is not set" speaks for every value, of which the runs tried a few.
    fn doubt_of_unset(&self, chosen: &Atom, absent: &[usize]) -> Option<String> {
        if chosen.form != Form::Unset {
            return None;
        }
        let base = absent.iter().find(|run| !chosen.holds[**run])?;
        Some(format!(
            "The runs cannot tell whether every value of {0} does without this.\n   Add a run like {1}, with another value of {0}.",
            chosen.subject, self.runs[*base].name,
        ))
    }

    fn doubt(
        &self,
        chosen: &Atom,
        present: &[usize],
        absent: &[usize],
        example: usize,
    ) -> Option<String> {
        let mut rivals: Vec<&Atom> = Vec::new();
        for atom in &self.atoms {
            let fits = present.iter().all(|run| atom.holds[*run])
                && absent.iter().all(|run| !atom.holds[*run]);
            let is_new = !rivals
                .iter()
                .chain([&chosen])
                .any(|known| atom.is_inside(&known.label) || known.is_inside(&atom.label));
            if fits && is_new {
                rivals.push(atom);
            }
        }
        let base = absent.first().filter(|_| !rivals.is_empty())?;
        Some(format!(
            "The runs cannot tell \"{}\" from: {}.\n   Add a run like {}, with only {} as in {}.",
            chosen.words,
            some_of(rivals.iter().map(|atom| &atom.words), 6).replace(", ", ",\n     "),
            self.runs[*base].name,
            chosen.subject,
            self.runs[example].name,
        ))
    }
}

/// Atoms that all hold in the first of `present`, in as many of the others as can be, and together in none of `absent`.
fn clause<'a>(atoms: &[&'a Atom], present: &[usize], absent: &[usize]) -> Vec<&'a Atom> {
    let (mut kept, mut left) = (present.to_vec(), absent.to_vec());
    let mut clause = Vec::new();
    while !left.is_empty() {
        let count = |atom: &Atom, runs: &[usize], holds| {
            runs.iter().filter(|run| atom.holds[**run] == holds).count()
        };
        let useful = atoms
            .iter()
            .filter(|atom| atom.holds[present[0]] && count(atom, &left, false) > 0);
        // Best is an exact fit, then a value that is necessary or sufficient by itself.
        let cost = |atom: &&&Atom| {
            let (lost, left_over) = (count(atom, &kept, false), count(atom, &left, true));
            (
                lost > 0 && left_over > 0,
                lost + left_over > 0,
                atom.form >= Form::Inverse && lost + left_over > 0,
                lost + left_over,
            )
        };
        let best = *useful
            .min_by_key(cost)
            .expect("these runs differ in some value");
        kept.retain(|run| best.holds[*run]);
        left.retain(|run| best.holds[*run]);
        clause.push(best);
    }
    clause
}
