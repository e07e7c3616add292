//! Values that are set after the user's own.

use std::collections::BTreeMap;

/// The keys from the top of the values.
pub type ValuePath = Vec<String>;

/// What a value's name has if it says how far a chart reaches.
const SCOPE_WORDS: [&str; 5] = ["namespace", "cluster", "scope", "globally", "watch"];

/// Each value as `--set` takes it. It comes from the chart, from this program or is the namespace's name, and so is
/// no secret of the user's.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Overrides(BTreeMap<ValuePath, String>);

impl Overrides {
    pub fn of(path: &[String], value: impl Into<String>) -> Self {
        Self(BTreeMap::from([(path.to_vec(), value.into())]))
    }

    pub fn and(&self, other: &Self) -> Self {
        Self(self.0.clone().into_iter().chain(other.0.clone()).collect())
    }

    pub fn without(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        rest.0.retain(|path, _| !other.0.contains_key(path));
        rest
    }

    pub fn each(&self) -> impl Iterator<Item = Self> {
        self.0.iter().map(|(path, value)| Self::of(path, value))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the two set one value, or one sets a part of the other's.
    pub fn overlaps(&self, other: &Self) -> bool {
        let meet = |a: &ValuePath, b: &ValuePath| a.starts_with(b) || b.starts_with(a);
        self.0
            .keys()
            .any(|own| other.0.keys().any(|path| meet(own, path)))
    }

    pub fn names_any_of(&self, words: &[&str]) -> bool {
        let mut keys = self.0.keys().flatten().map(|key| key.to_lowercase());
        keys.any(|key| words.iter().any(|word| key.contains(word)))
    }

    pub fn sets_any_of(&self, paths: &[ValuePath]) -> bool {
        paths.iter().any(|path| self.0.contains_key(path))
    }

    pub fn is_about_scope(&self) -> bool {
        self.names_any_of(&SCOPE_WORDS)
    }

    pub fn switches_off(&self) -> bool {
        self.0
            .values()
            .any(|value| value == "false" || value == "null")
    }

    /// What goes after each `--set`.
    pub fn assignments(&self) -> Vec<String> {
        let assignment = |(path, value): (&ValuePath, &String)| {
            let keys: Vec<String> = path.iter().map(|key| escaped(key, ".=[,")).collect();
            format!("{}={value}", keys.join("."))
        };
        self.0.iter().map(assignment).collect()
    }
}

impl FromIterator<Self> for Overrides {
    fn from_iter<Parts: IntoIterator<Item = Self>>(parts: Parts) -> Self {
        Self(parts.into_iter().flat_map(|part| part.0).collect())
    }
}

/// A string as a value of `--set`.
pub fn text(value: &str) -> String {
    escaped(value, ",{}")
}

pub fn list<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    let items: Vec<String> = items.into_iter().map(text).collect();
    format!("{{{}}}", items.join(","))
}

fn escaped(text: &str, special: &str) -> String {
    let mut escaped = String::new();
    for next in text.chars() {
        if next == '\\' || special.contains(next) {
            escaped.push('\\');
        }
        escaped.push(next);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::input::set;

    #[test]
    fn keys_and_values_are_read_back_as_they_were() {
        let path = ["a.b".to_owned(), r"c=[,\".to_owned()];
        let overrides =
            Overrides::of(&path, list(["x,y", "}"])).and(&Overrides::of(&["d".into()], text("{e")));
        let mut values = json!({});
        for assignment in overrides.assignments() {
            set::apply(&mut values, &assignment, set::Flag::Typed).unwrap();
        }
        assert_eq!(values, json!({"a.b": {r"c=[,\": ["x,y", "}"]}, "d": "{e"}));
    }
}
