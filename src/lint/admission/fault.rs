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

    /// Such as `container main sets a, b`. Owners with the same fields share a clause. None if there are no fields.
    pub fn clauses(&self, verb: &str) -> Option<String> {
        let mut alike: Vec<(Vec<&str>, &[String])> = Vec::new();
        for (owner, fields) in &self.0 {
            match alike.iter_mut().find(|(_, same)| same == fields) {
                Some((owners, _)) => owners.push(owner),
                None => alike.push((vec![owner], fields)),
            }
        }
        let mut clauses = Vec::new();
        for (owners, fields) in alike {
            let each = if owners.len() > 1 { "each of " } else { "" };
            let (owners, fields) = (owners.join(", "), fields.join(", "));
            clauses.push(format!("{each}{owners} {verb} {fields}"));
        }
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
