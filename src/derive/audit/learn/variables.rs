//! What a name or a namespace can be traced to.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::fields::{Field, fields};
use super::sightings::{Action, Sightings};
use crate::derive::audit::Run;
use crate::model::Text;

/// The names that a template already sees, and Jinja's own words.
const RESERVED: &str = "values defaults given objects object namespace target_namespaces account cluster fail mutable \
                        data range dict loop self true false none and or not in is if else";

pub struct Variable {
    /// How the draft refers to it.
    pub name: String,
    /// What the draft sets that name to, if the template does not see it already.
    pub definition: Option<String>,
    /// How a comment refers to it.
    pub label: String,
    pub is_list: bool,
    /// Its strings in each run; none where it is not set.
    pub values: Vec<Option<Vec<Text>>>,
}

impl Variable {
    /// How a loop over the list refers to one item.
    pub fn item(&self) -> String {
        let name = self.name.trim_start_matches("values.");
        format!("{}_item", name.replace('.', "_"))
    }
}

/// The text before and after `value` in `name`, for each place where it stands as a word of its own.
pub fn splits<'a>(name: &'a str, value: &str) -> Vec<(&'a str, &'a str)> {
    let mut splits = Vec::new();
    for (start, _) in name.match_indices(value) {
        let (before, after) = (&name[..start], &name[start + value.len()..]);
        let is_word =
            !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric);
        if is_word && !value.is_empty() && (value.len() > 1 || is_digit(value) || name == value) {
            splits.push((before, after));
        }
    }
    splits
}

fn is_digit(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0'..=b'9'])
}

/// In the order of preference: the values, the custom resource, and only then the flags and the account.
pub fn all(runs: &[Run], sightings: &[Sightings]) -> Vec<Variable> {
    let given = |name: &str, is_list, read: &dyn Fn(&Run) -> Option<Vec<Text>>| Variable {
        name: name.into(),
        definition: None,
        label: name.into(),
        is_list,
        values: runs.iter().map(read).collect(),
    };
    let metadata = |run: &Run, key: &str| {
        Some(vec![
            run.values.objects.first()?["metadata"][key]
                .as_str()?
                .into(),
        ])
    };
    let mut context = vec![
        given("object.metadata.namespace", false, &|run| {
            metadata(run, "namespace")
        }),
        given("object.metadata.name", false, &|run| metadata(run, "name")),
    ];
    if runs
        .iter()
        .any(|run| !run.setting.target_namespaces.is_empty())
    {
        // No targets means the cluster, whose namespace is the empty one.
        context.push(given(
            "target_namespaces",
            true,
            &|run| match &run.setting.target_namespaces[..] {
                [] => Some(vec![Text::default()]),
                names => Some(names.to_vec()),
            },
        ));
    }
    context.push(given("namespace", false, &|run| {
        Some(vec![run.namespace()])
    }));
    context.push(given("account.name", false, &|run| {
        Some(vec![run.recording.identity.account()?.1.into()])
    }));
    context.retain(|variable| variable.values.iter().all(Option::is_some));

    let mut variables: Vec<Variable> = Vec::new();
    for field in fields(runs) {
        if let Some(mut variable) = of_field(&field, sightings, &context) {
            while variables.iter().any(|other| other.name == variable.name) {
                variable.name.push('_');
            }
            variables.push(variable);
        }
    }
    variables.sort_by_key(|variable| variable.is_list);
    variables.extend(context);
    variables
}

fn of_field(field: &Field<'_>, sightings: &[Sightings], context: &[Variable]) -> Option<Variable> {
    let is_list = field.values.iter().any(|value| value.is_array());
    let has_entries = field.values.iter().any(|value| value[0].is_object());
    let mut has_integers = false;
    let mut text_of = |value: &Value| {
        if let Some(number) = value.as_i64() {
            has_integers = true;
            return Some(Text::from(number.to_string()));
        }
        value.as_str().map(Text::from)
    };
    let mut values = Vec::new();
    for value in &field.values {
        values.push(match value {
            Value::Null if is_list => Some(Vec::new()),
            Value::Null => None,
            Value::Array(items) => {
                let name = |item: &Value| text_of(if has_entries { &item["name"] } else { item });
                Some(items.iter().map(name).collect::<Option<_>>()?)
            }
            _ if is_list => return None,
            Value::String(text) if text.is_empty() => None,
            _ => Some(vec![text_of(value)?]),
        });
    }
    // A digit that no run changes is in a name by chance, as a rule.
    if let Some([only]) = values[0].as_deref()
        && is_digit(only)
        && values.iter().all(|value| *value == values[0])
    {
        return None;
    }
    let mut expression = if is_list {
        field.list_expression()
    } else {
        field.expression()
    };
    if has_entries {
        expression += " | map(attribute=\"name\") | list";
    }
    if values.contains(&None)
        && let Some(default) = infer_default(&mut values, sightings, context)
    {
        // `or` would replace a 0 as well.
        expression = if has_integers {
            format!("values | dig(\"{}\", {default})", field.label())
        } else {
            format!("{expression} or {default}")
        };
    }
    if has_integers {
        expression += if is_list {
            " | map(\"string\") | list"
        } else {
            " | string"
        };
    }
    let is_short = !expression.contains(' ');
    Some(Variable {
        name: if is_short {
            expression.clone()
        } else {
            identifier(&field.path)
        },
        definition: Some(expression).filter(|_| !is_short),
        label: field.label(),
        is_list,
        values,
    })
}

