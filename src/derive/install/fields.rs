//! Validation: fields that roles and bindings do not have, and the look-up that a typed list causes.
//!
//! A misspelt `resourceNames` widens a role, so these kinds are checked, and the rules of a ClusterServiceVersion.
//! No other kind's schema is known here.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::run::Run;
use crate::derive::olm;
use crate::derive::server::Demand;
use crate::derive::world::Placed;
use crate::model::{
    Access, Code, Finding, Key, Object, RBAC_GROUP, Requirement, Rule, Scope, Severity,
};

/// What a write does with a field that its kind does not have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Validation {
    Drops,
    /// A null is removed before anything looks at it.
    RefusesValues,
    /// Server-side apply refuses even a null.
    RefusesKeys,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct StrayField {
    path: String,
    is_null: bool,
}

/// By the address of each object that has any.
#[derive(Clone)]
pub struct StrayFields(HashMap<usize, Vec<StrayField>>);

fn address(object: &Arc<Object>) -> usize {
    Arc::as_ptr(object).addr()
}

impl StrayFields {
    pub fn of(objects: &[Arc<Object>]) -> Self {
        let all = objects
            .iter()
            .map(|object| (address(object), stray_fields(object)));
        Self(all.filter(|(_, fields)| !fields.is_empty()).collect())
    }
}

/// What a write of `object` under this validation runs into.
pub fn faults(object: &Object, key: &Key, validation: Validation) -> Vec<Finding> {
    let fields = stray_fields(object).into_iter();
    fields
        .filter_map(|field| field.fault(object, key, validation))
        .collect()
}

impl StrayField {
    fn fault(&self, object: &Object, key: &Key, validation: Validation) -> Option<Finding> {
        let (severity, hint) = match validation {
            Validation::Drops | Validation::RefusesValues if self.is_null => return None,
            Validation::Drops => (
                Severity::Warning,
                "the server drops it; correct it or remove it",
            ),
            Validation::RefusesValues | Validation::RefusesKeys => (
                Severity::Error,
                "the write is refused; correct it or remove it",
            ),
        };
        let message = format!("{key} has the unknown field {}", self.path);
        let finding = Finding::new(severity, Code::InvalidObject, message);
        Some(finding.with_hint(hint).about(object))
    }
}

impl Run<'_> {
    pub fn validate(&mut self, target: &Placed, validation: Validation) {
        let fields = self.install.stray_fields.0.get(&address(&target.object));
        for field in fields.into_iter().flatten() {
            if let Some(fault) = field.fault(&target.object, &target.key, validation) {
                self.fault(fault);
            }
        }
    }

    /// The validator of kubectl and Helm finds no endpoint for a typed list, and so asks whether it is a CRD's kind.
    pub fn look_up_list_kind(&mut self, target: &Placed) {
        let Some(list) = &target.object.list else {
            return;
        };
        let is_plain = list.kind == "List" && list.api_version == "v1";
        if !is_plain
            && self
                .world
                .catalog
                .kind(&list.api_version, &list.kind)
                .is_none()
        {
            let permission =
                Access::new("list", "apiextensions.k8s.io", "customresourcedefinitions");
            let reason = format!(
                "{} lists CRDs to validate a {}",
                self.tool.name(),
                list.kind
            );
            let demand = Demand {
                hint: Some("write the items as documents of their own".into()),
                ..Demand::new(
                    Requirement::Allowed(permission.within(&Scope::Cluster)),
                    reason,
                )
            };
            self.need(demand, Some(&target.object));
        }
    }
}

const METADATA: [&str; 15] = [
    "annotations",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "labels",
    "managedFields",
    "name",
    "namespace",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// The fields of what `parent` holds, if those are fixed.
fn fields_in(parent: &str) -> Option<&'static [&'static str]> {
    Some(match parent {
        "metadata" => &METADATA,
        "rules" => &Rule::FIELDS,
        "subjects" => &["apiGroup", "kind", "name", "namespace"],
        "roleRef" => &["apiGroup", "kind", "name"],
        "aggregationRule" => &["clusterRoleSelectors"],
        "clusterRoleSelectors" => &["matchExpressions", "matchLabels"],
        "matchExpressions" => &["key", "operator", "values"],
        _ => return None,
    })
}

fn stray_fields(object: &Object) -> Vec<StrayField> {
    let known: &[&str] = match (object.group(), object.kind.as_str()) {
        (RBAC_GROUP, "Role") => &["apiVersion", "kind", "metadata", "rules"],
        (RBAC_GROUP, "ClusterRole") => {
            &["apiVersion", "kind", "metadata", "rules", "aggregationRule"]
        }
        (RBAC_GROUP, "RoleBinding" | "ClusterRoleBinding") => {
            &["apiVersion", "kind", "metadata", "roleRef", "subjects"]
        }
        _ if olm::is_csv(object) => return stray_fields_in_csv(&object.body()),
        _ => return Vec::new(),
    };
    let mut found = Vec::new();
    collect(&object.body(), known, "", &mut found);
    found
}

/// Only those in the rules that it grants.
fn stray_fields_in_csv(csv: &Value) -> Vec<StrayField> {
    let mut found = Vec::new();
    for list in ["permissions", "clusterPermissions"] {
        let grants = csv["spec"]["install"]["spec"][list].as_array();
        for (index, grant) in grants.into_iter().flatten().enumerate() {
            let path = format!("spec.install.spec.{list}[{index}].rules");
            collect(&grant["rules"], &Rule::FIELDS, &path, &mut found);
        }
    }
    found
}

fn collect(value: &Value, known: &[&str], path: &str, found: &mut Vec<StrayField>) {
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                collect(item, known, &format!("{path}[{index}]"), found);
            }
        }
        Value::Object(fields) => {
            for (key, value) in fields {
                let path = || {
                    if path.is_empty() {
                        key.clone()
                    } else {
                        format!("{path}.{key}")
                    }
                };
                if !known.contains(&key.as_str()) {
                    found.push(StrayField {
                        path: path(),
                        is_null: value.is_null(),
                    });
                } else if let Some(known) = fields_in(key) {
                    collect(value, known, &path(), found);
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn paths(kind: &str, mut body: Value) -> Vec<String> {
        body["apiVersion"] = "rbac.authorization.k8s.io/v1".into();
        body["kind"] = kind.into();
        stray_fields(&Object::new(&body).unwrap())
            .into_iter()
            .map(|field| field.path)
            .collect()
    }

    #[test]
    fn a_stray_field_is_found_at_any_depth() {
        assert_eq!(
            paths("Role", json!({"rules": [{}, {"resourceName": ["a"]}]})),
            ["rules[1].resourceName"]
        );
        assert_eq!(
            paths("Role", json!({"aggregationRule": {}})),
            ["aggregationRule"]
        );
        assert_eq!(
            paths("Role", json!({"metadata": {"label": {}}})),
            ["metadata.label"]
        );
        assert_eq!(
            paths("RoleBinding", json!({"roleRef": {"namespace": "a"}})),
            ["roleRef.namespace"]
        );
        assert_eq!(
            paths(
                "ClusterRole",
                json!({"aggregationRule": {"clusterRoleSelectors": [{"matchLabel": {}}]}})
            ),
            ["aggregationRule.clusterRoleSelectors[0].matchLabel"]
        );
    }

    #[test]
    fn a_label_may_have_any_name() {
        assert!(
            paths(
                "Role",
                json!({"metadata": {"labels": {"rules": "a", "team": "b"}}})
            )
            .is_empty()
        );
    }
}
