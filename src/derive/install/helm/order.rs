//! The order in which Helm handles the documents of a chart.

use super::document::Document;
use crate::model::{Object, Text};

/// Helm installs these kinds in this order, and then all others by name. A plain `List` is one of the others.
const KINDS: [&str; 38] = [
    "PriorityClass",
    "Namespace",
    "NetworkPolicy",
    "ResourceQuota",
    "LimitRange",
    "PodSecurityPolicy",
    "PodDisruptionBudget",
    "ServiceAccount",
    "Secret",
    "SecretList",
    "ConfigMap",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleList",
    "ClusterRoleBinding",
    "ClusterRoleBindingList",
    "Role",
    "RoleList",
    "RoleBinding",
    "RoleBindingList",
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

pub fn kind_position(kind: &str) -> Option<usize> {
    KINDS.iter().position(|known| *known == kind)
}

pub fn install_rank(object: &Object) -> (usize, Text) {
    let kind = Document::of(object).kind().clone();
    (kind_position(&kind).unwrap_or(KINDS.len()), kind)
}

/// The known kinds backwards, but Services before workloads; then all others by name.
pub fn uninstall_rank(object: &Object) -> (usize, Text) {
    let kind = Document::of(object).kind().clone();
    // Doubled, to leave room between CronJob and the kind after it.
    let place = if kind == "Service" {
        kind_position("CronJob").map(|index| 2 * index + 1)
    } else {
        kind_position(&kind).map(|index| 2 * index)
    };
    (
        place.map_or(usize::MAX, |place| 2 * KINDS.len() - place),
        kind,
    )
}

pub fn hook_rank(object: &Object) -> (i64, Text, (usize, Text)) {
    let document = Document::of(object);
    (
        document.weight(),
        document.name().clone(),
        install_rank(object),
    )
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::model::ListOrigin;

    fn of_kind(kind: &str) -> Object {
        let mut object = Object::default();
        object.kind = kind.into();
        object
    }

    fn role_in(list: &str) -> Object {
        let mut role = of_kind("Role");
        role.list = Some(Arc::new(ListOrigin {
            kind: list.into(),
            ..ListOrigin::default()
        }));
        role
    }

    #[test]
    fn a_list_goes_by_its_own_kind() {
        assert!(install_rank(&role_in("List")) > install_rank(&of_kind("Ingress")));
        assert!(install_rank(&role_in("List")) < install_rank(&of_kind("ServiceMonitor")));
        assert!(install_rank(&role_in("RoleList")) < install_rank(&of_kind("RoleBinding")));
    }

    #[test]
    fn an_uninstall_takes_services_before_workloads_and_other_kinds_last() {
        let ranks = [
            "IngressClass",
            "Service",
            "CronJob",
            "RoleBinding",
            "Namespace",
            "Kettle",
        ]
        .map(|kind| uninstall_rank(&of_kind(kind)));
        assert!(ranks.is_sorted());
    }
}
