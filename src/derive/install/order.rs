//! When Helm handles each object of a chart.

use std::sync::Arc;

use crate::model::Object;

/// Helm installs these kinds in this order, and then all others by name.
const KINDS: [&str; 33] = [
    "PriorityClass",
    "Namespace",
    "NetworkPolicy",
    "ResourceQuota",
    "LimitRange",
    "PodSecurityPolicy",
    "PodDisruptionBudget",
    "ServiceAccount",
    "Secret",
    "ConfigMap",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleBinding",
    "Role",
    "RoleBinding",
    "Service",
    "DaemonSet",
    "Pod",
    "ReplicationController",
    "ReplicaSet",
    "Deployment",
    "HorizontalPodAutoscaler",
    "StatefulSet",
    "Job",
    "CronJob",
    "IngressClass",
    "Ingress",
    "APIService",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// From a chart's `crds/` folder.
    Crds,
    Hook,
    Ordinary,
}

impl Stage {
    pub fn of(object: &Object) -> Self {
        if object.chart_file.as_deref().is_some_and(is_in_crds_folder) {
            Self::Crds
        } else if object.annotation("helm.sh/hook").is_some() {
            Self::Hook
        } else {
            Self::Ordinary
        }
    }

    pub fn pick(self, objects: &[Arc<Object>]) -> Vec<Arc<Object>> {
        objects
            .iter()
            .filter(|object| Self::of(object) == self)
            .cloned()
            .collect()
    }
}

/// `chart/crds/…` or `chart/charts/sub/crds/…`. A subchart or a template folder may be called `crds` too.
fn is_in_crds_folder(path: &str) -> bool {
    path.split('/')
        .skip(1)
        .step_by(2)
        .find(|folder| *folder != "charts")
        == Some("crds")
}

pub fn install_rank(object: &Object) -> (usize, &str) {
    (
        KINDS
            .iter()
            .position(|kind| object.kind == *kind)
            .unwrap_or(KINDS.len()),
        &object.kind,
    )
}

/// The known kinds backwards, but Services before workloads; then all others by name.
pub fn uninstall_rank(object: &Object) -> (usize, &str) {
    let position = |name: &str| KINDS.iter().position(|kind| *kind == name);
    let place = if object.kind == "Service" {
        position("CronJob").map(|at| 2 * at + 1)
    } else {
        position(&object.kind).map(|at| 2 * at)
    };
    (
        place.map_or(usize::MAX, |place| 2 * KINDS.len() - place),
        &object.kind,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_charts_own_crds_folder_counts() {
        assert!(is_in_crds_folder("c/crds/a.yaml"));
        assert!(is_in_crds_folder("c/charts/crds/crds/a.yaml"));
        assert!(!is_in_crds_folder("c/charts/crds/templates/a.yaml"));
        assert!(!is_in_crds_folder("c/templates/crds/a.yaml"));
    }
}
