//! Every workload of the corpus, under each kind of rule.

use serde_json::{Value, json};

use super::judge::{Trial, compare};
use super::{NOTHING, Tenant};
use crate::support::objects::*;
use crate::support::{Cluster, corpus, documents, text, unique};

/// The workload, under a name of its own, and one of its pods. Neither refers to an object that the test lacks.
fn with_its_pod(mut workload: Value) -> Option<(Value, Value)> {
    let pointer = match text(&workload["kind"]) {
        "Pod" => "",
        "CronJob" => "/spec/jobTemplate/spec/template",
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" | "Job" => "/spec/template",
        _ => return None,
    };
    let name = unique("workload");
    workload["metadata"]["name"] = name.as_str().into();
    let template = workload.pointer_mut(pointer)?;
    for reference in ["serviceAccountName", "serviceAccount", "priorityClassName"] {
        template["spec"].as_object_mut()?.remove(reference);
    }
    let mut pod = object("v1", "Pod", &name, json!({"spec": template["spec"]}));
    pod["metadata"]["annotations"] = template["metadata"]["annotations"].clone();
    Some((workload, pod))
}

/// The server stores each template with its own defaults, which must not count as a change.
fn only_warn_once_live(cluster: &Cluster, objects: &[Value]) {
    let tenant = Tenant::on(cluster, "");
    let pairs = objects.iter().cloned().filter_map(with_its_pod);
    let workloads: Vec<Value> = pairs
        .map(|(workload, _)| workload.within(&tenant.name))
        .collect();
    tenant.apply(&workloads);
    tenant.enforce("restricted");
    tenant.range(json!([{"type": "Pod", "max": {"cpu": "1m"}}]));
    let mut found = tenant.finds("--installer kubectl --action upgrade", &workloads);
    assert!(found.len() >= workloads.len(), "{found:?}");
    found.retain(|finding| !finding.starts_with("warning"));
    assert_eq!(found, NOTHING);
}

#[test]
#[ignore = "needs RBAC_PREFLIGHT_CORPUS"]
fn each_workload_gets_the_servers_verdict() {
    let cluster = Cluster::private().without_audit().start();
    let mut objects = Vec::new();
    // Helm reads 0444 as octal, and the tests' own YAML reader does not.
    let octal = regex::Regex::new(r"([mM]ode: 0)([0-7]{3})").unwrap();
    for chart in std::fs::read_dir(corpus("charts")).unwrap() {
        let yaml = std::fs::read_to_string(chart.unwrap().path()).unwrap();
        objects.extend(documents(&octal.replace_all(&yaml, "${1}o$2")));
    }
    only_warn_once_live(&cluster, &objects);
    let tenants = ["baseline", "restricted", "", "", ""].map(|level| Tenant::on(&cluster, level));
    tenants[2].limit(
        json!({"requests.cpu": "1k", "limits.memory": "1Pi"}),
        json!({}),
    );
    tenants[3]
        .range(json!([{"type": "Container", "min": {"cpu": "50m"}, "max": {"memory": "256Mi"}}]));
    tenants[4].range(json!([{"type": "Pod", "maxLimitRequestRatio": {"memory": "2"}}]));
    for tenant in &tenants {
        let trials: Vec<Trial<'_>> = (objects.iter().cloned())
            .filter_map(with_its_pod)
            .map(|(manifest, sent)| Trial {
                tenant,
                manifest,
                sent,
            })
            .collect();
        let tally = compare(&cluster, &trials);
        assert!(
            tally.contains_key("admitted") && tally.len() > 1,
            "{tally:?}"
        );
    }
}
