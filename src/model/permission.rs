//! One thing that an identity may do, and the RBAC rule that lists many.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Scope, Text, lenient};

/// A verb on a resource or URL, wherever it is. An empty part is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Access {
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub url: Text,
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub group: Text,
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub resource: Text,
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub subresource: Text,
    pub verb: Text,
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub name: Text,
}

impl Access {
    /// `resource` is written as in a rule, so it may be `pods/log`.
    pub fn new(verb: &str, group: &str, resource: &str) -> Self {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        Self {
            verb: verb.into(),
            group: group.into(),
            resource: resource.into(),
            subresource: subresource.into(),
            ..Self::default()
        }
    }

    pub fn named(self, name: &str) -> Self {
        Self {
            name: name.into(),
            ..self
        }
    }

    pub fn within(self, scope: &Scope) -> Permission {
        Permission {
            access: Arc::new(self),
            scope: scope.clone(),
        }
    }

    pub fn has_wildcard(&self) -> bool {
        [&self.verb, &self.group, &self.resource, &self.url]
            .iter()
            .any(|part| part.ends_with('*'))
    }

    /// The resource as a rule writes it.
    pub fn path(&self) -> Text {
        match self.subresource.as_str() {
            "" => self.resource.clone(),
            subresource => format!("{}/{subresource}", self.resource).into(),
        }
    }
}

/// An access in one namespace, or cluster-wide.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Permission {
    #[serde(flatten)]
    pub access: Arc<Access>,
    #[serde(
        rename = "namespace",
        default,
        skip_serializing_if = "Scope::is_cluster"
    )]
    #[schemars(with = "String")]
    pub scope: Scope,
}

impl Permission {
    pub fn moved_to(&self, scope: &Scope) -> Self {
        Self {
            access: self.access.clone(),
            scope: scope.clone(),
        }
    }

    pub fn unnamed(&self) -> Self {
        Access::clone(self).named("").within(&self.scope)
    }
}

impl Deref for Permission {
    type Target = Access;

    fn deref(&self) -> &Access {
        &self.access
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.url.is_empty() {
            return write!(out, "{} the URL {}", self.verb, self.url);
        }
        write!(out, "{} {}", self.verb, self.path())?;
        if !self.group.is_empty() {
            write!(out, " ({})", self.group)?;
        }
        if !self.name.is_empty() {
            write!(out, " named {}", self.name)?;
        }
        match &self.scope {
            Scope::Cluster => write!(out, " cluster-wide"),
            Scope::Namespace(namespace) => write!(out, " in namespace {namespace}"),
        }
    }
}

/// A rule, as in a Role.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Rule {
    #[serde(
        deserialize_with = "lenient::texts",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub api_groups: Vec<Text>,
    #[serde(
        deserialize_with = "lenient::texts",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub resources: Vec<Text>,
    #[serde(
        rename = "nonResourceURLs",
        deserialize_with = "lenient::texts",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub urls: Vec<Text>,
    #[serde(
        deserialize_with = "lenient::texts",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub resource_names: Vec<Text>,
    #[serde(deserialize_with = "lenient::texts")]
    pub verbs: Vec<Text>,
}

impl Rule {
    pub const FIELDS: [&str; 5] = [
        "apiGroups",
        "resources",
        "nonResourceURLs",
        "resourceNames",
        "verbs",
    ];

    /// Reads the rules of a manifest. Whether a stray key there is an error is up to the installer.
    pub fn in_manifest<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<Self>, D::Error> {
        let rules: Vec<serde_json::Map<String, serde_json::Value>> = lenient::or_default(from)?;
        let read = |mut fields: serde_json::Map<String, serde_json::Value>| {
            fields.retain(|key, _| Self::FIELDS.contains(&key.as_str()));
            lenient::typed(&fields.into()).map_err(serde::de::Error::custom)
        };
        rules.into_iter().map(read).collect()
    }
}
