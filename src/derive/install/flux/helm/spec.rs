//! The fields of a HelmRelease's `spec` that change the controller's requests.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::drift::DriftDetection;
use crate::derive::install::compare::drop_nulls;
use crate::model::Text;
use crate::model::lenient::typed;

/// The fields that change no request of the ServiceAccount, or only what the chart renders. Any field that is neither
/// here nor in [`Spec`] is refused.
#[rustfmt::skip]
const IDLE_FIELDS: [(&str, &[&str]); 10] = [
    ("", &["chart", "chartRef", "dependsOn", "interval", "persistentClient", "postRenderStrategy", "timeout", "values", "valuesFrom"]),
    ("/install", &["disableSchemaValidation", "timeout"]),
    ("/install/strategy", &["retryInterval"]),
    ("/install/remediation", &["ignoreTestFailures"]),
    ("/upgrade", &["disableSchemaValidation", "preserveValues", "timeout"]),
    ("/upgrade/strategy", &["retryInterval"]),
    ("/upgrade/remediation", &["ignoreTestFailures"]),
    ("/test", &["ignoreFailures", "timeout"]),
    ("/rollback", &["recreate", "timeout"]),
    ("/uninstall", &["deletionPropagation", "timeout"]),
];

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Spec {
    pub release_name: Text,
    pub target_namespace: Text,
    pub storage_namespace: Text,
    pub service_account_name: Text,
    pub kube_config: Option<IgnoredAny>,
    pub suspend: bool,
    pub max_history: Option<i64>,
    pub wait_strategy: Option<Named<WaitStrategy>>,
    pub health_check_exprs: Vec<HealthCheck>,
    pub common_metadata: CommonMetadata,
    pub post_renderers: Vec<PostRenderer>,
    pub drift_detection: DriftDetection,
    pub install: Install,
    pub upgrade: Upgrade,
    pub test: Test,
    pub rollback: Rollback,
    pub uninstall: Uninstall,
}

impl Spec {
    /// Reads the `spec` of this HelmRelease.
    pub fn of(mut body: Value) -> Result<Self> {
        #[derive(Deserialize)]
        struct Resource {
            spec: Spec,
        }
        // The server drops them too.
        drop_nulls(&mut body);
        for (parent, names) in IDLE_FIELDS {
            if let Some(Value::Object(fields)) = body.pointer_mut(&format!("/spec{parent}")) {
                fields.retain(|name, _| !names.contains(&name.as_str()));
            }
        }
        Ok(typed::<Resource>(&body)?.spec)
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Named<T> {
    pub name: T,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WaitStrategy {
    Poller,
    Legacy,
}

/// Its expressions see only the object itself.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HealthCheck {
    pub api_version: Text,
    #[serde(default)]
    pub kind: Text,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CommonMetadata {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PostRenderer {
    pub kustomize: Kustomize,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Kustomize {
    pub patches: Vec<IgnoredAny>,
    pub images: Vec<IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Install {
    pub strategy: Option<Named<OnFailure>>,
    pub remediation: InstallRemediation,
    pub disable_take_ownership: bool,
    pub disable_wait: bool,
    pub disable_wait_for_jobs: bool,
    pub disable_hooks: bool,
    #[serde(rename = "disableOpenAPIValidation")]
    pub disable_openapi_validation: bool,
    pub replace: bool,
    #[serde(rename = "skipCRDs")]
    pub skip_crds: bool,
    pub crds: CrdPolicy,
    pub create_namespace: bool,
    pub server_side_apply: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Upgrade {
    pub strategy: Option<Named<OnFailure>>,
    pub remediation: UpgradeRemediation,
    pub disable_take_ownership: bool,
    pub disable_wait: bool,
    pub disable_wait_for_jobs: bool,
    pub disable_hooks: bool,
    #[serde(rename = "disableOpenAPIValidation")]
    pub disable_openapi_validation: bool,
    pub force: bool,
    pub cleanup_on_fail: bool,
    pub crds: CrdPolicy,
    pub server_side_apply: ApplyMode,
    pub chart_name_change_strategy: OnNewChartName,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Test {
    pub enable: bool,
    pub filters: Vec<Filter>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    name: Text,
    #[serde(default)]
    exclude: bool,
}

impl Test {
    pub fn selects(&self, hook: &str) -> bool {
        let filters = |exclude| {
            self.filters
                .iter()
                .filter(move |own| own.exclude == exclude)
        };
        let is_named = |exclude| filters(exclude).any(|own| own.name == hook);
        self.enable && !is_named(true) && (is_named(false) || filters(false).count() == 0)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Rollback {
    pub disable_wait: bool,
    pub disable_wait_for_jobs: bool,
    pub disable_hooks: bool,
    pub force: bool,
    pub cleanup_on_fail: bool,
    pub server_side_apply: ApplyMode,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Uninstall {
    pub disable_hooks: bool,
    pub keep_history: bool,
    pub disable_wait: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct InstallRemediation {
    pub retries: i64,
    pub remediate_last_failure: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct UpgradeRemediation {
    pub retries: i64,
    pub remediate_last_failure: bool,
    pub strategy: Remedy,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Remedy {
    #[default]
    Rollback,
    Uninstall,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum OnFailure {
    #[serde(rename = "RemediateOnFailure")]
    Remediate,
    #[serde(rename = "RetryOnFailure")]
    Retry,
}

/// The API's comment says that an upgrade skips by default, but the controller creates there too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum CrdPolicy {
    Skip,
    #[default]
    Create,
    CreateReplace,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ApplyMode {
    Enabled,
    Disabled,
    #[default]
    Auto,
}

impl ApplyMode {
    /// As Helm's `--server-side`.
    pub fn as_flag(self) -> Option<bool> {
        match self {
            Self::Enabled => Some(true),
            Self::Disabled => Some(false),
            Self::Auto => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum OnNewChartName {
    InPlaceUpdate,
    #[default]
    Reinstall,
}
