//! The questions that must not wait for an earlier answer.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use crate::support::objects::{RBAC, role, rule};
use crate::support::proxy::{Action, Proxy};
use crate::support::{Cluster, yaml_stream};

/// Discovery is told to come back later until that review has arrived, so a run that waits for it ends unknown.
#[test]
fn the_rules_in_another_namespace_are_asked_for_with_discovery() {
    let cluster = Cluster::shared();
    let (account, other) = (cluster.new_account("ahead"), cluster.namespace("other"));
    let reads_pods = rule("get", "", "pods");
    let held = Value::from([reads_pods.clone(), rule("create patch", RBAC, "roles")]);
    cluster.grant(&account, &other, &held.to_string());
    let mut written = role("reader", &[reads_pods]);
    written["metadata"]["namespace"] = other.as_str().into();

    let was_asked = AtomicBool::new(false);
    let proxy = Proxy::start(&account.kubeconfig, move |call| {
        if call.is("selfsubjectrulesreviews") && call.json()["spec"]["namespace"] == *other {
            was_asked.store(true, Ordering::SeqCst);
        }
        if call.is("apis") && !was_asked.load(Ordering::SeqCst) {
            return Action::reply(429, "text/plain", "later");
        }
        Action::Forward
    });
    account
        .preflight("check --installer kubectl-ssa --manifests -")
        .env("KUBECONFIG", proxy.kubeconfig())
        .stdin(yaml_stream([&written]))
        .succeeds();
}
