//! An Argo CD Application and its AppProject, and the annotations that Argo CD reads.

use serde_json::{Value, json};

use super::objects::{Edit, job, object};

/// The Application `web`. `policy` is its `syncPolicy`.
pub fn application(namespace: &str, policy: Value) -> Value {
    let spec = json!({
        "project": "tenants",
        "source": {"repoURL": "https://git.invalid/web", "path": "."},
        "destination": {"server": "https://kubernetes.default.svc", "namespace": namespace},
        "syncPolicy": policy,
    });
    object(
        "argoproj.io/v1alpha1",
        "Application",
        "web",
        json!({"spec": spec}),
    )
    .within("argocd")
}

/// It permits everything, as this account.
pub fn project(account: &str) -> Value {
    let spec = json!({
        "destinations": [{"server": "*", "namespace": "*"}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
        "destinationServiceAccounts": [{"server": "*", "namespace": "*", "defaultServiceAccount": account}],
    });
    object(
        "argoproj.io/v1alpha1",
        "AppProject",
        "tenants",
        json!({"spec": spec}),
    )
}

/// The status of an Application that tracks these objects. Cluster-scoped ones are CRDs and ClusterRoles.
pub fn status(namespace: &str, objects: &[Value]) -> Value {
    let entry = |object: &Value| {
        let (api_version, kind) = (
            super::text(&object["apiVersion"]),
            super::text(&object["kind"]),
        );
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        let is_cluster_scoped = ["CustomResourceDefinition", "ClusterRole"].contains(&kind);
        let namespace = if is_cluster_scoped { "" } else { namespace };
        json!({"group": group, "kind": kind, "namespace": namespace, "name": object["metadata"]["name"]})
    };
    json!({"resources": objects.iter().map(entry).collect::<Value>()})
}

/// A Job that lists the pods of its namespace.
pub fn pod_lister(name: &str, account: &str) -> Value {
    let mut job = job(name);
    let pod = &mut job["spec"]["template"]["spec"];
    pod["serviceAccountName"] = account.into();
    pod["containers"][0]["command"] = json!(["kubectl", "get", "pods"]);
    job
}

pub trait ForArgoCd: Edit {
    fn phase(self, phases: &str) -> Self {
        self.annotated("argocd.argoproj.io/hook", phases)
    }

    fn policy(self, policy: &str) -> Self {
        self.annotated("argocd.argoproj.io/hook-delete-policy", policy)
    }

    fn wave(self, wave: i32) -> Self {
        self.annotated("argocd.argoproj.io/sync-wave", &wave.to_string())
    }

    fn options(self, options: &str) -> Self {
        self.annotated("argocd.argoproj.io/sync-options", options)
    }

    fn tracked_by(self, application: &str) -> Self {
        self.annotated(
            "argocd.argoproj.io/tracking-id",
            &format!("{application}:/Kind:namespace/name"),
        )
    }
}

impl ForArgoCd for Value {}
