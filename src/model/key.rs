//! The identity of an object in a cluster.

use std::fmt;

use super::{Scope, Text};

/// What makes two objects the same one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    pub group: Text,
    pub kind: Text,
    pub scope: Scope,
    pub name: Text,
}

impl Key {
    pub fn new(group: &str, kind: &str, scope: &Scope, name: &str) -> Self {
        Self {
            group: group.into(),
            kind: kind.into(),
            scope: scope.clone(),
            name: name.into(),
        }
    }

    pub fn namespace(name: &str) -> Self {
        Self::new("", "Namespace", &Scope::Cluster, name)
    }

    pub fn service_account(scope: &Scope, name: &str) -> Self {
        Self::new("", "ServiceAccount", scope, name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.kind, self.name)
    }
}
