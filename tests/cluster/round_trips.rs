//! The questions that must not wait for an earlier answer.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use crate::support::objects::{RBAC, config_map, role, rule};
use crate::support::proxy::{Action, Call, Proxy};
use crate::support::{Cluster, Helm, Identity, chart, yaml_stream};

/// Discovery is told to come back later until that call has arrived, so a run that waits for it ends unknown.
fn holding_discovery_until(
    identity: &Identity,
    is_awaited: impl Fn(&Call) -> bool + Send + Sync + 'static,
) -> Proxy {
    let has_arrived = AtomicBool::new(false);
    Proxy::start(&identity.kubeconfig, move |call| {
        has_arrived.fetch_or(is_awaited(call), Ordering::SeqCst);
        if call.is("apis") && !has_arrived.load(Ordering::SeqCst) {
            return Action::reply(429, "text/plain", "later");
        }
        Action::Forward
    })
}

#[test]
fn the_rules_in_another_namespace_are_asked_for_with_discovery() {
    let cluster = Cluster::shared();
    let (account, other) = (cluster.new_account("ahead"), cluster.namespace("other"));
    let reads_pods = rule("get", "", "pods");
    let held = Value::from([reads_pods.clone(), rule("create patch", RBAC, "roles")]);
    cluster.grant(&account, &other, &held.to_string());
    let mut written = role("reader", &[reads_pods]);
    written["metadata"]["namespace"] = other.as_str().into();

    let proxy = holding_discovery_until(&account, move |call| {
        call.is("selfsubjectrulesreviews") && call.json()["spec"]["namespace"] == *other
    });
    account
        .preflight("check --installer kubectl-ssa --manifests -")
        .env("KUBECONFIG", proxy.kubeconfig())
        .stdin(yaml_stream([&written]))
        .succeeds();
    let asks_for_escalate =
        |call: &Call| call.json()["spec"]["resourceAttributes"]["verb"] == "escalate";
    let calls = proxy.calls();
    let mut reviews = calls
        .iter()
        .filter(|call| call.is("selfsubjectaccessreviews"));
    assert!(!reviews.any(asks_for_escalate));
}

#[test]
fn what_helm_renders_with_is_asked_for_with_discovery() {
    let (admin, chart) = (
        &Cluster::shared().admin,
        chart(&config_map("ahead").to_string()),
    );
    for awaited in ["version", "secrets"] {
        let proxy = holding_discovery_until(admin, move |call| call.is(awaited));
        admin
            .preflight("helm upgrade --install ahead")
            .arg(chart.path())
            .env("HELM_BIN", Helm::V4.path())
            .env("KUBECONFIG", proxy.kubeconfig())
            .succeeds();
        let calls = proxy.calls();
        assert_eq!(calls.iter().filter(|call| call.is("version")).count(), 1);
    }
}
