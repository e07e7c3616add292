//! Makes the objects that grant rules.

use serde::Serialize;
use serde_json::{Value, json};

use super::binding::{binding_kind, role_kind};
use crate::model::{Identity, RBAC_GROUP, Scope};

/// Starts the name of every role and binding of a fix.
pub const ROLE_PREFIX: &str = "rbac-preflight-";

/// A Role or ClusterRole, and the binding of the same name that gives it to `subject`.
pub fn role_with_binding(
    name: &str,
    scope: &Scope,
    rules: &[impl Serialize],
    subject: &Identity,
) -> [Value; 2] {
    let api_version = format!("{RBAC_GROUP}/v1");
    let mut metadata = json!({"name": name});
    if let Some(namespace) = scope.namespace() {
        metadata["namespace"] = namespace.as_str().into();
    }
    let subject = match subject.account() {
        Some((namespace, name)) => {
            json!({"kind": "ServiceAccount", "namespace": namespace, "name": name})
        }
        None => json!({"apiGroup": RBAC_GROUP, "kind": "User", "name": subject.username}),
    };
    let role = json!({"apiVersion": api_version, "kind": role_kind(scope), "metadata": metadata, "rules": rules});
    let binding = json!({
        "apiVersion": api_version,
        "kind": binding_kind(scope),
        "metadata": metadata,
        "roleRef": {"apiGroup": RBAC_GROUP, "kind": role_kind(scope), "name": name},
        "subjects": [subject],
    });
    [role, binding]
}
