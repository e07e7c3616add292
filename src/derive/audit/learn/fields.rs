//! The places in the runs' values.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::derive::audit::Run;

/// One place in the values, with what each run has there.
pub struct Field<'a> {
    pub path: Vec<&'a str>,
    pub values: Vec<&'a Value>,
}

impl Field<'_> {
    pub fn label(&self) -> String {
        self.path.join(".")
    }

    fn is_always_set(&self) -> bool {
        self.values.iter().all(|value| !value.is_null())
    }

    /// Whether it is of this type wherever it is set.
    pub fn is_only(&self, is_of_type: fn(&Value) -> bool) -> bool {
        self.values
            .iter()
            .all(|value| value.is_null() || is_of_type(value))
    }

    /// The empty list where it is not set.
    pub fn list_expression(&self) -> String {
        if self.is_always_set() {
            self.expression()
        } else {
            format!("values | dig(\"{}\", [])", self.label())
        }
    }

    pub fn expression(&self) -> String {
        let is_plain = |key: &&str| {
            key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                && !key.starts_with(char::is_numeric)
        };
        if self.is_always_set() && self.path.iter().all(is_plain) {
            format!("values.{}", self.label())
        } else {
            format!("values | dig(\"{}\")", self.label())
        }
    }
}

/// Every place that some run sets, but for those that `dig` cannot reach.
pub fn fields(runs: &[Run]) -> Vec<Field<'_>> {
    fn collect<'a>(value: &'a Value, path: &[&'a str], paths: &mut BTreeSet<Vec<&'a str>>) {
        for (key, inner) in value.as_object().into_iter().flatten() {
            if !key.is_empty()
                && key
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "_-/".contains(c))
            {
                let path = [path, &[key.as_str()]].concat();
                collect(inner, &path, paths);
                paths.insert(path);
            }
        }
    }
    let mut paths = BTreeSet::new();
    for run in runs {
        collect(&run.values.given, &[], &mut paths);
    }
    let mut fields = Vec::new();
    for path in paths {
        let values = runs.iter().map(|run| {
            path.iter()
                .fold(&run.values.given, |value, key| &value[*key])
        });
        fields.push(Field {
            values: values.collect(),
            path,
        });
    }
    fields
}
