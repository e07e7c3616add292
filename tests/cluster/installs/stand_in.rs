//! The test cluster has no node. This reports Jobs done and workloads ready, so that an installer's waits end.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde_json::{Value, json};

use super::package::Package;
use crate::support::{Cluster, text};

const TIME: &str = "2025-01-01T00:00:00Z";

struct Kind {
    /// The kinds in a package that bring it about.
    causes: &'static [&'static str],
    api: &'static str,
    resource: &'static str,
    finished: fn(&Value) -> Value,
}

const KINDS: [Kind; 4] = [
    Kind {
        causes: &["Job"],
        api: "apis/batch/v1",
        resource: "jobs",
        finished: job,
    },
    Kind {
        causes: &["Pod", "Deployment", "ReplicaSet"],
        api: "api/v1",
        resource: "pods",
        finished: pod,
    },
    Kind {
        causes: &["StatefulSet"],
        api: "apis/apps/v1",
        resource: "statefulsets",
        finished: stateful_set,
    },
    Kind {
        causes: &["DaemonSet"],
        api: "apis/apps/v1",
        resource: "daemonsets",
        finished: daemon_set,
    },
];

/// Stands in for a node in `namespace` while `work` runs.
pub fn during<T>(
    cluster: &Cluster,
    namespace: &str,
    package: &Package,
    work: impl FnOnce() -> T,
) -> T {
    let kinds: Vec<_> = KINDS
        .iter()
        .filter(|kind| kind.causes.iter().any(|cause| package.has(cause)))
        .collect();
    std::thread::scope(|scope| {
        let (_working, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout) {
                kinds
                    .iter()
                    .for_each(|kind| finish(cluster, namespace, kind));
            }
        });
        work()
    })
}

fn finish(cluster: &Cluster, namespace: &str, kind: &Kind) {
    let path = format!("/{}/namespaces/{namespace}/{}", kind.api, kind.resource);
    for object in cluster.list(&path) {
        let status = (kind.finished)(&object);
        let mut fields = status
            .as_object()
            .unwrap()
            .iter()
            .filter(|(field, _)| *field != "conditions");
        if fields.any(|(field, value)| object["status"][field] != *value) {
            let path = format!("{path}/{}/status", text(&object["metadata"]["name"]));
            let (code, body) = cluster.request("PATCH", &path, &json!({"status": status}));
            assert!(matches!(code, 200 | 404 | 409), "PATCH {path}: {body}");
        }
    }
}

fn job(_: &Value) -> Value {
    let conditions =
        ["SuccessCriteriaMet", "Complete"].map(|name| json!({"type": name, "status": "True"}));
    json!({"startTime": TIME, "completionTime": TIME, "succeeded": 1, "conditions": conditions})
}

fn pod(pod: &Value) -> Value {
    let phase = if pod["spec"]["restartPolicy"] == "Never" {
        "Succeeded"
    } else {
        "Running"
    };
    json!({"phase": phase, "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": TIME}]})
}

fn stateful_set(set: &Value) -> Value {
    let replicas = &set["spec"]["replicas"];
    json!({
        "observedGeneration": set["metadata"]["generation"], "currentRevision": "r", "updateRevision": "r",
        "replicas": replicas, "readyReplicas": replicas, "currentReplicas": replicas, "updatedReplicas": replicas,
    })
}

fn daemon_set(set: &Value) -> Value {
    json!({
        "observedGeneration": set["metadata"]["generation"], "desiredNumberScheduled": 1, "currentNumberScheduled": 1,
        "updatedNumberScheduled": 1, "numberAvailable": 1, "numberReady": 1,
    })
}
