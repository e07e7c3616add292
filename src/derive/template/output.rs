//! What a template renders to. A misspelt key is an error, because it would drop a need.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::model::lenient::{or_default, text, texts};
use crate::model::{Rule, Severity, Text};

/// The output of an rbac-preflight template.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Output {
    pub needs: Option<Vec<Need>>,
    /// What the template found by itself.
    pub findings: Option<Vec<Finding>>,
    /// Reported as true unless a need or a finding turns them off.
    pub features: Option<Vec<Text>>,
    /// Remarks for the report, such as what could not be checked.
    pub notes: Option<Vec<String>>,
    /// Labels for the ClusterRole of a fix.
    pub fix_labels: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Need {
    /// The cause. If it names a value by its dotted path, the report adds the line that set it.
    #[serde(deserialize_with = "text")]
    pub because: Text,
    /// Another way out.
    pub hint: Option<Text>,
    #[serde(default)]
    pub cluster_wide: bool,
    /// By default the `-n` namespace. `*` is cluster-wide; one that starts with `?` is not known yet.
    #[serde(default, deserialize_with = "listed")]
    pub namespaces: Option<Vec<Text>>,
    /// As in a Role. Each must be allowed, and its API served.
    #[serde(default, deserialize_with = "present")]
    pub rules: Option<Vec<Rule>>,
    /// Manifests that the identity writes.
    #[serde(default, deserialize_with = "present")]
    pub objects: Option<Vec<Value>>,
    /// What the identity does to `objects`; by default, create.
    pub verbs: Option<Vec<Text>>,
    /// `objects` are written by server-side apply.
    #[serde(default)]
    pub server_side: bool,
    /// APIs that must be served.
    #[serde(default, deserialize_with = "present")]
    pub apis: Option<Vec<Api>>,
    /// False if the APIs of `rules` may be missing.
    pub require_served: Option<bool>,
    /// Ask as this user, by impersonation.
    #[serde(rename = "as")]
    pub user: Option<Text>,
    /// A gap warns and reports this feature false.
    pub feature: Option<Text>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Api {
    pub group: Option<Text>,
    pub resource: Text,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Finding {
    pub severity: Severity,
    pub code: Text,
    pub message: String,
    pub because: Option<Text>,
    pub hint: Option<Text>,
    pub feature: Option<Text>,
}

/// A key under which a loop printed nothing is an empty list, not an absent key.
fn listed<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Vec<Text>>, D::Error> {
    texts(from).map(Some)
}

fn present<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Option<Vec<T>>, D::Error> {
    or_default(from).map(Some)
}
