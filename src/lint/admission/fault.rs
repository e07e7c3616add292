//! The fields that one rule refuses.

use std::collections::BTreeMap;

/// By whose fields they are, such as `container main`.
#[derive(Default)]
pub struct Fields(BTreeMap<String, Vec<String>>);

impl Fields {
    pub fn add(&mut self, owner: &str, field: impl Into<String>) {
        let (fields, field) = (self.0.entry(owner.into()).or_default(), field.into());
        if fields.last() != Some(&field) {
            fields.push(field);
        }
    }

    /// One clause for each owner, such as `container main sets a, b`. None if there are no fields.
    pub fn clauses(&self, verb: &str) -> Option<String> {
        let clauses: Vec<String> = (self.0.iter())
            .map(|(owner, fields)| format!("{owner} {verb} {}", fields.join(", ")))
            .collect();
        (!clauses.is_empty()).then(|| clauses.join("; "))
    }
}

#[derive(Default)]
pub struct Faults {
    /// Set to a value that is refused.
    pub forbidden: Fields,
    /// Required and left out, so that a mutating webhook could still fill them in.
    pub unset: Fields,
}

/// The owner of the fields that are outside any container.
pub const THE_POD: &str = "the pod";
