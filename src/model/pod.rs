//! What the checks read of a workload's Pod template.

use serde_json::Value;

use super::Text;
use super::lenient::{items, string};

#[derive(Clone, Debug)]
pub struct PodTemplate {
    /// The JSON pointer to the PodSpec in its object.
    pub pointer: &'static str,
    /// The ServiceAccount that the pods run as.
    pub account: Text,
    /// The pod's own `automountServiceAccountToken`, which overrides the ServiceAccount's.
    pub automount: Option<bool>,
    /// The audience of each token in its projected volumes. An empty one is the API server's.
    pub token_audiences: Vec<Text>,
    /// The Secrets that it mounts. One of them may hold a token.
    pub secrets: Vec<Text>,
    /// An operator makes the pods of this custom resource, and may add to them.
    pub is_custom: bool,
}

impl PodTemplate {
    pub fn of(group: &str, kind: &str, object: &Value) -> Option<Self> {
        let built_in = built_in_pointer(group, kind);
        let pointer = built_in.or_else(|| custom_pointer(group, object))?;
        let spec = object.pointer(pointer).unwrap_or(&Value::Null);
        let named = |field: &str| spec[field].as_str().filter(|name| !name.is_empty());
        let account = named("serviceAccountName").or_else(|| named("serviceAccount"));
        let volumes = items(&spec["volumes"]);
        let projected: Vec<&Value> = volumes
            .iter()
            .flat_map(|volume| items(&volume["projected"]["sources"]))
            .collect();
        let mounted_secrets = volumes.iter().map(|volume| &volume["secret"]["secretName"]);
        let projected_secrets = projected.iter().map(|source| &source["secret"]["name"]);
        Some(Self {
            pointer,
            account: account.unwrap_or("default").into(),
            automount: spec["automountServiceAccountToken"].as_bool(),
            token_audiences: projected
                .iter()
                .filter_map(|source| {
                    source
                        .get("serviceAccountToken")
                        .filter(|token| token.is_object())
                })
                .map(|token| string(&token["audience"]).into())
                .collect(),
            secrets: mounted_secrets
                .chain(projected_secrets)
                .filter_map(Value::as_str)
                .map(Text::from)
                .collect(),
            is_custom: built_in.is_none(),
        })
    }
}

fn built_in_pointer(group: &str, kind: &str) -> Option<&'static str> {
    match (group, kind) {
        ("", "Pod") => Some("/spec"),
        ("", "ReplicationController")
        | ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
        | ("batch", "Job") => Some("/spec/template/spec"),
        ("batch", "CronJob") => Some("/spec/jobTemplate/spec/template/spec"),
        _ => None,
    }
}

/// Custom resources hold a Pod template in a few usual places, or name the account beside their other settings.
fn custom_pointer(group: &str, object: &Value) -> Option<&'static str> {
    const PLACES: [&str; 4] = [
        "/spec/template/spec",
        "/spec/jobTargetRef/template/spec",
        "/spec/podTemplate/spec",
        "/spec",
    ];
    let is_pod_spec = |place: &&str| {
        object.pointer(place).is_some_and(|spec| {
            spec["serviceAccountName"].is_string()
                || *place != "/spec" && spec["containers"].is_array()
        })
    };
    if group.contains('.') {
        PLACES.into_iter().find(is_pod_spec)
    } else {
        None
    }
}
