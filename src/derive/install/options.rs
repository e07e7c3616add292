//! The flags of an installer's command that change what it needs.

use std::str::FromStr;

use anyhow::{Error, Result, bail};

use super::gitops::GitOps;
use crate::model::Text;

/// How Helm finds out that objects are ready or gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// Lists and watches every kind; Helm 4's default
    Watcher,
    /// Reads objects one by one; Helm 3's only way
    Legacy,
}

impl Wait {
    /// The value of `--wait`.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        Ok(match text {
            "watcher" | "true" => Some(Self::Watcher),
            "legacy" => Some(Self::Legacy),
            "hookOnly" | "false" => None,
            _ => bail!("--wait takes watcher, legacy or hookOnly"),
        })
    }
}

/// Where Helm keeps its releases.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Driver {
    #[default]
    Secret,
    ConfigMap,
}

/// Reads a value of `HELM_DRIVER`.
impl FromStr for Driver {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "" | "secret" | "secrets" => Ok(Self::Secret),
            "configmap" | "configmaps" => Ok(Self::ConfigMap),
            other => bail!("HELM_DRIVER={other} is not modelled; secret and configmap are"),
        }
    }
}

/// Named as Helm's flags are.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Empty if it is not known.
    pub release: Text,
    pub driver: Driver,
    /// Where the records are, if not in the namespace of the release.
    pub storage_namespace: Option<Text>,
    /// Major, minor and patch, if known.
    pub helm_version: Option<[u32; 3]>,
    pub create_namespace: bool,
    pub wait: Option<Wait>,
    pub wait_for_jobs: bool,
    pub rollback_on_failure: bool,
    pub cleanup_on_fail: bool,
    /// What a rollback goes back to, if not the revision before the last.
    pub revision: Option<u32>,
    pub no_hooks: bool,
    pub skip_crds: bool,
    pub disable_openapi_validation: bool,
    pub server_side: Option<bool>,
    pub force_replace: bool,
    pub take_ownership: bool,
    pub replace: bool,
    /// This install comes from `upgrade --install`.
    pub via_upgrade: bool,
    pub keep_history: bool,
    pub ignore_not_found: bool,
    pub history_max: Option<usize>,
    /// What the resource of `--from` sets beyond these.
    pub gitops: Option<GitOps>,
}
