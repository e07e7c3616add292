//! Servers that are old, partly down, or answer in pages.

use std::path::Path;

use serde_json::json;

use super::identity::drop_impersonation;
use super::{Scene, only};
use crate::support::proxy::{Action, Call, Proxy};
use crate::support::{Cluster, Cmd, eventually, file, preflight, unique};

/// Its Service does not exist, so the API server has no address to dial.
const DEAD_API: &str = "
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.metrics.k8s.io}
spec:
  {group: metrics.k8s.io, version: v1beta1, groupPriorityMinimum: 100, versionPriority: 100,
   insecureSkipTLSVerify: true, service: {namespace: default, name: absent}}
";

/// Asks as a client from before aggregated discovery would, and so gets the answers of a server from that time.
pub fn legacy(call: &mut Call) -> Action {
    if call.is("api") || call.is("apis") {
        call.headers
            .insert("accept", "application/json".parse().unwrap());
    }
    Action::Forward
}

fn check_list(kubeconfig: &Path, group: &str, resource: &str) -> Cmd {
    let rule = json!({"apiGroups": [group], "resources": [resource], "verbs": ["list"]});
    let template = json!({"needs": [{"because": "it lists them", "rules": [rule]}]});
    preflight("check --timeout 20s --template /dev/stdin")
        .stdin(format!("{template:#}"))
        .env("KUBECONFIG", kubeconfig)
}

#[test]
fn an_aggregated_api_that_is_down_matters_only_to_its_own_group() {
    let cluster = Cluster::private().start();
    let scene = Scene::on(&cluster);
    cluster.grant_cluster_wide(
        &scene.account,
        "[{apiGroups: [metrics.k8s.io], resources: [pods], verbs: [list]}]",
    );
    cluster.apply(DEAD_API);
    eventually("the API is listed", || {
        cluster
            .get("/apis")
            .unwrap()
            .to_string()
            .contains("metrics.k8s.io")
    });
    eventually("the API is down", || {
        let asked = cluster
            .admin
            .kubectl("get --raw /apis/metrics.k8s.io/v1beta1")
            .run();
        asked.stderr.contains("ServiceUnavailable")
    });
    let object =
        file("{apiVersion: metrics.k8s.io/v1beta1, kind: PodMetrics, metadata: {name: usage}}");

    let old_style = scene.proxy(legacy);
    for kubeconfig in [&scene.account.kubeconfig, &old_style.kubeconfig()] {
        scene.check_allowed(kubeconfig).succeeds();
        check_list(kubeconfig, "metrics.k8s.io", "pods")
            .report(3)
            .finding("api-unavailable");
        scene
            .check(object.path())
            .env("KUBECONFIG", kubeconfig)
            .report(3)
            .finding("api-unavailable");
    }
}

#[test]
fn legacy_discovery_gives_the_same_findings() {
    let scene = Scene::shared();
    let proxy = scene.proxy(legacy);
    scene.is_judged_rightly_through(&proxy.kubeconfig());
    assert!(
        proxy
            .calls()
            .iter()
            .any(|call| call.path == "/apis/rbac.authorization.k8s.io/v1")
    );
    check_list(&proxy.kubeconfig(), "absent.example.com", "widgets")
        .report(1)
        .finding("api-not-served");
}

#[test]
fn a_group_whose_legacy_discovery_fails_is_unknown_and_not_absent() {
    let scene = Scene::shared();
    let proxy = scene.proxy(|call| {
        if call.path == "/api/v1" {
            Action::status(500)
        } else {
            legacy(call)
        }
    });
    let report = check_list(&proxy.kubeconfig(), "", "pods").report(3);
    assert!(proxy.count("v1") > 0);
    assert!(
        matches!(
            report.codes()[..],
            ["cluster-unreachable"] | ["api-unavailable"]
        ),
        "{report}"
    );
}

/// An aggregated API's document is passed on as its own server wrote it.
#[test]
fn null_for_an_empty_list_in_discovery_is_read() {
    let scene = Scene::current();
    let group = json!({"metadata": {"name": "odd.example.com"}, "versions": [
        {"version": "v1", "resources": [
            {"resource": "odds", "scope": "Cluster", "responseKind": null, "verbs": null},
            {"resource": "evens", "scope": "Cluster", "responseKind": {"kind": "Even"}, "verbs": null},
        ]},
        {"version": "v2", "resources": null},
    ]});
    let proxy = scene.proxy(only("apis", move || {
        let group = group.clone();
        Action::edit(move |list| {
            if let Some(groups) = list["items"].as_array_mut() {
                groups.push(group);
            }
        })
    }));
    let report = check_list(&proxy.kubeconfig(), "odd.example.com", "evens").report(1);
    assert_eq!(report.codes(), ["missing-permission"], "{report}");
}

