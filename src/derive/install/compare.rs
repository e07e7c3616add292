//! How a manifest differs from a live object, whoever applies it.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::model::{Binding, Object, RBAC_GROUP, Text};
use crate::rbac::stock;

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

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

/// Clients have a merge strategy only for the kinds that they were compiled with.
pub fn has_merge_strategy(object: &Object) -> bool {
    stock::is_built_in_group(object.group())
        && !["apiextensions.k8s.io", "apiregistration.k8s.io"].contains(&object.group())
}

/// The body without what installers fill in by themselves.
pub fn normal(mut body: Value) -> Value {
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

pub fn drop_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, value| !value.is_null());
        fields.values_mut().for_each(drop_nulls);
    }
}

/// Whether `live` already has all of `wanted`. A null, an empty value or a value that the server rewrites never does.
pub fn is_within(wanted: &Value, live: &Value) -> bool {
    is_field_within("", wanted, live)
}

fn is_field_within(key: &str, wanted: &Value, live: &Value) -> bool {
    match (wanted, live) {
        (Value::Object(wanted), Value::Object(live)) => wanted.iter().all(|(key, value)| {
            live.get(key)
                .is_some_and(|live| is_field_within(key, value, live))
        }),
        (Value::Array(wanted), Value::Array(live)) if MERGED_LISTS.contains(&key) => {
            wanted.len() == live.len()
                && wanted
                    .iter()
                    .zip(live)
                    .all(|(wanted, live)| is_within(wanted, live))
        }
        _ => wanted == live,
    }
}

/// Whether a write changes a stored role or binding. One changed label brings the escalation test. What `before` has
/// and `wanted` lacks is removed.
pub fn alters_rbac(wanted: &Object, live: &Object, before: &Object) -> bool {
    if wanted.group() != RBAC_GROUP {
        return false;
    }
    let is_an_installers = |key: &str| {
        key == LAST_APPLIED
            || key == "app.kubernetes.io/managed-by"
            || key.starts_with("meta.helm.sh/")
    };
    let differs = |of: fn(&Object) -> &BTreeMap<String, String>| {
        of(wanted)
            .iter()
            .any(|(key, value)| of(live).get(key) != Some(value))
            || of(before)
                .keys()
                .any(|key| !of(wanted).contains_key(key) && !is_an_installers(key))
    };
    let has_the_same_rules = wanted.role().zip(live.role()).is_none_or(|(new, old)| {
        let keeps_gathered_rules = new.aggregates.is_some() && wanted.body().get("rules").is_none();
        new.aggregates == old.aggregates && (keeps_gathered_rules || new.rules == old.rules)
    });
    differs(|object| &object.metadata.labels)
        || differs(|object| &object.metadata.annotations)
        || !has_the_same_rules
        || wanted.binding().map(subjects) != live.binding().map(subjects)
}

/// Kind, namespace and name. The server fills in the API group.
pub fn subjects(binding: &Binding) -> Vec<[&Text; 3]> {
    binding
        .subjects
        .iter()
        .map(|subject| [&subject.kind, &subject.namespace, &subject.name])
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn role(labels: Value, verb: &str) -> Object {
        let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": [verb]}]);
        let metadata = json!({"name": "a", "labels": labels});
        Object::new(&json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": metadata, "rules": rules}))
            .unwrap()
    }

    #[test]
    fn a_default_in_a_merged_list_is_no_difference() {
        assert!(is_within(
            &json!({"ports": [{"port": 1}]}),
            &json!({"ports": [{"port": 1, "protocol": "TCP"}]})
        ));
    }

    #[test]
    fn a_default_in_a_replaced_list_is_a_difference() {
        let live = json!({"subjects": [{"name": "u", "apiGroup": "g"}]});
        assert!(!is_within(&json!({"subjects": [{"name": "u"}]}), &live));
    }

    #[test]
    fn a_changed_rule_or_label_alters_a_role() {
        let live = role(json!({"version": "1"}), "get");
        assert!(alters_rbac(
            &role(json!({"version": "1"}), "list"),
            &live,
            &live
        ));
        assert!(alters_rbac(
            &role(json!({"version": "2"}), "get"),
            &live,
            &live
        ));
        assert!(alters_rbac(&role(json!({}), "get"), &live, &live));
    }

    #[test]
    fn a_label_that_someone_else_added_does_not() {
        let wanted = role(json!({}), "get");
        assert!(!alters_rbac(
            &wanted,
            &role(json!({"team": "a"}), "get"),
            &wanted
        ));
    }
}
