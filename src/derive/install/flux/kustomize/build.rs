//! What the controller makes of the files before it applies them.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::{Kustomization, marks};
use crate::derive::install::edit::{edited, set_metadata};
use crate::model::{Key, Object, RBAC_GROUP, Text};
use crate::rbac::stock;

#[derive(Debug, Default)]
pub struct Build {
    pub target_namespace: Option<Text>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// `postBuild` is set.
    pub substitutes: bool,
    /// The fields that are set and that only kustomize can apply, such as `patches`.
    pub transformers: Vec<&'static str>,
}

impl Kustomization {
    /// The objects as the controller sends them. What `flux build` has printed is told by its labels.
    pub fn build(&self, objects: Vec<Arc<Object>>) -> Result<Vec<Arc<Object>>> {
        let Some(declaration) = &self.declaration else {
            return Ok(objects);
        };
        let (build, owner) = (&self.build, &declaration.key);
        let is_built = objects
            .iter()
            .all(|object| marks::is_owned_by(object, owner));
        if !is_built && let Some(field) = build.transformers.first() {
            bail!(
                "{owner} has spec.{field}, which changes the objects; {}",
                advice(owner)
            );
        }
        let accounts: Vec<&Arc<Object>> = objects
            .iter()
            .filter(|object| object.is("", "ServiceAccount"))
            .collect();
        let built = objects.iter().map(|object| {
            ensure!(
                !build.substitutes || !has_variable(object),
                "{} has a variable that spec.postBuild of {owner} substitutes; {}, with the values under postBuild.substitute",
                object.label(),
                advice(owner)
            );
            edited(object, |body| {
                if !is_built && let Some(namespace) = &build.target_namespace {
                    move_to(namespace, object, body, &accounts);
                }
                for (key, value) in marks::owner_labels(owner) {
                    set_metadata(body, "labels", key, value);
                }
                for (field, entries) in [("labels", &build.labels), ("annotations", &build.annotations)] {
                    for (key, value) in entries {
                        set_metadata(body, field, key, value);
                    }
                }
            })
        });
        built.collect()
    }
}

fn advice(owner: &Key) -> String {
    format!(
        "give --manifests the output of: flux build kustomization {} -n {} --path FOLDER --kustomization-file FILE --dry-run",
        owner.name,
        owner.scope.as_field()
    )
}

/// Only a variable in these places can change a request.
fn has_variable(object: &Object) -> bool {
    let is_variable = |text: &str| text.contains("${");
    let disables = |entries: &BTreeMap<String, String>| {
        let value = entries.get("kustomize.toolkit.fluxcd.io/substitute");
        value.is_some_and(|value| value == "disabled")
    };
    let metadata = &object.metadata;
    if disables(&metadata.labels) || disables(&metadata.annotations) {
        return false;
    }
    let mut entries = metadata.labels.iter().chain(&metadata.annotations);
    is_variable(&metadata.name)
        || is_variable(&metadata.namespace)
        || entries.any(|(key, value)| {
            key.starts_with("kustomize.toolkit.fluxcd.io/") && is_variable(value)
        })
        || object
            .pod_template()
            .is_some_and(|pod| is_variable(&pod.account))
        || (object.group() == RBAC_GROUP && is_variable(object.json()))
}

/// kustomize's `namespace`. It takes any kind that it does not know to be namespaced, and the server ignores the field.
fn move_to(namespace: &str, object: &Object, body: &mut Value, accounts: &[&Arc<Object>]) {
    let api = stock::CATALOG.kind_at_any_version(object.group(), &object.kind);
    if object.is("", "Namespace") {
        body["metadata"]["name"] = namespace.into();
    } else if api.is_none_or(|api| api.namespaced) {
        body["metadata"]["namespace"] = namespace.into();
    }
    let Some(binding) = object.binding() else {
        return;
    };
    for (index, subject) in binding.subjects.iter().enumerate() {
        let names = |account: &&Arc<Object>| {
            account.metadata.name == subject.name
                && (subject.namespace.is_empty()
                    || subject.namespace == account.namespace_or("default"))
        };
        if (subject.name == "default" || accounts.iter().any(names))
            && let Some(Value::Object(subject)) = body["subjects"].get_mut(index)
        {
            subject.insert("namespace".into(), namespace.into());
        }
    }
}
