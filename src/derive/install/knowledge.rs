//! What is known of the cluster when a command starts.

use std::sync::Arc;

use super::installer::Action;
use crate::derive::world::{Placed, World};
use crate::facts::Facts;
use crate::model::{Key, Object, Read, Reader};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cluster {
    /// Its objects are read, as far as the identity may.
    Live,
    /// A stock Kubernetes stands in for it. Every namespace exists, and what earlier commands left is not known.
    Stock,
    /// The answer must hold for any cluster, so nothing is known of its objects.
    Any,
}

#[derive(Clone, Copy, Debug)]
pub struct Knowledge {
    pub cluster: Cluster,
    /// An earlier command of this check has installed these manifests, and each object has changed since.
    is_after_install: bool,
    pub reader: Reader,
}

impl Knowledge {
    pub fn of(facts: &Facts, is_for_any_cluster: bool) -> Self {
        let cluster = if is_for_any_cluster {
            Cluster::Any
        } else if facts.offline {
            Cluster::Stock
        } else {
            Cluster::Live
        };
        Self {
            cluster,
            is_after_install: false,
            reader: Reader::Identity,
        }
    }

    pub fn read_by(self, reader: Reader) -> Self {
        Self { reader, ..self }
    }

    pub fn after_install(self) -> Self {
        Self {
            is_after_install: true,
            ..self
        }
    }

    pub fn is_after_install(self) -> bool {
        self.is_after_install
    }

    /// What was in the target's place before the check's first command. What cannot be known is forbidden.
    pub fn original(self, world: &World<'_>, action: Action, target: &Placed) -> Read<Arc<Object>> {
        self.original_in(&world.facts, action, target)
    }

    pub fn original_in(self, facts: &Facts, action: Action, target: &Placed) -> Read<Arc<Object>> {
        let is_served = facts
            .catalog
            .kind(&target.object.api_version, &target.key.kind)
            .is_some();
        if !is_served || target.key.name.is_empty() || self.is_after_install {
            return Read::Absent;
        }
        match self.cluster {
            Cluster::Any => Read::Forbidden,
            Cluster::Stock if action != Action::Install => Read::Forbidden,
            // A Namespace among the manifests is not one of those that are taken to exist.
            Cluster::Stock if target.key.kind == "Namespace" => Read::Absent,
            Cluster::Stock | Cluster::Live => facts.get_as(&target.api, &target.key, self.reader),
        }
    }

    /// An object that the command relies on, as it is at this step. What cannot be known is forbidden.
    pub fn find(self, world: &World<'_>, key: &Key) -> Read<Arc<Object>> {
        if self.cluster == Cluster::Live || world.written(key).is_some() {
            world.find_as(key, self.reader)
        } else {
            Read::Forbidden
        }
    }

    pub fn is_sure_of_namespace(self, world: &World<'_>, name: &str) -> bool {
        self.cluster != Cluster::Any
            && matches!(world.has_namespace(name, self.reader), Read::Found(()))
    }

    /// Discovery shows that a CRD exists, even to one who may not read it.
    pub fn is_sure_of_crd(self, world: &World<'_>, crd: &Object) -> bool {
        let mut apis = crd.defined_apis().iter();
        self.cluster != Cluster::Any
            && apis.any(|api| {
                world
                    .facts
                    .catalog
                    .resource(&api.group, &api.resource)
                    .is_some()
            })
    }
}
