//! The installers, their commands, and what a module must say to be one.

use std::sync::Arc;

use anyhow::Result;

use super::Install;
use super::argocd::ArgoCd;
use super::flux::helm::FluxHelm;
use super::flux::kustomize::FluxKustomize;
use super::helm::{Helm, Major};
use super::knowledge::Knowledge;
use super::kubectl::Kubectl;
use super::life::Stored;
use super::options::Options;
use super::run::Run;
use crate::derive::world::World;
use crate::model::{Finding, Object, Reader};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Installer {
    Helm3,
    Helm4,
    Kubectl,
    KubectlSsa,
    ArgoCd,
    FluxHelm,
    FluxKustomize,
}

impl Installer {
    /// What `--installer` takes.
    pub const ALL: &[Self] = &[
        Self::Helm3,
        Self::Helm4,
        Self::Kubectl,
        Self::KubectlSsa,
        Self::ArgoCd,
        Self::FluxHelm,
        Self::FluxKustomize,
    ];

    /// Those that are checked when none is named.
    pub const DEFAULT: [Self; 4] = [Self::Helm3, Self::Helm4, Self::Kubectl, Self::KubectlSsa];

    pub fn name(self) -> &'static str {
        match self {
            Self::Helm3 => "helm3",
            Self::Helm4 => "helm4",
            Self::Kubectl => "kubectl",
            Self::KubectlSsa => "kubectl-ssa",
            Self::ArgoCd => "argocd",
            Self::FluxHelm => "flux-helm",
            Self::FluxKustomize => "flux-kustomize",
        }
    }

    /// Whether it stores what it has installed, and so can uninstall without manifests.
    pub fn keeps_releases(self) -> bool {
        matches!(self, Self::Helm3 | Self::Helm4 | Self::FluxHelm)
    }

    pub(super) fn tool(self, options: &Options) -> Arc<dyn Tool> {
        match self {
            Self::Helm3 => Arc::new(Helm::new(Major::V3, options)),
            Self::Helm4 => Arc::new(Helm::new(Major::V4, options)),
            Self::Kubectl => Arc::new(Kubectl::ClientSide),
            Self::KubectlSsa => Arc::new(Kubectl::ServerSide),
            Self::ArgoCd => Arc::new(ArgoCd::new(options)),
            Self::FluxHelm => Arc::new(FluxHelm::new(options)),
            Self::FluxKustomize => Arc::new(FluxKustomize::new(options)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    Install,
    Upgrade,
    Rollback,
    Uninstall,
}

impl Action {
    pub const ALL: [Self; 4] = [
        Self::Install,
        Self::Upgrade,
        Self::Rollback,
        Self::Uninstall,
    ];

    /// Whether an installer that keeps releases can do it without manifests.
    pub fn works_from_the_record(self) -> bool {
        matches!(self, Self::Rollback | Self::Uninstall)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Install => "install",
            Self::Upgrade => "upgrade",
            Self::Rollback => "rollback",
            Self::Uninstall => "uninstall",
        }
    }

    /// As a sentence has it.
    pub fn verb(self) -> &'static str {
        match self {
            Self::Rollback => "roll back",
            Self::Install | Self::Upgrade | Self::Uninstall => self.name(),
        }
    }
}

/// One installer's behaviour. The defaults are those of one that writes each object and keeps no record.
pub(super) trait Tool: Send + Sync {
    /// As messages name it.
    fn name(&self) -> &'static str;

    /// Takes the steps of the run's command, in order.
    fn play(&self, run: &mut Run<'_>) -> Result<()>;

    /// Completes the finding that a kind is resolved before `crd`, which defines it, is written.
    fn kind_not_ready(&self, run: &Run<'_>, crd: Option<&Object>, finding: Finding) -> Finding;

    /// Whose reads tell what is live. An installer that reads as the identity can see no more than the identity does.
    fn reader(&self) -> Reader {
        Reader::Identity
    }

    /// Whether its recovery from a failed install, if it has one, is an uninstall.
    fn recovers_by_uninstalling(&self) -> bool {
        true
    }

    /// Whether the input could well be meant for it, when no installer is named.
    fn suits(&self, _install: &Install) -> bool {
        true
    }

    /// Whether any install, upgrade or uninstall writes this object.
    fn writes(&self, _install: &Install, _object: &Object) -> bool {
        true
    }

    /// Whether an uninstall writes objects, which may fail whatever is granted.
    fn writes_on_uninstall(&self, _install: &Install) -> bool {
        false
    }

    /// The objects that are in the cluster once it has installed them.
    fn installed(&self, install: &Install) -> Vec<Arc<Object>> {
        install.objects.clone()
    }

    /// What it has kept of earlier commands, and may write or delete again.
    fn stored(&self, _install: &Install, _world: &World<'_>) -> Stored {
        Stored::default()
    }

    /// Whether a command may delete the object where an uninstall does not, as after a failure.
    fn may_delete(&self, _install: &Install, _object: &Object) -> bool {
        false
    }

    /// Whether its own record shows an earlier install.
    fn is_installed(&self, _knowledge: Knowledge, _world: &World<'_>) -> bool {
        false
    }
}
