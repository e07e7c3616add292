//! The given values, one by one.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::input::values::overlay;

/// Places in `Settings::changed`.
pub type Selection = BTreeSet<usize>;

/// One value. A list is one value, since Helm replaces a list whole.
pub struct Setting {
    pub path: Vec<String>,
    value: Value,
}

impl Setting {
    /// How a switch nearly always looks, and how a value that adds a component never does.
    pub fn is_off(&self) -> bool {
        matches!(self.value, Value::Bool(false) | Value::Null)
    }
}

pub struct Settings {
    given: Value,
    /// All but those that equal the top chart's default.
    pub changed: Vec<Setting>,
}

impl Settings {
    pub fn new(given: Value, defaults: &Value) -> Self {
        let mut changed = Vec::new();
        collect(&given, Some(defaults), &mut Vec::new(), &mut changed);
        Self { given, changed }
    }

    /// With `--reuse-values`, the old release's values take the place of the defaults, so one that is new is unset.
    pub fn reused(old: &Value, given: Value, defaults: &Value) -> Self {
        let mut values = old.clone();
        overlay(&mut values, given);
        unset_missing(&mut values, defaults);
        Self::new(values, defaults)
    }

    /// The given values, with these back at their defaults.
    pub fn without(&self, reverted: &Selection) -> Value {
        let mut values = self.given.clone();
        for at in reverted {
            remove(&mut values, &self.changed[*at].path);
        }
        values
    }

    /// The values that are off, and the others.
    pub fn partition_off(&self, values: &Selection) -> (Selection, Selection) {
        let values = values.iter().copied();
        values.partition(|at| self.changed[*at].is_off())
    }

    /// Any value but a boolean or null may be a secret.
    pub fn describe(&self, selection: &Selection) -> String {
        let describe = |at: &usize| {
            let Setting { path, value } = &self.changed[*at];
            match value {
                Value::Bool(_) | Value::Null => format!("{} is {value}", path.join(".")),
                _ => format!("{} is not at its default", path.join(".")),
            }
        };
        let each: Vec<String> = selection.iter().map(describe).collect();
        each.join(" and ")
    }
}

fn collect(
    value: &Value,
    default: Option<&Value>,
    path: &mut Vec<String>,
    changed: &mut Vec<Setting>,
) {
    match value {
        Value::Object(fields) if !fields.is_empty() || default.is_some_and(Value::is_object) => {
            for (key, field) in fields {
                path.push(key.clone());
                let default = default.and_then(|default| default.get(key));
                collect(field, default, path, changed);
                path.pop();
            }
        }
        _ if default == Some(value) => {}
        _ => changed.push(Setting {
            path: path.clone(),
            value: value.clone(),
        }),
    }
}

/// Also removes each map that this leaves empty, which would hide a default that is no map.
fn remove(values: &mut Value, path: &[String]) {
    let (Value::Object(fields), [key, rest @ ..]) = (values, path) else {
        return;
    };
    if let Some(inner) = fields.get_mut(key) {
        remove(inner, rest);
        if rest.is_empty() || inner.as_object().is_some_and(serde_json::Map::is_empty) {
            fields.remove(key);
        }
    }
}

fn unset_missing(values: &mut Value, defaults: &Value) {
    if let (Value::Object(values), Value::Object(defaults)) = (values, defaults) {
        for (key, default) in defaults {
            unset_missing(values.entry(key).or_insert(Value::Null), default);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn all(settings: &Settings) -> Selection {
        (0..settings.changed.len()).collect()
    }

    #[test]
    fn a_value_at_its_default_is_not_changed_and_stays_given() {
        let settings = Settings::new(
            json!({"a": {"b": false}, "c": 1, "d": {}, "e": null, "f": "hunter2"}),
            &json!({"a": {"b": true}, "c": 1, "d": {"x": 1}}),
        );
        assert_eq!(
            settings.describe(&all(&settings)),
            "a.b is false and e is null and f is not at its default"
        );
        assert_eq!(settings.without(&all(&settings)), json!({"c": 1, "d": {}}));
    }

    #[test]
    fn reused_values_unset_a_new_default() {
        let settings = Settings::reused(
            &json!({"a": 1, "b": 1}),
            json!({"b": 2}),
            &json!({"a": 1, "b": 2, "new": true}),
        );
        assert_eq!(settings.describe(&all(&settings)), "new is null");
    }
}
