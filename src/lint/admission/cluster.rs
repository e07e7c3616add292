//! What admission reads outside any namespace.
//!
//! Whether a read is asked for depends on the input alone, never on another answer. So all of them leave in the first
//! round, with the installer's own.

use std::sync::Arc;

use serde_json::Value;

use super::journal::{END, Step};
use super::mutators::Request;
use super::pod::Pod;
use super::quantity::{Amounts, NoQuantity, amounts};
use super::timeline::{InForce, at, versions};
use crate::facts::Facts;
use crate::model::lenient::string;
use crate::model::{Object, Objects, Read, Reader, Scope};

const ADMISSION: &str = "admissionregistration.k8s.io";
const SCHEDULING: &str = "scheduling.k8s.io";
const NODE: &str = "node.k8s.io";
const STORAGE: &str = "storage.k8s.io";
pub const GROUPS: [&str; 4] = [ADMISSION, SCHEDULING, NODE, STORAGE];

/// The objects of one kind: those that are live, as far as they can be read, and those that the command writes.
#[derive(Default)]
pub struct Listed {
    bodies: Vec<InForce<Value>>,
    pub is_unread: bool,
}

pub struct Cluster {
    /// The minor version of Kubernetes. One that is not known is taken for the newest.
    pub server: u32,
    pub is_version_unread: bool,
    webhooks: Listed,
    policies: Listed,
    policy_bindings: Listed,
    pub priority_classes: Listed,
    pub runtime_classes: Listed,
    pub storage_classes: Listed,
}

/// What may fill in a field that a template leaves out.
pub enum Mutator {
    None,
    Unread,
    /// Its kind and name.
    Matching(String),
}

/// None if it is refused or has failed. A pending read is asked for, and the whole check runs again.
pub fn readable(read: Read<Objects>) -> Option<Objects> {
    match read {
        Read::Found(objects) => Some(objects),
        Read::Absent | Read::Pending => Some(Arc::default()),
        Read::Forbidden | Read::Failed(_) => None,
    }
}

pub fn has_pods(step: &Step) -> bool {
    step.object.pod_template().is_some() && !step.key.scope.is_cluster()
}

/// Looks in the text, which spares parsing every workload of a namespace that has no rules.
pub fn mentions(step: &Step, field: &str) -> bool {
    has_pods(step) && step.object.json().contains(field)
}

impl Cluster {
    pub fn read(facts: &Facts, steps: &[Step]) -> Self {
        let list = |is_needed: bool, group: &str, kind: &str| {
            if !is_needed {
                return Listed::default();
            }
            let live = readable(facts.list(group, kind, &Scope::Cluster, Reader::Anyone));
            let written = steps.iter().filter(|step| step.object.is(group, kind));
            let versions = versions(live.as_deref().unwrap_or_default(), written);
            Listed {
                bodies: versions
                    .iter()
                    .map(|version| version.with(Object::body(&version.object)))
                    .collect(),
                is_unread: live.is_none(),
            }
        };
        let starts_pods = steps.iter().any(has_pods);
        let has_runtimes = steps.iter().any(|step| mentions(step, "runtimeClassName"));
        let has_claims = steps
            .iter()
            .any(|step| step.is_claim() || mentions(step, "volumeClaimTemplate"));
        let version = if starts_pods {
            facts.minor_version()
        } else {
            Read::Absent
        };
        let (server, is_version_unread) = match version {
            Read::Found(minor) => (minor, false),
            Read::Absent | Read::Pending => (u32::MAX, false),
            Read::Forbidden | Read::Failed(_) => (u32::MAX, true),
        };
        Self {
            server,
            is_version_unread,
            webhooks: list(starts_pods, ADMISSION, "MutatingWebhookConfiguration"),
            policies: list(starts_pods, ADMISSION, "MutatingAdmissionPolicy"),
            policy_bindings: list(starts_pods, ADMISSION, "MutatingAdmissionPolicyBinding"),
            priority_classes: list(starts_pods, SCHEDULING, "PriorityClass"),
            runtime_classes: list(has_runtimes, NODE, "RuntimeClass"),
            storage_classes: list(has_claims, STORAGE, "StorageClass"),
        }
    }

    pub fn mutator(&self, request: Request<'_>, moment: usize) -> Mutator {
        let webhook =
            at(&self.webhooks.bodies, moment).find(|webhook| request.may_go_to_webhook(webhook));
        let policy = at(&self.policies.bodies, moment).find(|policy| {
            at(&self.policy_bindings.bodies, moment)
                .any(|binding| request.may_go_to_policy(policy, binding))
        });
        let may_hide_policies = self.policies.is_unread
            || self.policy_bindings.is_unread && !self.policies.bodies.is_empty();
        match webhook.or(policy) {
            Some(found) => Mutator::Matching(format!("{} {}", string(&found["kind"]), name(found))),
            None if self.webhooks.is_unread || may_hide_policies => Mutator::Unread,
            None => Mutator::None,
        }
    }

    /// Empty if there is none. Of several, the server takes the lowest.
    pub fn default_priority_class(&self) -> &str {
        let defaults =
            at(&self.priority_classes.bodies, END).filter(|class| class["globalDefault"] == true);
        defaults
            .min_by_key(|class| class["value"].as_i64())
            .map_or("", name)
    }

    /// Empty if there is none. Of several, the server takes the newest, and then the first by name.
    pub fn default_storage_class(&self) -> &str {
        let is_default = |class: &&Value| {
            let annotations = &class["metadata"]["annotations"];
            annotations["storageclass.kubernetes.io/is-default-class"] == "true"
                || annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true"
        };
        let defaults = at(&self.storage_classes.bodies, END).filter(is_default);
        let oldest_last = defaults.min_by_key(|&class| {
            let created = class["metadata"]["creationTimestamp"].as_str();
            (created.is_some(), std::cmp::Reverse(created))
        });
        oldest_last.map_or("", name)
    }

    /// What the pod's runtime takes beside its containers.
    pub fn overhead(&self, pod: Pod<'_>) -> Result<Amounts, NoQuantity> {
        let mut classes = at(&self.runtime_classes.bodies, END);
        match classes.find(|class| pod.spec["runtimeClassName"] == name(class)) {
            Some(class) => amounts(&class["overhead"], "podFixed"),
            None => amounts(pod.spec, "overhead"),
        }
    }
}

fn name(body: &Value) -> &str {
    string(&body["metadata"]["name"])
}