#[test]
fn a_server_without_self_subject_review_is_judged_the_same() {
    let scene = Scene::shared();
    let proxy = scene.proxy(only("selfsubjectreviews", || Action::status(404)));
    scene.is_judged_rightly_through(&proxy.kubeconfig());
    assert!(proxy.count("selfsubjectreviews") > 0);
}

#[test]
#[ignore = "make test-full runs it"]
fn the_oldest_supported_server_is_judged_rightly() {
    let cluster = Cluster::private().old().start();
    assert_eq!(cluster.get("/version").unwrap()["minor"], "24");
    let scene = Scene::on(&cluster);
    let account = &scene.account;

    let report = scene.check_allowed(&account.kubeconfig).report(0);
    assert_eq!(report["identity"]["username"], account.username.as_str());
    let refused = scene
        .check(&scene.refused)
        .env("KUBECONFIG", &account.kubeconfig)
        .report(1);
    let wanted = ["create serviceaccounts", "get serviceaccounts worker"];
    assert_eq!(
        refused.missing(),
        wanted.map(|permission| format!("{permission} in {}", account.namespace))
    );
    // The rules review shows nothing of system:masters, and this server cannot say who is in it.
    scene
        .check(&scene.refused)
        .env("KUBECONFIG", &cluster.admin.kubeconfig)
        .succeeds();

    // It names the user only in a refusal.
    let impersonating = |kubeconfig: &Path| {
        scene
            .check(&scene.refused)
            .env("KUBECONFIG", kubeconfig)
            .args(["--as", &account.username])
    };
    impersonating(&cluster.admin.kubeconfig)
        .exits(1)
        .says("a refusal confirmed the name");
    let gateway = Proxy::start(&cluster.admin.kubeconfig, drop_impersonation);
    impersonating(&gateway.kubeconfig())
        .exits(0)
        .says("nothing confirmed that it answered for");
    let gateway = scene.proxy(drop_impersonation);
    let report = scene
        .check_allowed(&gateway.kubeconfig())
        .words("--as somebody")
        .report(3);
    assert_eq!(report.codes(), ["identity-mismatch"]);

    account
        .kubectl("apply --validate=false -f")
        .arg(&scene.allowed)
        .succeeds();
    account
        .kubectl("apply --validate=false -f")
        .arg(&scene.refused)
        .exits(1);
}

/// Five namespaces, a template that needs a right in each, and a proxy that has them listed two at a time.
fn paged(later_page: fn() -> Action) -> (Proxy, Cmd) {
    let cluster = Cluster::shared();
    let account = cluster.new_account("pager");
    cluster.grant_cluster_wide(
        &account,
        "[{apiGroups: [''], resources: [namespaces], verbs: [list]}]",
    );
    let prefix = unique("zz-paged");
    (0..5).for_each(|_| drop(cluster.namespace(&prefix)));
    let proxy = Proxy::start(&account.kubeconfig, move |call| {
        if !call.is("namespaces") {
            return Action::Forward;
        }
        let token = call
            .path
            .split(['?', '&'])
            .find(|part| part.starts_with("continue="))
            .map(str::to_owned);
        call.path = format!(
            "/api/v1/namespaces?limit=2&{}",
            token.as_deref().unwrap_or_default()
        );
        if token.is_some() {
            later_page()
        } else {
            Action::Forward
        }
    });
    let template = format!(
        "needs:
          - because: it watches them
            namespaces: {{{{ cluster.namespaces(regex='^{prefix}') }}}}
            rules: [{{apiGroups: [''], resources: [pods], verbs: [list]}}]"
    );
    let check = preflight("check --template /dev/stdin")
        .stdin(template)
        .env("KUBECONFIG", proxy.kubeconfig());
    (proxy, check)
}

#[test]
fn every_page_of_a_list_is_read() {
    let (proxy, check) = paged(|| Action::Forward);
    assert_eq!(check.report(1).missing().len(), 5);
    assert!(proxy.count("namespaces") >= 3);
}

#[test]
fn half_a_list_is_never_taken_for_the_whole() {
    let (_proxy, check) = paged(|| Action::status(410));
    check.report(3).finding("read-failed");
}
