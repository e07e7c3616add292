//! What can be asked of a cluster, and the answers.

use std::sync::Arc;

use super::{Api, Object, Permission, RuleSet, Scope, Text, Who};

#[derive(Clone, Debug)]
pub enum Read<T> {
    Found(T),
    Absent,
    Forbidden,
    Failed(Text),
    Pending,
}

impl<T> Read<T> {
    pub fn and_then<U>(self, next: impl FnOnce(T) -> Read<U>) -> Read<U> {
        match self {
            Self::Found(found) => next(found),
            Self::Absent => Read::Absent,
            Self::Forbidden => Read::Forbidden,
            Self::Failed(cause) => Read::Failed(cause),
            Self::Pending => Read::Pending,
        }
    }
}

impl<T> From<Option<T>> for Read<T> {
    fn from(known: Option<T>) -> Self {
        known.map_or(Self::Absent, Self::Found)
    }
}

/// Whose rights a read uses. They differ only under `--as`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Reader {
    #[default]
    Identity,
    /// The kubeconfig's own user, and the checked identity if that is refused.
    Anyone,
}

/// A get, or a list if there is no name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Query {
    pub api_version: Text,
    pub kind: Text,
    pub resource: Text,
    pub scope: Scope,
    pub name: Text,
    pub selector: Text,
    pub field_selector: Text,
    pub metadata_only: bool,
    pub reader: Reader,
}

impl Query {
    pub fn new(api: &Api, scope: &Scope, name: &str) -> Self {
        Self {
            api_version: api.api_version().into(),
            kind: api.kind.clone(),
            resource: api.resource.clone(),
            scope: if api.namespaced {
                scope.clone()
            } else {
                Scope::Cluster
            },
            name: name.into(),
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Question {
    pub who: Who,
    pub permission: Permission,
}

#[derive(Clone, Debug, Default)]
pub struct Review {
    pub allowed: bool,
    /// An authorizer said no, rather than nothing.
    pub denied: bool,
    /// The server's words; none if the answer was shared with a like question.
    pub reason: Option<Text>,
}

#[derive(Clone, Debug, Default)]
pub struct RulesReview {
    pub rules: RuleSet,
    /// False if an authorizer, such as a webhook, cannot list what it allows or denies.
    pub complete: bool,
    /// Names the bindings' roles that do not exist.
    pub error: Text,
}

pub type Objects = Arc<[Arc<Object>]>;
