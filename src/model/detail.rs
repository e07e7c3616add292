//! The fields that checks read from particular kinds: roles, bindings, CRDs and workloads.

use std::sync::Arc;

use anyhow::Result;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde_json::Value;

use super::lenient::{self, typed};
use super::{Api, Key, PodTemplate, Rule, Scope, Text};

pub const RBAC_GROUP: &str = "rbac.authorization.k8s.io";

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

pub fn detail(group: &str, kind: &str, value: &Value) -> Result<Detail> {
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
