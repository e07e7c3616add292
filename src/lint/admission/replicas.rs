//! How many pods come of a workload.

use serde_json::Value;

use crate::model::Object;
use crate::model::lenient::{items, string};

/// Whether it is a workload that has no replicas or is suspended.
pub fn starts_no_pod(object: &Object) -> bool {
    object.pod_template().is_some() && pods_wanted(&object.kind, &object.body(), &Value::Null) == 0
}

/// The field of a live workload's spec by which it starts no pod of its template.
pub fn idling_field(live: &Value) -> Option<&'static str> {
    if live["spec"]["suspend"] == true {
        Some("suspend")
    } else if live["spec"]["replicas"] == 0 {
        Some("replicas")
    } else {
        (!scales_its_template(live)).then_some("paused")
    }
}

/// A paused Deployment makes no ReplicaSet, but scales those that it has.
pub fn is_paused(body: &Value) -> bool {
    body["spec"]["paused"] == true
}

/// Whether more replicas of a live workload would be pods of its template. That of a paused Deployment may have no
/// ReplicaSet yet.
pub fn scales_its_template(live: &Value) -> bool {
    let has_pods = |count: &str| live["status"][count].as_u64() > Some(0);
    let has_replica_set =
        live["metadata"]["annotations"]["deployment.kubernetes.io/revision"].is_string();
    // With no pod, nothing shows which template the ReplicaSet has, so it is taken for this one.
    !is_paused(live) || has_pods("updatedReplicas") || has_replica_set && !has_pods("replicas")
}

/// How many pods run at once after `body` is written over `live`, which is null for a new object.
pub fn pods_wanted(kind: &str, body: &Value, live: &Value) -> u64 {
    let spec = &body["spec"];
    match kind {
        "Pod" if !live.is_null() => pods_running(kind, live),
        "Job" | "CronJob" if spec["suspend"] == true => 0,
        "Job" if !live.is_null() && live["spec"]["suspend"] != true => pods_running(kind, live),
        "Job" => {
            let parallelism = spec["parallelism"].as_u64().unwrap_or(1);
            parallelism.min(spec["completions"].as_u64().unwrap_or(u64::MAX))
        }
        "Pod" | "CronJob" | "DaemonSet" => 1,
        // A manifest leaves the number out so that an autoscaler may keep it.
        _ => (spec["replicas"].as_u64())
            .or(live["spec"]["replicas"].as_u64())
            .unwrap_or(1),
    }
}

/// How many pods a live object keeps, if none is refused.
pub fn pods_running(kind: &str, live: &Value) -> u64 {
    let status = &live["status"];
    match kind {
        "Pod" => (!["Succeeded", "Failed"].contains(&string(&status["phase"]))).into(),
        "Job" => status["active"].as_u64().unwrap_or(0),
        _ => pods_wanted(kind, live, &Value::Null),
    }
}

/// How many of those a quota has counted.
pub fn pods_admitted(kind: &str, live: &Value) -> u64 {
    let (status, running) = (&live["status"], pods_running(kind, live));
    let is_refusal =
        |condition: &Value| condition["type"] == "ReplicaFailure" && condition["status"] == "True";
    if items(&status["conditions"]).iter().any(is_refusal) {
        running.min(status["replicas"].as_u64().unwrap_or(0))
    } else {
        running
    }
}

/// Whether a Deployment's strategy lets no old pod go until a new one runs in its place.
pub fn replaces_before_it_removes(strategy: &Value, replicas: u64) -> bool {
    let is_none = |field: &str, rounds_down: bool| {
        let amount = &strategy["rollingUpdate"][field];
        let percent = match amount {
            Value::Null => Some(25),
            _ => string(amount).trim_end_matches('%').parse::<u64>().ok(),
        };
        match percent {
            Some(percent) if rounds_down => percent.saturating_mul(replicas) < 100,
            Some(percent) => percent == 0,
            None => *amount == 0,
        }
    };
    strategy["type"] != "Recreate" && is_none("maxUnavailable", true) && !is_none("maxSurge", false)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn by_default_a_rollout_of_under_four_replicas_removes_no_pod_first() {
        assert!(replaces_before_it_removes(&Value::Null, 3));
        assert!(!replaces_before_it_removes(&Value::Null, 4));
        let rolling = |settings| json!({"rollingUpdate": settings});
        assert!(replaces_before_it_removes(
            &rolling(json!({"maxUnavailable": 0})),
            4
        ));
        assert!(!replaces_before_it_removes(
            &rolling(json!({"maxSurge": "0%"})),
            1
        ));
    }

    #[test]
    fn a_manifest_without_replicas_keeps_the_live_number() {
        let live = json!({"spec": {"replicas": 4}});
        assert_eq!(pods_wanted("Deployment", &json!({}), &live), 4);
        assert_eq!(pods_wanted("Deployment", &json!({}), &Value::Null), 1);
    }

    #[test]
    fn a_job_that_has_run_starts_no_pod() {
        let job = json!({"spec": {"parallelism": 5, "completions": 2}});
        assert_eq!(pods_wanted("Job", &job, &Value::Null), 2);
        assert_eq!(pods_wanted("Job", &job, &job), 0);
    }
}
