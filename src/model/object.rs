//! A Kubernetes object, with the fields that any check reads lifted out.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::lenient::{self, typed};
use super::{Api, PodTemplate, Rule, Scope, Text, UnreadSchemas};

pub const RBAC_GROUP: &str = "rbac.authorization.k8s.io";

pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct Location {
    pub file: Text,
    /// Counted from 1; 0 if the file was rendered and has no lines of its own.
    pub line: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => write!(out, "{}", self.file),
            line => write!(out, "{}:{line}", self.file),
        }
    }
}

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

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Role {
    pub rules: Vec<Rule>,
    /// The selectors of an `aggregationRule`.
    pub aggregates: Option<Vec<LabelSelector>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Subject {
    #[serde(deserialize_with = "lenient::text")]
    pub api_group: Text,
    #[serde(deserialize_with = "lenient::text")]
    pub kind: Text,
    #[serde(deserialize_with = "lenient::text")]
    pub name: Text,
    #[serde(deserialize_with = "lenient::text")]
    pub namespace: Text,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Binding {
    #[serde(deserialize_with = "lenient::or_default")]
    pub role_ref: Subject,
    #[serde(deserialize_with = "lenient::or_default")]
    pub subjects: Vec<Subject>,
}

impl Binding {
    /// The role that a binding in `scope` refers to.
    pub fn role(&self, scope: &Scope) -> Key {
        let scope = if self.role_ref.kind == "Role" {
            scope
        } else {
            &Scope::Cluster
        };
        Key::new(RBAC_GROUP, &self.role_ref.kind, scope, &self.role_ref.name)
    }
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

#[derive(Clone, Debug, Default)]
pub enum Detail {
    #[default]
    None,
    Role(Role),
    Binding(Binding),
    /// What a CustomResourceDefinition serves.
    Crd(Vec<Arc<Api>>),
    Workload(PodTemplate),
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

fn detail(group: &str, kind: &str, value: &Value) -> Result<Detail> {
    Ok(match (group, kind) {
        (RBAC_GROUP, "Role" | "ClusterRole") => Detail::Role(role(value)?),
        (RBAC_GROUP, "RoleBinding" | "ClusterRoleBinding") => Detail::Binding(typed(value)?),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            Detail::Crd(defined_apis(&value["spec"]))
        }
        _ => PodTemplate::of(group, kind, value).map_or(Detail::None, Detail::Workload),
    })
}

fn role(value: &Value) -> Result<Role> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Fields {
        #[serde(default, deserialize_with = "Rule::in_manifest")]
        rules: Vec<Rule>,
        aggregation_rule: Option<k8s_openapi::api::rbac::v1::AggregationRule>,
    }
    let Fields {
        rules,
        aggregation_rule,
    } = typed(value)?;
    Ok(Role {
        rules,
        aggregates: aggregation_rule.map(|rule| rule.cluster_role_selectors.unwrap_or_default()),
    })
}

fn defined_apis(spec: &Value) -> Vec<Arc<Api>> {
    let text = |value: &Value| Text::from(lenient::string(value));
    let texts = |list: &Value| lenient::items(list).iter().map(text).collect();
    let api = |version: &Value| Api {
        group: text(&spec["group"]),
        version: text(&version["name"]),
        resource: text(&spec["names"]["plural"]),
        kind: text(&spec["names"]["kind"]),
        namespaced: spec["scope"] != "Cluster",
        subresources: version["subresources"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| name.into())
            .collect(),
        short_names: texts(&spec["names"]["shortNames"]),
        categories: texts(&spec["names"]["categories"]),
        lacks_delete: false,
    };
    lenient::items(&spec["versions"])
        .iter()
        .filter(|version| version["served"] != false)
        .map(api)
        .map(Arc::new)
        .collect()
}
