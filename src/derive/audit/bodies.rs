//! The kinds for which the server asks more than the request's verb, and their logged bodies.
//!
//! No other body is ever parsed, so a Secret's cannot reach any output.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::patch::TESTED_FIELDS;
use super::request::Request;
use crate::model::{Api, Key, RBAC_GROUP};
use crate::rbac::stock;

/// The group, resource and kind of what an admission plugin authorizes by its body.
const ADMITTED: [(&str, &str, &str); 6] = [
    (
        "admissionregistration.k8s.io",
        "validatingadmissionpolicies",
        "ValidatingAdmissionPolicy",
    ),
    (
        "admissionregistration.k8s.io",
        "validatingadmissionpolicybindings",
        "ValidatingAdmissionPolicyBinding",
    ),
    (
        "admissionregistration.k8s.io",
        "mutatingadmissionpolicies",
        "MutatingAdmissionPolicy",
    ),
    (
        "admissionregistration.k8s.io",
        "mutatingadmissionpolicybindings",
        "MutatingAdmissionPolicyBinding",
    ),
    (
        "certificates.k8s.io",
        "clustertrustbundles",
        "ClusterTrustBundle",
    ),
    ("route.openshift.io", "routes", "Route"),
];

pub fn parse(body: &RawValue) -> Result<Value> {
    serde_json::from_str(body.get()).map_err(|_| anyhow!("the body is nested too deeply"))
}

pub fn key_of(request: &Request, api: &Api) -> Key {
    let permission = &request.permission;
    let name = if permission.name.is_empty() {
        &request.object_name
    } else {
        &permission.name
    };
    Key::new(&api.group, &api.kind, &permission.scope, name)
}

pub fn api_of(request: &Request) -> Option<Arc<Api>> {
    let permission = &request.permission;
    if permission.group == RBAC_GROUP {
        return stock::CATALOG
            .resource(RBAC_GROUP, &permission.resource)
            .cloned();
    }
    let (group, resource, kind) = ADMITTED.into_iter().find(|(group, resource, _)| {
        permission.group == *group && permission.resource == *resource
    })?;
    Some(Arc::new(Api {
        group: group.into(),
        version: request.version.clone(),
        resource: resource.into(),
        kind: kind.into(),
        namespaced: !permission.scope.is_cluster(),
        ..Api::default()
    }))
}

/// The object with only what the server's checks read, so that writes which differ in nothing else count once.
pub fn manifest(mut content: Value, api: &Api, key: &Key) -> Value {
    let metadata = &content["metadata"];
    let mut kept = json!({"apiVersion": api.api_version(), "kind": api.kind, "metadata": {}});
    if let Some(prefix) = metadata["generateName"]
        .as_str()
        .filter(|_| key.name.is_empty())
    {
        kept["metadata"]["generateName"] = prefix.into();
    }
    let name = metadata["name"].as_str().filter(|_| key.name.is_empty());
    kept["metadata"]["name"] = name.unwrap_or(&key.name).into();
    for field in TESTED_FIELDS.into_iter().chain(["spec"]) {
        if !content[field].is_null() {
            kept[field] = content[field].take();
        }
    }
    kept
}
