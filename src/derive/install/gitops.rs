//! What the GitOps controllers have in common: a resource declares the install, and its status records what is there.

use std::sync::Arc;

use serde_json::Value;

use super::flux::helm::HelmRelease;
use super::flux::kustomize::Kustomization;
use super::knowledge::{Cluster, Knowledge};
use super::run::Run;
use super::{Action, Install, argocd};
use crate::derive::server::Demand;
use crate::derive::world::World;
use crate::model::{Key, Object, Read, Reader, Requirement, Scope, some_of};

pub const ARGOCD_GROUP: &str = "argoproj.io";
pub const FLUX_HELM_GROUP: &str = "helm.toolkit.fluxcd.io";
pub const FLUX_KUSTOMIZE_GROUP: &str = "kustomize.toolkit.fluxcd.io";

/// The options that only one controller has.
#[derive(Clone, Debug)]
pub enum GitOps {
    ArgoCd(Arc<argocd::Application>),
    FluxHelm(Arc<HelmRelease>),
    FluxKustomize(Arc<Kustomization>),
}

/// An Application, a HelmRelease or a Kustomization.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub key: Key,
    /// The status in the file, as `kubectl get -o yaml` prints it.
    given_status: Option<Arc<Value>>,
}

impl Declaration {
    /// `namespace` is where the resource itself lives.
    pub fn new(object: &Object, namespace: &str) -> Self {
        Self {
            key: object.key(&Scope::of(namespace)),
            given_status: status_of(object),
        }
    }

    /// The live status, or else the one in the file. It is null for a resource that no controller has seen yet.
    pub(super) fn status(&self, knowledge: Knowledge, world: &World<'_>) -> Read<Arc<Value>> {
        let live = match knowledge.cluster {
            Cluster::Live => world.facts.get(&self.key, Reader::Anyone),
            Cluster::Stock | Cluster::Any => Read::Forbidden,
        };
        match (live, &self.given_status) {
            (Read::Absent | Read::Forbidden, Some(given)) => Read::Found(given.clone()),
            (live, _) => live.and_then(|live| Read::Found(status_of(&live).unwrap_or_default())),
        }
    }
}

fn status_of(object: &Object) -> Option<Arc<Value>> {
    let status = object.body()["status"].take();
    status.is_object().then(|| Arc::new(status))
}

impl Run<'_> {
    /// Reports that `what` is not known. Only a first install is taken to have no past.
    pub(super) fn status_is_unread(&mut self, declaration: &Declaration, what: &str) {
        if self.knowledge.is_after_install() {
            return;
        }
        let key = &declaration.key;
        if self.action == Action::Install || self.knowledge.cluster != Cluster::Live {
            self.plan.notes.insert(format!(
                "the status of {key} was not read, so {what} was not checked; a status in the file of --from serves too"
            ));
            return;
        }
        let why = format!("{key} may not be read, so {what} is not known");
        let mut demand = Demand::new(
            Requirement::Unverifiable(why.into()),
            "the status lists what is installed",
        );
        demand.hint =
            Some("give --from the output of `kubectl get -o yaml`, with its status".into());
        self.need(demand, None);
    }
}

/// Whether `--from` reads this kind.
pub fn declares_an_install(object: &Object) -> bool {
    object.is(ARGOCD_GROUP, "Application")
        || object.is(FLUX_HELM_GROUP, "HelmRelease")
        || object.is(FLUX_KUSTOMIZE_GROUP, "Kustomization")
}

/// A note on the objects that have a controller install something more.
pub(super) fn unchecked_installs(install: &Install) -> Option<String> {
    let installs_more = |object: &&Arc<Object>| {
        declares_an_install(object) || object.is(ARGOCD_GROUP, "ApplicationSet")
    };
    let found = install.shipped().filter(installs_more);
    let labels: Vec<_> = found.map(|object| object.label()).collect();
    if labels.is_empty() {
        return None;
    }
    Some(format!(
        "what a controller installs for {} was not checked; check that with --from and its rendered --manifests",
        some_of(labels, 3)
    ))
}
