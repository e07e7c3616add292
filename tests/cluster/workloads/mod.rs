//! The rights of the pods that an install starts.

mod expect;
mod hooks;
mod signs;
mod switch;
mod unseen;

use serde_json::Value;

use crate::support::objects::*;
use crate::support::{Cluster, Identity};

/// The workload, running as the ServiceAccount `worker`.
fn as_worker(mut workload: Value) -> Value {
    workload["spec"]["template"]["spec"]["serviceAccountName"] = "worker".into();
    workload
}

/// A Role and its binding, which give the rules to `worker`.
fn worker_may(name: &str, rules: &[Value]) -> [Value; 2] {
    let role = role(name, rules);
    let subject = serde_json::json!({"kind": "ServiceAccount", "name": "worker"});
    let binding = role_binding(name, &role, &subject);
    [role, binding]
}

/// A cluster admin in a new namespace.
fn admin(prefix: &str) -> Identity {
    let cluster = Cluster::shared();
    cluster.in_namespace(&cluster.admin, &cluster.namespace(prefix))
}

fn worker_of(installer: &Identity) -> String {
    format!("system:serviceaccount:{}:worker", installer.namespace)
}

/// Grants rules to `worker`, which need not exist, in the installer's namespace.
fn grant_worker(installer: &Identity, rules: &[Value]) {
    Cluster::shared().create_grant(
        &worker_of(installer),
        Some(&installer.namespace),
        &Value::from(rules),
    );
    Cluster::shared().await_authorizer();
}
