//! The test cluster has no node. This reports Jobs done and workloads ready, so that an installer's waits end.
//! A Job whose command is `kubectl` really runs it, as the Job's ServiceAccount, and fails if that does.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde_json::{Value, json};

use super::package::Package;
use crate::support::{Cluster, items, text};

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
        let status = if let Some(arguments) = kubectl_arguments(&object) {
            match run_job(cluster, &object, &arguments) {
                Some(status) => status,
                None => continue,
            }
        } else {
            (kind.finished)(&object)
        };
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

/// The arguments of a Job whose first container runs kubectl.
fn kubectl_arguments(job: &Value) -> Option<Vec<&str>> {
    // The items of a list have no `kind`, and only a Job has this field.
    job["spec"].get("backoffLimit")?;
    let container = &job["spec"]["template"]["spec"]["containers"][0];
    let (program, rest) = items(&container["command"]).split_first()?;
    let arguments = rest.iter().chain(items(&container["args"]));
    (program == "kubectl").then(|| arguments.map(text).collect())
}

/// Runs kubectl and gives the Job's status. None if it has run already, or if its ServiceAccount does not exist yet.
fn run_job(cluster: &Cluster, object: &Value, arguments: &[&str]) -> Option<Value> {
    if !object["status"]["startTime"].is_null() {
        return None;
    }
    let namespace = text(&object["metadata"]["namespace"]);
    let pod = &object["spec"]["template"]["spec"];
    let name = pod["serviceAccountName"].as_str().unwrap_or("default");
    cluster.get(&format!(
        "/api/v1/namespaces/{namespace}/serviceaccounts/{name}"
    ))?;
    cluster.await_authorizer();
    let account = cluster.account(namespace, name);
    let run = account.kubectl("").args(arguments).run();
    if run.code == 0 {
        return Some(job(object));
    }
    let condition = |name| json!({"type": name, "status": "True", "reason": "BackoffLimitExceeded", "message": run.stderr});
    let conditions = ["FailureTarget", "Failed"].map(condition);
    Some(json!({"startTime": TIME, "failed": 1, "conditions": conditions}))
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

#[test]
fn a_kubectl_job_runs_once_as_its_service_account() {
    use super::operation::{Action, Installer, Operation, PATIENT};
    use crate::support::objects::{self, Edit};

    let cluster = Cluster::shared();
    let mut seed = objects::job("seed").hook("pre-install");
    let pod = &mut seed["spec"]["template"]["spec"];
    pod["serviceAccountName"] = "seeder".into();
    pod["containers"][0]["command"] = json!(["kubectl", "create", "configmap", "seed"]);
    let package = Package::of(&[], &[seed]);
    for &installer in Installer::HELMS {
        for (verb, status, code) in [("create", 201, 0), ("get", 403, 1)] {
            let seeder = cluster.new_account("seeder");
            let rules = json!([objects::rule(verb, "", "configmaps")]);
            cluster.grant(&seeder, &seeder.namespace, &rules.to_string());
            let admin = cluster.in_namespace(&cluster.admin, &seeder.namespace);
            let install = Operation::new(installer, Action::Install, &package);
            install
                .run(cluster, &admin, PATIENT)
                .exits(code)
                .never_says("timed out")
                .never_says("deadline");

            let mut requests = cluster.requests_by(&seeder.username);
            requests.retain(|request| request.resource == "configmaps");
            let statuses: Vec<_> = requests.iter().map(|request| request.status).collect();
            assert_eq!(statuses, [status]);
        }
    }
}
