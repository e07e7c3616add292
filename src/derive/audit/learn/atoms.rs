//! The questions that a condition can ask about a run.

use std::collections::BTreeSet;

use serde_json::Value;

use super::fields::{Field, fields};
use crate::derive::audit::Run;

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

/// From the likeliest cause of a difference. Of two that fit alike, the one that holds for more values is the safer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    Switch,
    Choice,
    Set,
    Item,
    Inverse,
    Unset,
    /// A name is seldom the cause, though whether there is one may be.
    Name,
}

/// A question about one value.
pub struct Atom {
    /// The value's path. An item counts as a key of its list.
    pub label: String,
    /// What a further run would change.
    pub subject: String,
    pub expression: String,
    pub words: String,
    pub form: Form,
    pub holds: Vec<bool>,
}

impl Atom {
    fn new(label: &str, expression: String, words: &str, form: Form, holds: Vec<bool>) -> Self {
        Self {
            label: label.into(),
            subject: label.into(),
            expression,
            words: format!("{label} {words}"),
            form,
            holds,
        }
    }

    fn with_opposite(self, expression: String, words: &str, form: Form) -> [Self; 2] {
        let holds = self.holds.iter().map(|holds| !holds).collect();
        let opposite = Self::new(&self.label, expression, words, form, holds);
        [self, opposite]
    }

    pub fn is_about(&self, topics: &[String]) -> bool {
        self.label.split('.').any(|key| {
            let key = key.to_lowercase().replace(['_', '-'], "");
            key.len() > 2 && topics.iter().any(|topic| topic.starts_with(&key))
        })
    }

    pub fn is_inside(&self, label: &str) -> bool {
        format!("{}.", self.label).starts_with(&format!("{label}."))
    }
}

/// Those that some runs answer differently from others, the likeliest causes first.
pub fn all(runs: &[Run]) -> Vec<Atom> {
    let fields = fields(runs);
    let mut atoms: Vec<Atom> = fields.iter().flat_map(of_field).collect();
    atoms.extend(of_settings(runs));
    atoms.retain(|atom| atom.holds.contains(&true) && atom.holds.contains(&false));
    for field in &fields {
        let label = field.label();
        let is_map = field.values.iter().any(|value| value.is_object());
        let is_leaf = |atom: &Atom| atom.label != label && atom.is_inside(&label);
        if is_map && atoms.iter().any(is_leaf) {
            // Setting any other key of the map would make the need vanish.
            atoms.retain(|atom| atom.label != label || atom.form != Form::Unset);
        }
    }
    atoms.sort_by_key(|atom| (atom.form, atom.label.matches('.').count()));
    atoms
}

fn of_settings(runs: &[Run]) -> Vec<Atom> {
    let label = "target_namespaces";
    let has_targets = |run: &Run| !run.setting.target_namespaces.is_empty();
    let holds = runs.iter().map(has_targets).collect();
    let mut atoms = Vec::from(
        Atom::new(label, label.into(), "is set", Form::Set, holds).with_opposite(
            format!("not {label}"),
            "is empty",
            Form::Inverse,
        ),
    );
    let apis = runs.iter().flat_map(|run| &run.setting.apis);
    for group in apis.map(|api| &api.group).collect::<BTreeSet<_>>() {
        let serves = |run: &Run| run.setting.apis.iter().any(|api| api.group == *group);
        let holds = runs.iter().map(serves).collect();
        let question = format!("cluster.serves({})", Value::from(group.as_str()));
        atoms.extend(
            Atom::new(group, question.clone(), "is served", Form::Set, holds).with_opposite(
                format!("not {question}"),
                "is not served",
                Form::Inverse,
            ),
        );
    }
    atoms
}

fn of_field(field: &Field<'_>) -> Vec<Atom> {
    if field.is_only(Value::is_boolean) {
        return switches(field);
    }
    let mut atoms = Vec::from(set_or_not(field));
    if looks_secret(&field.label()) {
        return atoms;
    }
    if field.is_only(Value::is_array) {
        atoms.extend(items(field));
    }
    atoms.extend(numbers(field));
    atoms.extend(choices(field));
    atoms
}

fn ask(
    field: &Field<'_>,
    test: &str,
    words: &str,
    form: Form,
    holds: impl Fn(&Value) -> bool,
) -> Atom {
    let holds = field.values.iter().map(|value| holds(value)).collect();
    Atom::new(
        &field.label(),
        field.expression() + test,
        words,
        form,
        holds,
    )
}

fn switches(field: &Field<'_>) -> Vec<Atom> {
    let (expression, form) = (field.expression(), Form::Switch);
    let on = ask(field, "", "is true", form, is_truthy);
    let off = ask(field, " == false", "is false", form, |value| {
        *value == false
    });
    let mut atoms = Vec::from(on.with_opposite(format!("not {expression}"), "is not true", form));
    atoms.extend(off.with_opposite(format!("{expression} != false"), "is not false", form));
    atoms
}

