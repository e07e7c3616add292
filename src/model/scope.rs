//! Where an object lives, a request is made or a binding applies.

use serde::{Serialize, Serializer};

use super::Text;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scope {
    #[default]
    Cluster,
    Namespace(Text),
}

impl Scope {
    pub fn of(namespace: &str) -> Self {
        Self::Namespace(namespace.into())
    }

    /// Reads a `namespace` field of the API, in which an empty one means the cluster.
    pub fn from_field(namespace: &str) -> Self {
        if namespace.is_empty() {
            Self::Cluster
        } else {
            Self::of(namespace)
        }
    }

    /// The `namespace` field of the API for this scope.
    pub fn as_field(&self) -> &str {
        self.namespace().map_or("", Text::as_str)
    }

    pub fn namespace(&self) -> Option<&Text> {
        match self {
            Self::Cluster => None,
            Self::Namespace(name) => Some(name),
        }
    }

    pub fn is_cluster(&self) -> bool {
        *self == Self::Cluster
    }

    /// Whether what is granted here also holds in `other`.
    pub fn contains(&self, other: &Self) -> bool {
        self.is_cluster() || self == other
    }

    /// The scopes whose bindings count here: the cluster, and then this namespace.
    pub fn and_above(&self) -> impl Iterator<Item = &Self> {
        let namespace = self.namespace().map(|_| self);
        std::iter::once(&Self::Cluster).chain(namespace)
    }
}

impl Serialize for Scope {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.as_field())
    }
}
