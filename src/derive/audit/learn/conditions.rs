//! Finds the condition on the values that holds in some runs and not in others.

use std::collections::BTreeSet;

use serde_json::Value;

use super::patterns::Presence;
use super::variables::{Field, fields};
use crate::derive::audit::Run;
use crate::model::some_of;

/// The value of a key with such a word in it is never written into a draft.
const SECRET_WORDS: [&str; 7] = [
    "pass",
    "secret",
    "token",
    "key",
    "credential",
    "cert",
    "private",
];

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Condition {
    /// Empty if it always holds.
    pub expression: String,
    pub words: String,
    /// What else the runs allow, and the run that would settle it.
    pub doubt: Option<String>,
}

/// From the likeliest cause of a difference.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Switch,
    Choice,
    Set,
    Inverse,
}

/// A question about one value.
struct Atom {
    label: String,
    expression: String,
    words: String,
    form: Form,
    holds: Vec<bool>,
}

pub struct Conditions<'a> {
    runs: &'a [Run],
    atoms: Vec<Atom>,
}

impl<'a> Conditions<'a> {
    pub fn new(runs: &'a [Run]) -> Self {
        let mut atoms: Vec<Atom> = fields(runs).iter().flat_map(atoms_of).collect();
        let holds = runs
            .iter()
            .map(|run| !run.setting.target_namespaces.is_empty())
            .collect();
        atoms.extend(both_ways(
            "target_namespaces",
            "target_namespaces",
            ["is set", "is empty"],
            Form::Set,
            holds,
        ));
        let groups: BTreeSet<_> = runs
            .iter()
            .flat_map(|run| &run.setting.apis)
            .map(|api| &api.group)
            .collect();
        for group in groups {
            let holds = runs
                .iter()
                .map(|run| run.setting.apis.iter().any(|api| api.group == *group))
                .collect();
            let question = format!("cluster.serves({})", Value::from(group.as_str()));
            atoms.extend(both_ways(
                group,
                &question,
                ["is served", "is not served"],
                Form::Set,
                holds,
            ));
        }
        atoms.retain(|atom| atom.holds.contains(&true) && atom.holds.contains(&false));
        atoms.sort_by_key(|atom| (atom.form, atom.label.matches('.').count()));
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

    fn doubt(
        &self,
        chosen: &Atom,
        present: &[usize],
        absent: &[usize],
        example: usize,
    ) -> Option<String> {
        let is_inside = |inner: &Atom, outer: &Atom| {
            format!("{}.", inner.label).starts_with(&format!("{}.", outer.label))
        };
        let mut rivals: Vec<&Atom> = Vec::new();
        for atom in &self.atoms {
            let fits = present.iter().all(|run| atom.holds[*run])
                && absent.iter().all(|run| !atom.holds[*run]);
            let is_new = !rivals
                .iter()
                .chain([&chosen])
                .any(|known| is_inside(atom, known) || is_inside(known, atom));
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
            chosen.label,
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
                atom.form == Form::Inverse && lost + left_over > 0,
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

impl Atom {
    fn is_about(&self, topics: &[String]) -> bool {
        self.label.split('.').any(|key| {
            let key = key.to_lowercase().replace(['_', '-'], "");
            key.len() > 2 && topics.iter().any(|topic| topic.starts_with(&key))
        })
    }
}

fn both_ways(
    label: &str,
    expression: &str,
    [yes, no]: [&str; 2],
    form: Form,
    holds: Vec<bool>,
) -> [Atom; 2] {
    let inverse = Atom {
        label: label.into(),
        expression: match expression.split_once(" == ") {
            Some((left, right)) => format!("{left} != {right}"),
            None => format!("not {expression}"),
        },
        words: format!("{label} {no}"),
        form: if form == Form::Switch {
            form
        } else {
            Form::Inverse
        },
        holds: holds.iter().map(|holds| !holds).collect(),
    };
    let plain = Atom {
        label: label.into(),
        expression: expression.into(),
        words: format!("{label} {yes}"),
        form,
        holds,
    };
    [plain, inverse]
}

fn atoms_of(field: &Field<'_>) -> Vec<Atom> {
    let (label, expression) = (field.label(), field.expression());
    let holds = |test: &dyn Fn(&Value) -> bool| {
        field
            .values
            .iter()
            .map(|value| test(value))
            .collect::<Vec<_>>()
    };
    let mut atoms = Vec::new();
    if field
        .values
        .iter()
        .all(|value| value.is_boolean() || value.is_null())
    {
        atoms.extend(both_ways(
            &label,
            &expression,
            ["is true", "is not true"],
            Form::Switch,
            holds(&is_truthy),
        ));
        let is_false = format!("{expression} == false");
        atoms.extend(both_ways(
            &label,
            &is_false,
            ["is false", "is not false"],
            Form::Switch,
            holds(&|value| *value == false),
        ));
        return atoms;
    }
    atoms.extend(both_ways(
        &label,
        &expression,
        ["is set", "is not set"],
        Form::Set,
        holds(&is_truthy),
    ));
    if is_section(field) {
        // Setting any other key of it would make the need vanish.
        atoms.retain(|atom| atom.form != Form::Inverse);
    }
    if SECRET_WORDS
        .iter()
        .any(|word| label.to_lowercase().contains(word))
    {
        return atoms;
    }
    if field.values.iter().all(|value| value.is_i64()) {
        for limit in field
            .values
            .iter()
            .filter_map(|value| value.as_i64())
            .collect::<BTreeSet<_>>()
        {
            let words = [format!("is above {limit}"), format!("is at most {limit}")];
            let is_above = holds(&|value| value.as_i64() > Some(limit));
            atoms.extend(both_ways(
                &label,
                &format!("{expression} > {limit}"),
                [&words[0], &words[1]],
                Form::Choice,
                is_above,
            ));
        }
    }
    let is_word = |text: &&str| {
        (1..=32).contains(&text.len())
            && text
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    // A name is seldom the cause, though whether there is one may be.
    let is_name = ["name", "namespace"]
        .iter()
        .any(|word| label.to_lowercase().ends_with(word));
    for choice in field
        .values
        .iter()
        .filter_map(|value| value.as_str())
        .filter(is_word)
        .collect::<BTreeSet<_>>()
    {
        let words = [format!("is {choice}"), format!("is not {choice}")];
        let form = if is_name { Form::Inverse } else { Form::Choice };
        let question = format!("{expression} == \"{choice}\"");
        atoms.extend(both_ways(
            &label,
            &question,
            [&words[0], &words[1]],
            form,
            holds(&|value| *value == choice),
        ));
    }
    atoms
}

/// A map, such as `deployment`, in which the runs set different keys.
fn is_section(field: &Field<'_>) -> bool {
    let maps = field.values.iter().filter_map(|value| value.as_object());
    let keys: BTreeSet<Vec<&String>> = maps
        .filter(|map| !map.is_empty())
        .map(|map| map.keys().collect())
        .collect();
    keys.len() > 1
}

/// As Jinja's `if` sees it.
fn is_truthy(value: &Value) -> bool {
    minijinja::Value::from(minijinja::value::Serde(value)).is_true()
}