fn set_or_not(field: &Field<'_>) -> [Atom; 2] {
    let expression = field.expression();
    // Jinja's `if` would take 0 for not set.
    let (set, unset) = if field.is_only(Value::is_i64) {
        let set = ask(field, " is not none", "is set", Form::Set, Value::is_i64);
        (set, format!("{expression} is none"))
    } else {
        let set = ask(field, "", "is set", Form::Set, is_truthy);
        (set, format!("not {expression}"))
    };
    set.with_opposite(unset, "is not set", Form::Unset)
}

fn numbers(field: &Field<'_>) -> Vec<Atom> {
    let numbers: BTreeSet<i64> = field
        .values
        .iter()
        .filter_map(|value| value.as_i64())
        .collect();
    // A number that is left out has a default, which may lie on either side of a limit.
    let can_compare = field.values.iter().all(|value| value.is_i64());
    let mut atoms = Vec::new();
    for number in numbers {
        if can_compare {
            let (test, words) = (format!(" > {number}"), format!("is above {number}"));
            let above = ask(field, &test, &words, Form::Choice, |value| {
                value.as_i64() > Some(number)
            });
            let at_most = format!("{} <= {number}", field.expression());
            atoms.extend(above.with_opposite(
                at_most,
                &format!("is at most {number}"),
                Form::Inverse,
            ));
        } else {
            let (test, words) = (format!(" != {number}"), format!("is not {number}"));
            atoms.push(ask(field, &test, &words, Form::Inverse, |value| {
                *value != number
            }));
        }
    }
    atoms
}

fn choices(field: &Field<'_>) -> Vec<Atom> {
    let label = field.label().to_lowercase();
    let (form, opposite_form) = if label.ends_with("name") || label.ends_with("namespace") {
        (Form::Name, Form::Name)
    } else {
        (Form::Choice, Form::Inverse)
    };
    let texts = field.values.iter().filter_map(|value| value.as_str());
    let mut atoms = Vec::new();
    for choice in texts.filter(|text| is_word(text)).collect::<BTreeSet<_>>() {
        let (test, words) = (format!(" == \"{choice}\""), format!("is {choice}"));
        let is_chosen = ask(field, &test, &words, form, |value| *value == choice);
        let other = format!("{} != \"{choice}\"", field.expression());
        atoms.extend(is_chosen.with_opposite(other, &format!("is not {choice}"), opposite_form));
    }
    atoms
}

/// Whether a list has a certain item, or an entry with a certain switch, name or type.
fn items(field: &Field<'_>) -> Vec<Atom> {
    let lists = field.values.iter().filter_map(|value| value.as_array());
    let items: Vec<&Value> = lists.flatten().collect();
    // In a command line, the item after an option may be a password.
    let is_option = |item: &&Value| item.as_str().is_some_and(|text| text.starts_with('-'));
    if items.iter().any(is_option) {
        return Vec::new();
    }
    let (list, mut atoms) = (field.list_expression(), Vec::new());
    let mut seen = BTreeSet::new();
    for item in items {
        if (item.is_i64() || item.as_str().is_some_and(is_word)) && seen.insert(item.to_string()) {
            atoms.extend(has(field, &list, item, &bare(item), |other| other == item));
        }
        for (key, value) in item.as_object().into_iter().flatten() {
            // Other texts, such as the `value` of an environment variable, may be secret.
            let is_kind =
                ["name", "type"].contains(&key.as_str()) && value.as_str().is_some_and(is_word);
            let is_switch = value.is_boolean() && is_word(key) && !key.contains('.');
            let words = format!("{key}={}", bare(value));
            if (is_kind || is_switch) && seen.insert(words.clone()) {
                let column = format!("{list} | map(\"dig\", \"{key}\") | list");
                atoms.extend(has(field, &column, value, &words, |entry| {
                    entry[key] == *value
                }));
            }
        }
    }
    atoms
}

fn has(
    field: &Field<'_>,
    list: &str,
    item: &Value,
    words: &str,
    is_it: impl Fn(&Value) -> bool,
) -> [Atom; 2] {
    let label = field.label();
    let has_it = |value: &&Value| value.as_array().into_iter().flatten().any(&is_it);
    let holds = field.values.iter().map(has_it).collect();
    let mut atoms = Atom::new(
        &label,
        format!("{item} in {list}"),
        &format!("has {words}"),
        Form::Item,
        holds,
    )
    .with_opposite(
        format!("{item} not in {list}"),
        &format!("lacks {words}"),
        Form::Inverse,
    );
    for atom in &mut atoms {
        atom.label = format!("{label}.{words}");
        atom.subject = format!("the item {words} of {label}");
    }
    atoms
}

fn bare(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), String::from)
}

fn looks_secret(label: &str) -> bool {
    let label = label.to_lowercase();
    SECRET_WORDS.iter().any(|word| label.contains(word))
}

fn is_word(text: &str) -> bool {
    (1..=32).contains(&text.len())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

/// As Jinja's `if` sees it.
fn is_truthy(value: &Value) -> bool {
    minijinja::Value::from(minijinja::value::Serde(value)).is_true()
}