fn identifier(path: &[&str]) -> String {
    let word = |keys: &[&str]| keys.join("_").replace(['-', '/'], "_");
    let is_usable = |name: &String| {
        name.len() > 4
            && !name.starts_with(char::is_numeric)
            && !RESERVED.split(' ').any(|word| word == name)
    };
    let shortest = (0..path.len())
        .rev()
        .map(|start| word(&path[start..]))
        .find(is_usable);
    shortest.unwrap_or_else(|| format!("chosen_{}", word(path)))
}

/// Fills in what stands in the value's place in the runs that leave it out, and gives the expression for that.
fn infer_default(
    values: &mut [Option<Vec<Text>>],
    sightings: &[Sightings],
    context: &[Variable],
) -> Option<String> {
    let mut holes: BTreeSet<(&Action, usize, &str, &str)> = BTreeSet::new();
    for (value, seen) in values.iter().zip(sightings) {
        let Some([value]) = value.as_deref() else {
            continue;
        };
        for sighting in seen.keys() {
            // A role's own name counts once, and not once for each of its rules.
            let first_slot = if matches!(sighting.action, Action::Rule(..)) {
                2
            } else {
                0
            };
            for (slot, name) in sighting.names.iter().enumerate().skip(first_slot) {
                holes.extend(
                    splits(name, value)
                        .into_iter()
                        .map(|(before, after)| (&sighting.action, slot, before, after)),
                );
            }
        }
    }
    // What a run that sets the value does as well is not the value's doing.
    let is_independent = |sighting| {
        values
            .iter()
            .zip(sightings)
            .any(|(value, seen)| value.is_some() && seen.contains_key(sighting))
    };
    let mut found: BTreeMap<usize, Text> = BTreeMap::new();
    for (index, seen) in sightings
        .iter()
        .enumerate()
        .filter(|(index, _)| values[*index].is_none())
    {
        let mut votes: BTreeMap<&str, usize> = BTreeMap::new();
        for sighting in seen.keys().filter(|sighting| !is_independent(*sighting)) {
            for (_, slot, before, after) in holes.iter().filter(|hole| *hole.0 == sighting.action) {
                let middle = sighting.names[*slot]
                    .strip_prefix(before)
                    .and_then(|rest| rest.strip_suffix(after));
                if let Some(middle) = middle.filter(|middle| !middle.is_empty()) {
                    *votes.entry(middle).or_default() += 1;
                }
            }
        }
        if let Some((winner, _)) = votes.into_iter().max_by_key(|(_, count)| *count) {
            found.insert(index, winner.into());
        }
    }
    let first = found.values().next()?;
    let is_constant = found.values().all(|value| value == first);
    let is_namespace = holes.iter().any(|(_, slot, ..)| *slot == 0);
    let follows = |variable: &&Variable| {
        !variable.is_list
            && found
                .iter()
                .all(|(index, value)| variable.values[*index] == Some(vec![value.clone()]))
    };
    let source = context
        .iter()
        .find(follows)
        .filter(|_| is_namespace || !is_constant);
    if source.is_none() && !is_constant {
        return None;
    }
    for (index, value) in values
        .iter_mut()
        .enumerate()
        .filter(|(_, value)| value.is_none())
    {
        *value = source.map_or(Some(vec![first.clone()]), |variable| {
            variable.values[index].clone()
        });
    }
    Some(source.map_or_else(
        || Value::from(first.as_str()).to_string(),
        |variable| variable.name.clone(),
    ))
}
