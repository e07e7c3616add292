//! Whether applying a manifest over a live object sends a patch, and whether that changes what is stored.

use serde_json::{Map, Value};

use crate::model::{Binding, Object, Text};
use crate::rbac::stock;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Lists that a patch merges member by member, so that defaults which the server adds to a member are no difference.
/// Any other list is replaced whole.
const MERGED_LISTS: [&str; 13] = [
    "containers",
    "env",
    "hostAliases",
    "imagePullSecrets",
    "initContainers",
    "matchConditions",
    "ownerReferences",
    "ports",
    "secrets",
    "topologySpreadConstraints",
    "volumeMounts",
    "volumes",
    "webhooks",
];

/// What the installer wrote last time.
#[derive(Clone, Copy)]
pub enum Previous<'a> {
    Known(&'a Object),
    /// The object was not the release's until now.
    Adopted,
    Unknown,
}

/// Clients have a merge strategy only for the kinds that they were compiled with.
fn has_merge_strategy(object: &Object) -> bool {
    stock::is_built_in_group(object.group())
        && !["apiextensions.k8s.io", "apiregistration.k8s.io"].contains(&object.group())
}

/// The body without what installers fill in by themselves.
fn normal(mut body: Value) -> Value {
    if let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut) {
        let is_blank =
            |value: &Value| value.is_null() || value.as_object().is_some_and(Map::is_empty);
        metadata.retain(|key, value| {
            key != "namespace"
                && !(["labels", "annotations"].contains(&key.as_str()) && is_blank(value))
        });
    }
    body
}

/// Whether `live` already has all of `wanted`. A null, an empty value or a value that the server rewrites never does.
fn is_within(wanted: &Value, live: &Value, key: &str) -> bool {
    match (wanted, live) {
        (Value::Object(wanted), Value::Object(live)) => wanted.iter().all(|(key, value)| {
            live.get(key)
                .is_some_and(|live| is_within(value, live, key))
        }),
        (Value::Array(wanted), Value::Array(live)) if MERGED_LISTS.contains(&key) => {
            wanted.len() == live.len()
                && wanted
                    .iter()
                    .zip(live)
                    .all(|(wanted, live)| is_within(wanted, live, ""))
        }
        _ => wanted == live,
    }
}

fn drops_something(before: &Value, wanted: &Value) -> bool {
    match (before, wanted) {
        (Value::Object(before), Value::Object(wanted)) => before.iter().any(|(key, value)| {
            wanted
                .get(key)
                .is_none_or(|wanted| drops_something(value, wanted))
        }),
        (Value::Array(_), _) => before != wanted,
        _ => false,
    }
}

pub fn has_helm_marks(object: &Object, release: &str, namespace: &str) -> bool {
    object.belongs_to(release, namespace)
        && object
            .metadata
            .labels
            .get("app.kubernetes.io/managed-by")
            .is_some_and(|tool| tool == "Helm")
}

/// Whether Helm's client-side patch is not empty; none if that rests on a previous manifest that is not known.
pub fn helm_patches(wanted: &Object, live: &Object, previous: Previous<'_>) -> Option<bool> {
    if !has_merge_strategy(wanted) {
        // Helm compares the two manifests, and has put its ownership marks on the new one only.
        return Some(!matches!(previous, Previous::Adopted));
    }
    let mut body = normal(wanted.body());
    if let Some(tool) = body.pointer_mut("/metadata/labels/app.kubernetes.io~1managed-by") {
        *tool = "Helm".into();
    }
    match previous {
        _ if !is_within(&body, &live.body(), "") => Some(true),
        Previous::Known(before) => Some(drops_something(&normal(before.body()), &body)),
        Previous::Adopted => Some(false),
        Previous::Unknown => None,
    }
}

pub fn kubectl_patches(wanted: &Object, live: &Object) -> bool {
    let mut body = normal(wanted.body());
    if !has_merge_strategy(wanted) {
        drop_nulls(&mut body);
    }
    renews_last_applied(wanted, live) || !is_within(&body, &live.body(), "")
}

fn drop_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, value| !value.is_null());
        fields.values_mut().for_each(drop_nulls);
    }
}

/// Whether kubectl rewrites its record of the manifest, which is itself a change.
pub fn renews_last_applied(wanted: &Object, live: &Object) -> bool {
    let last_applied = live
        .annotation(LAST_APPLIED)
        .and_then(|text| serde_json::from_str(text).ok());
    last_applied.map(normal) != Some(normal(wanted.body()))
}

/// Whether a write changes a stored role or binding. One changed label brings the escalation test.
pub fn alters_rbac(wanted: &Object, live: &Object, previous: Previous<'_>) -> bool {
    let is_the_installers = |key: &str| {
        key == LAST_APPLIED
            || key == "app.kubernetes.io/managed-by"
            || key.starts_with("meta.helm.sh/")
    };
    let differs = |of: fn(&Object) -> &std::collections::BTreeMap<String, String>| {
        let before = if let Previous::Known(before) = previous {
            before
        } else {
            live
        };
        of(wanted)
            .iter()
            .any(|(key, value)| of(live).get(key) != Some(value))
            || of(before)
                .keys()
                .any(|key| !of(wanted).contains_key(key) && !is_the_installers(key))
    };
    let subjects = |binding: &Binding| -> Vec<[Text; 3]> {
        binding
            .subjects
            .iter()
            .map(|it| [it.kind.clone(), it.namespace.clone(), it.name.clone()])
            .collect()
    };
    let same_role = wanted.role().zip(live.role()).is_none_or(|(new, old)| {
        let keeps_gathered_rules = new.aggregates.is_some() && wanted.body().get("rules").is_none();
        new.aggregates == old.aggregates && (keeps_gathered_rules || new.rules == old.rules)
    });
    differs(|object| &object.metadata.labels)
        || differs(|object| &object.metadata.annotations)
        || !same_role
        || wanted.binding().map(subjects) != live.binding().map(subjects)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_default_in_a_merged_list_is_no_difference() {
        assert!(is_within(
            &json!({"ports": [{"port": 1}]}),
            &json!({"ports": [{"port": 1, "protocol": "TCP"}]}),
            ""
        ));
    }

    #[test]
    fn a_default_in_a_replaced_list_is_a_difference() {
        assert!(!is_within(
            &json!({"subjects": [{"name": "u"}]}),
            &json!({"subjects": [{"name": "u", "apiGroup": "g"}]}),
            ""
        ));
    }
}
