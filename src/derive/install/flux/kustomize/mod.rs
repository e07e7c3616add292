//! Flux's kustomize-controller, after its source of version 1.9 and that of fluxcd/pkg/ssa.
//!
//! A reconciliation applies the objects in stages, prunes what left the inventory, and then checks health.

mod build;
mod health;
mod inventory;
mod marks;
mod order;
mod stage;

use std::sync::Arc;

use anyhow::Result;

pub use build::Build;
pub use health::{Health, Reference};

use crate::derive::install::gitops::{Declaration, GitOps};
use crate::derive::install::installer::Tool;
use crate::derive::install::knowledge::Knowledge;
use crate::derive::install::run::Run;
use crate::derive::install::{Action, Options};
use crate::derive::world::World;
use crate::model::{Finding, Object, Read, Reader};

/// The fields of a Kustomization that change requests.
#[derive(Debug)]
pub struct Kustomization {
    /// None without `--from`.
    pub declaration: Option<Declaration>,
    pub build: Build,
    pub prunes: bool,
    /// Deleting the Kustomization deletes its objects.
    pub deletes: bool,
    pub forces: bool,
    pub decrypts: bool,
    pub health: Health,
}

/// As `flux create kustomization --prune` makes it.
impl Default for Kustomization {
    fn default() -> Self {
        Self {
            declaration: None,
            build: Build::default(),
            prunes: true,
            deletes: true,
            forces: false,
            decrypts: false,
            health: Health::default(),
        }
    }
}

pub struct FluxKustomize(Arc<Kustomization>);

impl FluxKustomize {
    pub fn new(options: &Options) -> Self {
        if let Some(GitOps::FluxKustomize(kustomization)) = &options.gitops {
            Self(kustomization.clone())
        } else {
            Self(Arc::default())
        }
    }
}

impl Tool for FluxKustomize {
    fn name(&self) -> &'static str {
        "Flux"
    }

    fn play(&self, run: &mut Run<'_>) -> Result<()> {
        let kustomization = &*self.0;
        if run.action == Action::Uninstall {
            return kustomization.finalize(run);
        }
        let applied = kustomization.apply(run)?;
        if kustomization.prunes {
            kustomization.prune(run)?;
        }
        kustomization.check_health(run, &applied)
    }

    /// The first stage has every CRD, so only another of its kinds can come too early.
    fn kind_not_ready(&self, _run: &Run<'_>, _crd: Option<&Object>, finding: Finding) -> Finding {
        finding
    }

    /// The controller applies an object whether or not it may read it.
    fn reader(&self) -> Reader {
        Reader::Anyone
    }

    fn is_installed(&self, knowledge: Knowledge, world: &World<'_>) -> bool {
        let declaration = self.0.declaration.as_ref();
        declaration.is_some_and(|declaration| match declaration.status(knowledge, world) {
            Read::Found(status) => status["inventory"].is_object(),
            Read::Absent | Read::Forbidden | Read::Failed(_) | Read::Pending => false,
        })
    }
}
