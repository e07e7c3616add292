//! The order in which objects are applied. They are deleted in the reverse order.

use crate::model::{Key, Object, RBAC_GROUP};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    ClusterDefinitions,
    Classes,
    Resources,
}

impl Stage {
    pub const ALL: [Self; 3] = [Self::ClusterDefinitions, Self::Classes, Self::Resources];

    pub fn of(object: &Object) -> Self {
        match (object.group(), object.kind.as_str()) {
            ("apiextensions.k8s.io", "CustomResourceDefinition")
            | ("", "Namespace")
            | (RBAC_GROUP, "ClusterRole") => Self::ClusterDefinitions,
            (_, kind) if kind.ends_with("Class") => Self::Classes,
            _ => Self::Resources,
        }
    }
}

/// Every other kind takes the place of the empty name.
const KINDS: [&str; 26] = [
    "CustomResourceDefinition",
    "Namespace",
    "ClusterRole",
    "ClusterClass",
    "RuntimeClass",
    "PriorityClass",
    "StorageClass",
    "VolumeSnapshotClass",
    "IngressClass",
    "GatewayClass",
    "ClusterRoleBinding",
    "ResourceQuota",
    "ServiceAccount",
    "Role",
    "RoleBinding",
    "ConfigMap",
    "Secret",
    "Service",
    "LimitRange",
    "Deployment",
    "StatefulSet",
    "CronJob",
    "PodDisruptionBudget",
    "",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

/// Within one rank, a key sorts as Flux does: by group, kind, namespace and name.
pub fn position(key: &Key) -> (Option<usize>, Key) {
    let rank = |kind: &str| KINDS.iter().position(|known| *known == kind);
    (rank(&key.kind).or(rank("")), key.clone())
}
