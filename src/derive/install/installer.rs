//! The installers, their commands and flags, and the table of how they differ.

use anyhow::{Result, bail};
use clap::ValueEnum;

use crate::model::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Installer {
    Helm3,
    Helm4,
    Kubectl,
    KubectlSsa,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Action {
    Install,
    Upgrade,
    Uninstall,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Install => "install",
            Self::Upgrade => "upgrade",
            Self::Uninstall => "uninstall",
        }
    }
}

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

impl Driver {
    pub fn from_environment() -> Result<Self> {
        match std::env::var("HELM_DRIVER").unwrap_or_default().as_str() {
            "" | "secret" | "secrets" => Ok(Self::Secret),
            "configmap" | "configmaps" => Ok(Self::ConfigMap),
            other => bail!("HELM_DRIVER={other} is not modelled; secret and configmap are"),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Habits {
    pub tool: &'static str,
    pub is_helm: bool,
    /// Writes by server-side apply; otherwise it posts what is new and patches what differs.
    pub applies: bool,
    pub reads_before_writing: bool,
    pub has_watcher: bool,
}

impl Installer {
    pub const ALL: [Self; 4] = [Self::Helm3, Self::Helm4, Self::Kubectl, Self::KubectlSsa];

    pub fn habits(self) -> Habits {
        let (tool, is_helm, applies, reads_before_writing, has_watcher) = match self {
            Self::Helm3 => ("Helm", true, false, true, false),
            Self::Helm4 => ("Helm", true, true, true, true),
            Self::Kubectl => ("kubectl", false, false, true, false),
            Self::KubectlSsa => ("kubectl", false, true, false, false),
        };
        Habits {
            tool,
            is_helm,
            applies,
            reads_before_writing,
            has_watcher,
        }
    }
}

/// Named as Helm's flags are.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Empty if it is not known.
    pub release: Text,
    pub driver: Driver,
    /// Major, minor and patch, if known.
    pub helm_version: Option<[u32; 3]>,
    pub create_namespace: bool,
    pub wait: Option<Wait>,
    pub wait_for_jobs: bool,
    pub rollback_on_failure: bool,
    pub no_hooks: bool,
    pub skip_crds: bool,
    pub server_side: Option<bool>,
    pub force_replace: bool,
    pub take_ownership: bool,
    pub replace: bool,
    /// This install comes from `upgrade --install`.
    pub via_upgrade: bool,
    pub keep_history: bool,
    pub ignore_not_found: bool,
    pub history_max: Option<usize>,
    /// Derive what any such command may need, and not what this cluster's objects make of it.
    pub assume_nothing: bool,
}

impl Options {
    /// Before 4.0.5 the watcher looks at the whole cluster as soon as objects span more than one namespace.
    pub fn watches_each_namespace(&self) -> bool {
        self.helm_version.is_none_or(|version| version >= [4, 0, 5])
    }

    /// After 4.2, an uninstall leaves behind each object whose owner it cannot read.
    pub fn reads_before_deleting(&self) -> bool {
        self.helm_version
            .is_some_and(|version| version >= [4, 3, 0])
    }
}
