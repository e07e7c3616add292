//! A workload's Pod template, and whether it is the one that is live.

use std::collections::BTreeMap;

use serde_json::Value;

use super::quantity::Quantity;
use crate::model::Object;
use crate::model::lenient::{self, items, string};

#[derive(Clone, Copy)]
pub struct Pod<'a> {
    pub metadata: &'a Value,
    pub spec: &'a Value,
}

impl<'a> Pod<'a> {
    /// `body` is the object's own.
    pub fn of(object: &Object, body: &'a Value) -> Option<Self> {
        let template = object.pod_template()?.pointer.strip_suffix("/spec")?;
        let template = body.pointer(template).unwrap_or(&Value::Null);
        Some(Self {
            metadata: &template["metadata"],
            spec: &template["spec"],
        })
    }

    /// The init containers, and then the others.
    pub fn containers(self) -> impl Iterator<Item = &'a Value> {
        items(&self.spec["initContainers"])
            .iter()
            .chain(items(&self.spec["containers"]))
    }

    pub fn labels(self) -> BTreeMap<String, String> {
        lenient::labels(&self.metadata["labels"]).unwrap_or_default()
    }

    /// Whether writing this template over `live` starts no new pod. Others may add labels and annotations to a live one.
    pub fn is_same_template(self, live: Self) -> bool {
        let is_kept = |field: &str| {
            let mut wanted = self.metadata[field].as_object().into_iter().flatten();
            wanted.all(|(key, value)| is_same(value, &live.metadata[field][key]))
        };
        is_kept("labels") && is_kept("annotations") && is_same(self.spec, live.spec)
    }

    /// Admission looks again at a Pod that exists only if an image changes.
    pub fn has_same_images(self, live: Self) -> bool {
        let image = |container: &'a Value| &container["image"];
        self.containers()
            .map(image)
            .eq(live.containers().map(image))
    }
}

/// Such as `container main`.
pub fn container_name(container: &Value) -> String {
    format!("container {}", string(&container["name"]))
}

/// Whether the server would store `wanted` as `live`.
fn is_same(wanted: &Value, live: &Value) -> bool {
    match (wanted, live) {
        (Value::Object(fields), Value::Object(stored)) => {
            let is_kept = |key: &String| {
                let is_left_out = wanted[key].is_null() || wanted[key] == "" || wanted[key] == 0;
                is_left_out && is_default(key, wanted, live) || is_same(&wanted[key], &live[key])
            };
            let only_stored = stored.keys().filter(|key| !fields.contains_key(*key));
            fields.keys().chain(only_stored).all(is_kept)
        }
        (Value::Array(wanted), Value::Array(live)) => {
            wanted.len() == live.len() && wanted.iter().zip(live).all(|(a, b)| is_same(a, b))
        }
        // The server leaves out a false or a zero only where it means the same as no value.
        (_, Value::Null) => is_empty(wanted) || *wanted == false || *wanted == 0,
        (Value::Null, _) => is_empty(live),
        _ => wanted == live,
    }
}

/// Whether the server gives the field its live value when `wanted` leaves it out.
fn is_default(field: &str, wanted: &Value, live: &Value) -> bool {
    let default: Value = match field {
        "apiVersion" => "v1".into(),
        "defaultMode" => 0o644.into(),
        "divisor" => "0".into(),
        "dnsPolicy" => "ClusterFirst".into(),
        "expirationSeconds" => 3600.into(),
        "failureThreshold" => 3.into(),
        "path" => "/".into(),
        "periodSeconds" => 10.into(),
        "protocol" => "TCP".into(),
        "restartPolicy" => "Always".into(),
        "schedulerName" => "default-scheduler".into(),
        "scheme" => "HTTP".into(),
        "successThreshold" | "timeoutSeconds" => 1.into(),
        "terminationGracePeriodSeconds" => 30.into(),
        "terminationMessagePath" => "/dev/termination-log".into(),
        "terminationMessagePolicy" => "File".into(),
        "volumeMode" => "Filesystem".into(),
        "hostPort" => wanted["containerPort"].clone(),
        "serviceAccount" => wanted["serviceAccountName"].clone(),
        "serviceAccountName" => wanted["serviceAccount"].clone(),
        // It depends on the image's tag.
        "imagePullPolicy" | "pullPolicy" => return live[field] != "Never",
        _ => return false,
    };
    live[field] == default
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(members) => members.is_empty(),
        Value::Object(fields) => fields.values().all(is_empty),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// The object's body, with each request and limit in one spelling.
pub fn canonical_body(object: &Object) -> Value {
    fn respell(value: &mut Value, is_amount: bool) {
        match value {
            Value::Object(fields) => {
                for (key, field) in fields {
                    let holds_amounts = ["requests", "limits", "sizeLimit", "divisor"];
                    respell(field, is_amount || holds_amounts.contains(&key.as_str()));
                }
            }
            Value::Array(members) => members.iter_mut().for_each(|member| respell(member, false)),
            Value::Number(_) | Value::String(_) if is_amount => {
                if let Some(amount) = Quantity::of(value) {
                    *value = amount.spell("").into();
                }
            }
            _ => {}
        }
    }
    let mut body = object.body();
    respell(&mut body, false);
    body
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_servers_defaults_and_omissions_are_no_change() {
        let wanted = json!({"hostPID": false, "tolerations": [], "ports": [{"containerPort": 1}]});
        let live =
            json!({"securityContext": {}, "ports": [{"containerPort": 1, "protocol": "TCP"}]});
        assert!(is_same(&wanted, &live));
    }

    #[test]
    fn a_removed_field_is_a_change() {
        let live = json!({"securityContext": {"allowPrivilegeEscalation": false}});
        assert!(!is_same(&json!({}), &live));
        assert!(!is_same(&json!({"securityContext": {}}), &live));
        assert!(!is_same(&json!({}), &json!({"args": ["a"]})));
    }

    #[test]
    fn a_removed_field_that_has_a_default_is_a_change() {
        assert!(!is_same(&json!({}), &json!({"periodSeconds": 5})));
        let live = json!({"serviceAccount": "a", "serviceAccountName": "a"});
        assert!(!is_same(&json!({}), &live));
        assert!(is_same(&json!({"serviceAccount": "a"}), &live));
    }
}
