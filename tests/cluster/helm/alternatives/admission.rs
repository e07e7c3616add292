//! Values with which Pod Security, a LimitRange or a quota admits the pods. The real controllers then create them.

use serde_json::json;

use super::*;
use crate::support::objects::*;
use crate::support::{eventually, yaml_stream};

/// A Deployment whose values are under its name.
const DEPLOYMENT: &str = r#"
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME}
spec:
  replicas: {{ .Values.NAME.replicas }}
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}}
    spec:
      hostNetwork: {{ .Values.NAME.hostNetwork | default false }}
      hostPID: {{ .Values.NAME.hostPID | default false }}
      securityContext: {{ toJson .Values.NAME.podSecurityContext }}
      containers:
        - name: a
          image: a
          securityContext: {{ toJson .Values.NAME.securityContext }}
          resources: {{ toJson .Values.NAME.resources }}
"#;

fn with_deployments(helm: Helm, values: Value) -> Trial {
    let trial = tenant(helm, "", &values.to_string());
    trial.chart.write("templates/all.yaml", "");
    for name in values.as_object().unwrap().keys() {
        let file = format!("templates/{name}.yaml");
        trial.chart.write(&file, DEPLOYMENT.replace("NAME", name));
    }
    trial
}

fn enforce(trial: &Trial, level: &str) {
    let namespace = &trial.account.namespace;
    let words = format!("label namespace {namespace} pod-security.kubernetes.io/enforce={level}");
    trial.as_admin().kubectl(&words).succeeds();
}

fn add_rule(trial: &Trial, kind: &str, spec: Value) {
    let rule = object("v1", kind, "team", json!({"spec": spec}));
    Cluster::shared().apply_in(&trial.account.namespace, &yaml_stream([&rule]));
}

/// Writes the status too, as the quota controller would.
fn add_quota(trial: &Trial, resource: &str, hard: &str) {
    add_rule(trial, "ResourceQuota", json!({"hard": {resource: hard}}));
    let status = json!({"status": {"hard": {resource: hard}, "used": {resource: "0"}}});
    let words = format!("patch resourcequota team --subresource status --type merge -p {status}");
    trial.as_admin().kubectl(&words).succeeds();
}

/// The check exits with `code` and offers one pass, which installs and gets this many pods.
#[track_caller]
fn is_admitted_with(trial: &Trial, code: i32, expected: &[&str], pods: usize) {
    let report = trial.check(INSTALL).report(code);
    let pass = format!("pass {}", expected.join(" "));
    assert_eq!(offered(trial, &report), [pass], "{report}");
    let words = with(INSTALL, &alternatives(&report)[0]);
    trial.real(&words).succeeds();
    eventually("the pods exist", || {
        let listed = trial.account.kubectl("get pods -o name").succeeds();
        listed.stdout.lines().count() == pods
    });
}

#[test]
fn a_pod_leaves_the_host_by_all_the_values_that_it_takes() {
    let web = json!({"replicas": 1, "hostNetwork": true, "hostPID": true, "securityContext": {"privileged": true}});
    let trial = with_deployments(Helm::V4, json!({"web": web}));
    enforce(&trial, "baseline");
    let expected = [
        "web.hostNetwork=false",
        "web.hostPID=false",
        "web.securityContext.privileged=false",
    ];
    is_admitted_with(&trial, 1, &expected, 1);
}

/// A tenant cannot see whether a webhook would fill the fields in, so the check's own verdict is unknown.
#[test]
#[ignore = "make test-full runs it"]
fn the_fields_that_the_restricted_level_requires_are_set() {
    let web =
        json!({"replicas": 1, "podSecurityContext": {"runAsNonRoot": true}, "securityContext": {}});
    let trial = with_deployments(Helm::V3, json!({"web": web}));
    enforce(&trial, "restricted");
    let expected = [
        "web.securityContext.allowPrivilegeEscalation=false",
        "web.securityContext.capabilities.drop={ALL}",
        "web.securityContext.seccompProfile.type=RuntimeDefault",
    ];
    is_admitted_with(&trial, 3, &expected, 1);
}

#[test]
#[ignore = "make test-full runs it"]
fn amounts_move_to_the_bounds_of_a_range() {
    let resources = json!({"requests": {"cpu": "10m"}, "limits": {"cpu": 1, "memory": "4Gi"}});
    let web = json!({"replicas": 1, "resources": resources});
    let trial = with_deployments(Helm::V4, json!({"web": web}));
    let bounds = json!({"type": "Container", "min": {"cpu": "50m"}, "max": {"memory": "1Gi"}});
    add_rule(&trial, "LimitRange", json!({"limits": [bounds]}));
    let expected = [
        "web.resources.limits.memory=1Gi",
        "web.resources.requests.cpu=50m",
    ];
    is_admitted_with(&trial, 1, &expected, 1);
}

#[test]
#[ignore = "make test-full runs it"]
fn a_limit_that_a_quota_requires_is_never_below_the_request() {
    let web = json!({"replicas": 1, "resources": {"requests": {"memory": "1Gi"}}});
    let trial = with_deployments(Helm::V4, json!({"web": web}));
    add_quota(&trial, "limits.memory", "2Gi");
    is_admitted_with(&trial, 3, &["web.resources.limits.memory=1Gi"], 1);
}

#[test]
#[ignore = "make test-full runs it"]
fn a_quota_may_take_replicas_from_several_workloads() {
    let values = json!({"api": {"replicas": 3}, "web": {"replicas": 3}});
    let trial = with_deployments(Helm::V4, values);
    add_quota(&trial, "pods", "2");
    is_admitted_with(&trial, 1, &["api.replicas=1", "web.replicas=1"], 2);
}

#[test]
fn to_suspend_a_refused_workload_is_no_way_out() {
    let nightly = r#"
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: "@daily"
  suspend: {{ .Values.suspend }}
  jobTemplate: {spec: {template: {spec: {hostPID: true, restartPolicy: Never, containers: [{name: a, image: a}]}}}}
"#;
    let trial = tenant(Helm::V4, nightly, "suspend: false");
    enforce(&trial, "baseline");
    assert_eq!(offers(&trial, INSTALL, &[]).codes(), ["pod-security"]);
}

#[test]
#[ignore = "make test-full runs it"]
fn a_service_becomes_a_cluster_ip_before_it_goes_unless_that_is_invalid() {
    let service = "\n{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {{ toJson .Values.service.spec }} }\n";
    let template = only_if(".Values.service.enabled", service);
    for (policy, expected) in [
        (None, "pass service.spec.type=ClusterIP"),
        (Some("Local"), "pass service.enabled=false"),
    ] {
        let spec = json!({"type": "LoadBalancer", "externalTrafficPolicy": policy, "ports": [{"port": 80}]});
        let values = json!({"service": {"enabled": true, "spec": spec}});
        let trial = tenant(Helm::V4, &template, &values.to_string());
        add_quota(&trial, "services.loadbalancers", "0");
        offers(&trial, INSTALL, &[expected]);
    }
}
