//! Runs the hook's Jobs as a kubelet would: their own command line, with their Secrets and their account's token.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::LABEL;
use crate::support::{Cluster, Folder, Run, items, preflight, text};

const TIME: &str = "2025-01-01T00:00:00Z";

/// Also returns what the Jobs printed.
pub fn during<T>(namespaces: &[String], work: impl FnOnce() -> T) -> (T, String) {
    std::thread::scope(|scope| {
        let (working, ended) = mpsc::channel::<()>();
        let kubelet = scope.spawn(move || {
            let mut logs = String::new();
            while ended.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
                for namespace in namespaces {
                    logs += &finish_jobs(namespace);
                }
            }
            logs
        });
        let result = work();
        drop(working);
        (result, kubelet.join().unwrap())
    })
}

fn finish_jobs(namespace: &str) -> String {
    let cluster = Cluster::shared();
    let path = format!("/apis/batch/v1/namespaces/{namespace}/jobs");
    let mut logs = String::new();
    for job in cluster.list(&format!("{path}?{LABEL}")) {
        if !job["status"]["startTime"].is_null() {
            continue;
        }
        let run = run(&job);
        let conditions = |types: [&str; 2], reason: &str| {
            types.map(|name| json!({"type": name, "status": "True", "reason": reason}))
        };
        let status = if run.as_ref().is_some_and(|run| run.code == 0) {
            let conditions = conditions(["SuccessCriteriaMet", "Complete"], "CompletionsReached");
            json!({"startTime": TIME, "completionTime": TIME, "succeeded": 1, "conditions": conditions})
        } else {
            let conditions = conditions(["FailureTarget", "Failed"], "BackoffLimitExceeded");
            json!({"startTime": TIME, "failed": 1, "conditions": conditions})
        };
        logs += &run.map_or("the pod cannot start\n".into(), |run| {
            run.stdout + &run.stderr
        });
        let status_path = format!("{path}/{}/status", text(&job["metadata"]["name"]));
        let (code, body) = cluster.request("PATCH", &status_path, &json!({"status": status}));
        assert_eq!(code, 200, "{body}");
    }
    logs
}

/// None if its account or one of its Secrets does not exist.
pub fn run(job: &Value) -> Option<Run> {
    let cluster = Cluster::shared();
    let namespace = text(&job["metadata"]["namespace"]);
    let get = |resource: &str, name: &Value| {
        cluster.get(&format!(
            "/api/v1/namespaces/{namespace}/{resource}/{}",
            text(name)
        ))
    };
    let pod = &job["spec"]["template"]["spec"];
    let container = &pod["containers"][0];
    get("serviceaccounts", &pod["serviceAccountName"])?;

    let root = Folder::new();
    let mut arguments: Vec<String> = items(&container["args"])
        .iter()
        .map(|word| text(word).into())
        .collect();
    for mount in items(&container["volumeMounts"]) {
        let volume = items(&pod["volumes"])
            .iter()
            .find(|volume| volume["name"] == mount["name"])?;
        let folder = text(&mount["mountPath"]);
        let is_secret = volume["secret"].is_object();
        let source = if is_secret {
            get("secrets", &volume["secret"]["secretName"])?
        } else {
            get("configmaps", &volume["configMap"]["name"])?
        };
        for (key, data) in source["data"].as_object().into_iter().flatten() {
            let content = if is_secret {
                BASE64_STANDARD.decode(text(data)).unwrap()
            } else {
                text(data).into()
            };
            root.write(&format!(".{folder}/{key}"), content);
        }
        for word in &mut arguments {
            *word = word.replace(
                &format!("={folder}/"),
                &format!("={}{folder}/", root.path().display()),
            );
        }
    }
    if pod["automountServiceAccountToken"] == false {
        return Some(preflight("").args(arguments).run());
    }
    cluster.await_authorizer();
    let account = cluster.account(namespace, text(&pod["serviceAccountName"]));
    Some(account.preflight("").args(arguments).run())
}
