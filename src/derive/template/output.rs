//! What a template renders to. A misspelt key is an error, because it would drop a need.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use serde_path_to_error::Segment;

use super::error::Slip;
use crate::model::lenient::{or_default, text, texts, typed};
use crate::model::{Rule, Severity, Text};
use crate::rbac::rules;

/// The output of an rbac-preflight template.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Output {
    pub needs: Option<Vec<Need>>,
    /// Requests that the operator makes and survives losing. No check asks for them; `test` takes them as covered.
    pub tolerated: Option<Vec<Need>>,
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

impl Output {
    /// Reads what a template rendered to, and refuses what would drop a need unseen.
    pub(super) fn read(rendered: &Value) -> Result<Self, Slip> {
        let output: Option<Self> = typed(rendered).map_err(|error| misfit(rendered, &error))?;
        let output = output.unwrap_or_default();
        for (index, need) in output.needs.iter().flatten().enumerate() {
            need.check().map_err(|slip| slip.inside("needs", index))?;
        }
        for (index, entry) in output.tolerated.iter().flatten().enumerate() {
            entry
                .check_as_tolerated()
                .map_err(|slip| slip.inside("tolerated", index))?;
        }
        for (index, finding) in output.findings.iter().flatten().enumerate() {
            if finding.feature.as_ref().is_some_and(is_blank) {
                return Err(Slip::new(
                    &["findings", &index.to_string(), "feature"],
                    NO_FEATURE,
                ));
            }
        }
        if output.features.iter().flatten().any(is_blank) {
            return Err(Slip::new(&["features"], EMPTY_ENTRY));
        }
        Ok(output)
    }
}

const NO_FEATURE: &str = "it is empty; print none where there is no feature";
const EMPTY_ENTRY: &str = "one of its entries is empty or null";

impl Slip {
    fn inside(self, list: &str, index: usize) -> Self {
        let path = [vec![list.into(), index.to_string()], self.path].concat();
        Self { path, ..self }
    }
}

impl Need {
    fn check_as_tolerated(&self) -> Result<(), Slip> {
        if self.objects.is_some() || self.apis.is_some() || self.feature.is_some() {
            return Err(Slip::new(
                &[] as &[&str],
                "it takes rules, and no objects, apis or feature",
            ));
        }
        self.check()
    }

    /// The path of a slip starts at the need.
    fn check(&self) -> Result<(), Slip> {
        let slip = |path: &[&str], cause: &str| Err(Slip::new(path, cause));
        if self.rules.is_none() && self.objects.is_none() && self.apis.is_none() {
            return slip(&[], "it has no rules, objects or apis");
        }
        if self.cluster_wide && self.namespaces.is_some() {
            return slip(&[], "it has both clusterWide and namespaces");
        }
        if self.feature.as_ref().is_some_and(is_blank) {
            return slip(&["feature"], NO_FEATURE);
        }
        if self.user.as_ref().is_some_and(is_blank) {
            return slip(
                &["as"],
                "it is empty; print none to ask as the run's own identity",
            );
        }
        for (key, entries) in [("namespaces", &self.namespaces), ("verbs", &self.verbs)] {
            if entries.iter().flatten().any(is_blank) {
                return slip(&[key], EMPTY_ENTRY);
            }
        }
        if self.server_side && self.objects.is_none() {
            return slip(
                &["serverSide"],
                "it applies to objects, and the need has none",
            );
        }
        match (&self.objects, &self.verbs) {
            (Some(objects), Some(verbs)) if verbs.is_empty() && !objects.is_empty() => {
                return slip(
                    &["verbs"],
                    "it is empty, so nothing would be asked for the objects",
                );
            }
            (None, Some(verbs)) if !verbs.is_empty() => {
                return slip(
                    &["verbs"],
                    "it applies to objects, and the need has none; a rule has its own verbs",
                );
            }
            _ => {}
        }
        for (index, rule) in self.rules.iter().flatten().enumerate() {
            let index = index.to_string();
            if let Some(fault) = rules::invalidity(rule, false) {
                return slip(&["rules", &index], fault);
            }
            for (key, entries) in [
                ("verbs", &rule.verbs),
                ("resources", &rule.resources),
                ("nonResourceURLs", &rule.urls),
            ] {
                if entries.iter().any(is_blank) {
                    return slip(&["rules", &index, key], EMPTY_ENTRY);
                }
            }
        }
        Ok(())
    }
}

fn is_blank(text: &Text) -> bool {
    text.trim().is_empty()
}

/// `typed` words its error without the value. Reading once more gives the steps of its path.
fn misfit(rendered: &Value, error: &anyhow::Error) -> Slip {
    let mut slip = Slip {
        path: Vec::new(),
        cause: error.to_string(),
    };
    if let Err(located) = serde_path_to_error::deserialize::<_, Output>(rendered) {
        for step in located.path() {
            match step {
                Segment::Seq { index } => slip.path.push(index.to_string()),
                Segment::Map { key } => slip.path.push(key.clone()),
                Segment::Enum { .. } | Segment::Unknown => break,
            }
        }
        let prefix = format!("{}: ", located.path());
        slip.cause = slip.cause.trim_start_matches(&prefix).into();
    }
    slip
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
