//! Pod Security, quotas and ranges, judged by the real server's admission.

mod corpus;
mod draw;
mod installers;
mod judge;
mod property;
mod quotas;
mod reads;
mod severity;

use serde_json::{Value, json};

use crate::support::objects::*;
use crate::support::{
    Cluster, Cmd, Helm, Identity, Report, eventually, items, text, unique, yaml_stream,
};

const ENFORCE: &str = "pod-security.kubernetes.io/enforce";
const KUBECTL: &str = "--installer kubectl";
const CODES: [&str; 5] = [
    "limit-range",
    "pod-security",
    "pod-security-unset",
    "quota-exceeded",
    "resources-unset",
];

/// A namespace with rules.
struct Tenant<'a> {
    cluster: &'a Cluster,
    name: String,
}

impl<'a> Tenant<'a> {
    /// `standard` is a level, with or without `:VERSION`. An empty one sets no label.
    fn on(cluster: &'a Cluster, standard: &str) -> Self {
        let name = unique("tenant");
        let mut object = namespace(&name);
        let labels = [ENFORCE.to_owned(), format!("{ENFORCE}-version")];
        for (label, value) in labels.iter().zip(standard.split_terminator(':')) {
            object = object.labelled(label, value);
        }
        cluster.create("/api/v1/namespaces", &object);
        let tenant = Self { cluster, name };
        // The controller may have been first.
        let (status, body) = cluster.request(
            "POST",
            &tenant.path("serviceaccounts"),
            &service_account("default"),
        );
        assert!(matches!(status, 201 | 409), "{body}");
        tenant
    }

    fn new(standard: &str) -> Self {
        Self::on(Cluster::shared(), standard)
    }

    fn path(&self, rest: &str) -> String {
        format!("/api/v1/namespaces/{}/{rest}", self.name)
    }

    fn patch(&self, path: &str, patch: &Value) {
        let (status, body) = self.cluster.request("PATCH", path, patch);
        assert_eq!(status, 200, "{body}");
    }

    fn enforce(&self, level: &str) {
        let path = format!("/api/v1/namespaces/{}", self.name);
        self.patch(&path, &json!({"metadata": {"labels": {ENFORCE: level}}}));
    }

    /// Writes the status too, as the quota controller would.
    fn quota(&self, name: &str, spec: Value, mut used: Value) {
        self.cluster.create(
            &self.path("resourcequotas"),
            &object("v1", "ResourceQuota", name, json!({"spec": spec})),
        );
        for resource in spec["hard"].as_object().unwrap().keys() {
            if used[resource].is_null() {
                used[resource] = "0".into();
            }
        }
        let status = json!({"status": {"hard": spec["hard"], "used": used}});
        self.patch(
            &self.path(&format!("resourcequotas/{name}/status")),
            &status,
        );
    }

    fn limit(&self, hard: Value, used: Value) {
        self.quota("team", json!({"hard": hard}), used);
    }

    fn range(&self, limits: Value) {
        self.cluster
            .create(&self.path("limitranges"), &limit_range(limits));
    }

    fn admin(&self) -> Identity {
        self.cluster.in_namespace(&self.cluster.admin, &self.name)
    }

    /// An account that has these rules in the namespace, and no others.
    fn member(&self, rules: &str) -> Identity {
        let account = self.cluster.account(&self.name, &unique("member"));
        self.cluster.grant(&account, &self.name, rules);
        account
    }

    fn apply(&self, objects: &[Value]) {
        self.admin()
            .kubectl("apply -f -")
            .stdin(yaml_stream(objects))
            .succeeds();
    }

    /// Until the controllers have had this many pods admitted. A quota that came sooner would count them.
    fn await_pods(&self, count: usize) {
        eventually("the pods exist", || {
            self.cluster.list(&self.path("pods")).len() == count
        });
    }

    fn replica_sets(&self) -> Vec<Value> {
        let path = format!("/apis/apps/v1/namespaces/{}/replicasets", self.name);
        self.cluster.list(&path)
    }

    /// A paused Deployment does not copy a pod's refusal into its own status.
    fn await_replica_set_status(&self, words: &str) {
        eventually(&format!("the ReplicaSet says {words}"), || {
            self.replica_sets()[0]["status"].to_string().contains(words)
        });
    }

    /// Until the status of the Deployment `web` has these words, such as those of a pod's refusal.
    fn await_status(&self, words: &str) {
        let path = format!("/apis/apps/v1/namespaces/{}/deployments/web", self.name);
        eventually(&format!("the status says {words}"), || {
            let status = &self.cluster.get(&path).unwrap()["status"];
            status.to_string().contains(words)
        });
    }

    /// What the check of a Helm command finds.
    fn finds_in_helm(&self, helm: Helm, words: &str) -> Vec<String> {
        let check = self.admin().preflight("-o json helm").words(words);
        found(&check.env("HELM_BIN", helm.path()).run().report())
    }

    /// What the admin's check finds, as [`found`] gives it.
    fn finds(&self, flags: &str, objects: &[Value]) -> Vec<String> {
        found(&report_of(check(&self.admin(), flags, objects)))
    }

    /// The status and the message of a dry run.
    fn dry_run(&self, resource: &str, object: &Value) -> (u16, String) {
        let (status, body) = self.cluster.request(
            "POST",
            &self.path(&format!("{resource}?dryRun=All")),
            object,
        );
        (status, text(&body["message"]).to_owned())
    }
}

fn check(who: &Identity, flags: &str, objects: &[Value]) -> Cmd {
    who.preflight(&format!("check {flags} --manifests -"))
        .stdin(yaml_stream(objects))
}

fn report_of(check: Cmd) -> Report {
    check.words("-o json").run().report()
}

/// The findings of admission, each as `SEVERITY CODE`, sorted.
fn found(report: &Report) -> Vec<String> {
    let findings = report
        .findings()
        .iter()
        .filter(|finding| CODES.contains(&text(&finding["code"])));
    let mut found: Vec<String> = findings
        .map(|finding| format!("{} {}", text(&finding["severity"]), text(&finding["code"])))
        .collect();
    found.sort();
    found
}

fn notes(report: &Report) -> String {
    items(&report["notes"])
        .iter()
        .map(text)
        .collect::<Vec<_>>()
        .join("\n")
}

/// Merges `patch` into `value`, map by map.
fn merge(value: &mut Value, patch: &Value) {
    match patch.as_object() {
        Some(fields) => {
            if !value.is_object() {
                *value = json!({});
            }
            fields
                .iter()
                .for_each(|(key, field)| merge(&mut value[key], field));
        }
        None => *value = patch.clone(),
    }
}

fn with(mut object: Value, pointer: &str, patch: Value) -> Value {
    merge(object.pointer_mut(pointer).unwrap(), &patch);
    object
}

/// The workload with more fields in its first container.
fn running(workload: Value, container: Value) -> Value {
    with(workload, "/spec/template/spec/containers/0", container)
}

fn deployment(replicas: u32) -> Value {
    with(
        workload("Deployment", "web"),
        "/spec",
        json!({"replicas": replicas}),
    )
}

fn privileged(workload: Value) -> Value {
    running(workload, json!({"securityContext": {"privileged": true}}))
}

fn limit_range(limits: Value) -> Value {
    object(
        "v1",
        "LimitRange",
        "sizes",
        json!({"spec": {"limits": limits}}),
    )
}

fn claim(name: &str, storage: &str) -> Value {
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": storage}}});
    object("v1", "PersistentVolumeClaim", name, json!({"spec": spec}))
}

const NOTHING: [&str; 0] = [];
