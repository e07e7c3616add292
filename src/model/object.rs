//! A Kubernetes object, with the fields that any check reads lifted out.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::detail::detail;
use super::lenient::{self, typed};
use super::{Api, Binding, Detail, Key, Location, PodTemplate, Role, Scope, Text, UnreadSchemas};

pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// The list that an object was an item of.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ListOrigin {
    pub api_version: Text,
    /// `List`, or a typed one such as `ConfigMapList`.
    pub kind: Text,
    pub annotations: BTreeMap<String, String>,
    pub location: Location,
}

/// The two occasions on which Helm deletes a release's objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    Upgrade,
    Uninstall,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    pub api_version: Text,
    pub kind: Text,
    pub name: Text,
    pub block_owner_deletion: Option<bool>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    #[serde(deserialize_with = "lenient::text")]
    pub name: Text,
    #[serde(deserialize_with = "lenient::text")]
    pub generate_name: Text,
    #[serde(deserialize_with = "lenient::text")]
    pub namespace: Text,
    #[serde(deserialize_with = "lenient::labels")]
    pub labels: BTreeMap<String, String>,
    #[serde(deserialize_with = "lenient::labels")]
    pub annotations: BTreeMap<String, String>,
    #[serde(deserialize_with = "lenient::or_default")]
    pub owner_references: Vec<Owner>,
    #[serde(deserialize_with = "lenient::texts")]
    pub finalizers: Vec<Text>,
}

/// It has no `Debug`, so that a Secret's data cannot reach a log.
#[derive(Clone, Default)]
pub struct Object {
    pub api_version: Text,
    pub kind: Text,
    pub metadata: Metadata,
    pub detail: Detail,
    /// Where it was read; none for a live object.
    pub location: Option<Location>,
    /// The file in the chart, from Helm's `# Source:` comment.
    pub chart_file: Option<Text>,
    /// The outermost list that held it.
    pub list: Option<Arc<ListOrigin>>,
    /// It comes from an OLM bundle, so OLM writes it.
    pub in_bundle: bool,
    /// The whole object as JSON, which takes a tenth of the memory of its tree.
    json: Box<str>,
    /// For a CRD that was made without its schemas. It takes the place of `json`.
    pub unread_schemas: Option<Arc<UnreadSchemas>>,
}

impl Object {
    pub fn new(value: &Value) -> Result<Self> {
        ensure!(
            value.is_object(),
            "this document is not a Kubernetes object"
        );
        let field = |name: &str| {
            value[name]
                .as_str()
                .filter(|text| !text.is_empty())
                .map(Text::from)
        };
        let Some(kind) = field("kind") else {
            bail!("this document has no kind")
        };
        let Some(api_version) = field("apiVersion") else {
            bail!("this {kind} has no apiVersion")
        };
        let metadata: Option<Metadata> =
            typed(&value["metadata"]).with_context(|| format!("{kind} metadata"))?;
        let metadata = metadata.unwrap_or_default();
        let detail = detail(split_api_version(&api_version).0, &kind, value)
            .with_context(|| format!("{kind} {}", metadata.name))?;
        let json = serde_json::to_string(value)?.into();
        Ok(Self {
            api_version,
            kind,
            metadata,
            detail,
            json,
            ..Self::default()
        })
    }

    pub fn group(&self) -> &str {
        split_api_version(&self.api_version).0
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group() == group
    }

    /// The name, or the prefix that the server makes one from.
    pub fn label(&self) -> Text {
        let name = if self.metadata.name.is_empty() {
            &self.metadata.generate_name
        } else {
            &self.metadata.name
        };
        format!("{}/{name}", self.kind).into()
    }

    pub fn key(&self, scope: &Scope) -> Key {
        Key::new(self.group(), &self.kind, scope, &self.metadata.name)
    }

    /// Its own namespace, or else `default`.
    pub fn namespace_or<'a>(&'a self, default: &'a str) -> &'a str {
        if self.metadata.namespace.is_empty() {
            default
        } else {
            &self.metadata.namespace
        }
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.metadata.annotations.get(name).map(String::as_str)
    }

    /// Whether Helm's annotations say that this object belongs to the release. An empty name matches any.
    pub fn belongs_to(&self, release: &str, namespace: &str) -> bool {
        self.annotation("meta.helm.sh/release-name")
            .is_some_and(|name| release.is_empty() || name == release)
            && self.annotation("meta.helm.sh/release-namespace") == Some(namespace)
    }

    /// Whether `helm.sh/resource-policy` saves it. Only an uninstall forgives capitals and spaces.
    pub fn is_kept_by_helm(&self, removal: Removal) -> bool {
        let policy = self
            .annotation("helm.sh/resource-policy")
            .unwrap_or_default();
        match removal {
            Removal::Upgrade => policy == "keep",
            Removal::Uninstall => policy.trim().eq_ignore_ascii_case("keep"),
        }
    }

    pub fn is_helm_hook(&self) -> bool {
        self.annotation("helm.sh/hook").is_some()
    }

    pub fn pod_template(&self) -> Option<&PodTemplate> {
        if let Detail::Workload(pod) = &self.detail {
            Some(pod)
        } else {
            None
        }
    }

    /// A workload's PodSpec; null for any other object.
    pub fn pod_spec(&self) -> Value {
        let Some(pod) = self.pod_template() else {
            return Value::Null;
        };
        self.body()
            .pointer_mut(pod.pointer)
            .map(Value::take)
            .unwrap_or_default()
    }

    pub fn role(&self) -> Option<&Role> {
        if let Detail::Role(role) = &self.detail {
            Some(role)
        } else {
            None
        }
    }

    pub fn is_aggregated(&self) -> bool {
        self.role().is_some_and(|role| role.aggregates.is_some())
    }

    pub fn binding(&self) -> Option<&Binding> {
        if let Detail::Binding(binding) = &self.detail {
            Some(binding)
        } else {
            None
        }
    }

    pub fn defined_apis(&self) -> &[Arc<Api>] {
        if let Detail::Crd(apis) = &self.detail {
            apis
        } else {
            &[]
        }
    }

    pub fn json(&self) -> &str {
        match &self.unread_schemas {
            Some(crd) => crd.json(),
            None => &self.json,
        }
    }

    pub fn json_length(&self) -> usize {
        match &self.unread_schemas {
            Some(crd) => crd.json_length,
            None => self.json.len(),
        }
    }

    /// A text that only an equal object has. Unlike `json`, it never takes any parsing.
    pub fn fingerprint(&self) -> &str {
        match &self.unread_schemas {
            Some(crd) => &crd.text,
            None => &self.json,
        }
    }

    pub fn has_same_body(&self, other: &Self) -> bool {
        self.fingerprint() == other.fingerprint()
            || self.json_length() == other.json_length() && self.json() == other.json()
    }

    pub fn body(&self) -> Value {
        serde_json::from_str(self.json()).unwrap_or_default()
    }
}
