//! The `kcp` template. A real API server behind a path-prefixing proxy stands in for a workspace.

use serde_json::json;

use super::{check, definition, fix_until_it_passes};
use crate::support::proxy::{Action, Proxy};
use crate::support::{Cluster, Identity, file, text, unique};

const WORKSPACE: &str = "/clusters/root:team";

/// The identity behind a proxy that serves `prefix` alone, and answers self-reviews with `refusal` if there is one.
fn behind(
    who: &Identity,
    prefix: &'static str,
    refusal: Option<fn() -> Action>,
) -> (Identity, Proxy) {
    let proxy = Proxy::start(&who.kubeconfig, move |call| {
        match (call.strip_prefix(prefix), refusal) {
            (false, _) => Action::status(404),
            (true, Some(refuse)) if call.path.contains("/selfsubject") => refuse(),
            (true, _) => Action::Forward,
        }
    });
    (
        Identity {
            kubeconfig: proxy.kubeconfig_with_prefix(prefix),
            ..who.clone()
        },
        proxy,
    )
}

fn binding(version: &str, claims: &str) -> String {
    format!(
        "---\napiVersion: apis.kcp.io/{version}\nkind: APIBinding\nmetadata: {{name: shop}}
spec: {{reference: {{export: {{path: 'root:provider', name: shop}}}}, permissionClaims: {claims}}}\n"
    )
}

fn export(claims: &str) -> String {
    format!(
        "---\napiVersion: apis.kcp.io/v1alpha2\nkind: APIExport\nmetadata: {{name: shop}}\nspec: {{permissionClaims: {claims}}}\n"
    )
}

#[test]
fn an_accepted_claim_on_an_api_that_is_not_served_fails_in_every_spelling() {
    let cluster = Cluster::shared();
    let (user, proxy) = behind(&cluster.new_account("kcp"), WORKSPACE, None);
    let group = format!("{}.example.com", unique("kcp"));
    let claim = format!("group: {group}, resource: tills, identityHash: 5fdf7c");
    let spellings = [
        binding("v1alpha1", &format!("[{{{claim}, all: true, state: Accepted}}]")),
        binding("v1alpha2", &format!("[{{{claim}, verbs: [get], selector: {{matchAll: true}}, state: Accepted}}]")),
        format!(
            "apiVersion: apis.kcp.dev/v1alpha1\nkind: APIBinding\nmetadata: {{name: shop}}
spec: {{reference: {{workspace: {{path: root, exportName: shop}}}}, acceptedPermissionClaims: [{{{claim}}}]}}"
        ),
    ];
    for values in &spellings {
        let report = check(&user, "kcp", values).report(1);
        let message = text(&report.finding("api-not-served")["message"]);
        assert!(
            message.contains("needs its own binding to the export with identity hash 5fdf7c"),
            "{report}"
        );
    }
    cluster.apply(&definition(&group, "Till", "tills", "Namespaced"));
    for values in &spellings {
        assert_eq!(
            check(&user, "kcp", values).report(0)["features"],
            json!({format!("tills.{group}"): true})
        );
    }
    assert!(
        proxy
            .calls()
            .iter()
            .all(|call| call.path.starts_with(WORKSPACE))
    );
}

#[test]
fn a_claim_on_a_self_review_is_an_error_and_one_on_other_reviews_is_not() {
    let user = Cluster::shared().new_account("kcp");
    let claims = |group: &str, resource: &str| {
        format!("[{{group: {group}.k8s.io, resource: {resource}, state: Accepted}}]")
    };
    for claims in [
        claims("authorization", "selfsubjectaccessreviews"),
        claims("authorization", "selfsubjectrulesreviews"),
        claims("authentication", "selfsubjectreviews"),
    ] {
        for values in [
            binding("v1alpha1", &claims),
            binding("v1alpha1", "[]") + &export(&claims),
        ] {
            let report = check(&user, "kcp", &values).report(1);
            assert_eq!(
                (report.codes(), report.findings().len()),
                (vec!["claim-unclaimable"], 1)
            );
        }
    }
    check(
        &user,
        "kcp",
        &binding("v1alpha1", &claims("authorization", "subjectaccessreviews")),
    )
    .succeeds();
}

#[test]
fn a_claim_that_is_not_accepted_in_full_turns_its_feature_off() {
    let user = Cluster::shared().new_account("kcp");
    let asked = export(
        "[{resource: configmaps, verbs: [get, list]}, {resource: secrets, verbs: [get, list]}, {resource: events, verbs: ['*']},
  {resource: pods, verbs: [get]}, {resource: services, verbs: [get]}, {resource: nodes, verbs: [get]},
  {group: apps, resource: deployments, identityHash: abc, verbs: [get]}]",
    );
    let answered = binding(
        "v1alpha2",
        "[{resource: configmaps, verbs: [list, get, watch], state: Accepted}, {resource: secrets, verbs: [get], state: Accepted},
  {resource: events, verbs: ['*'], state: Accepted}, {resource: pods, verbs: [get], state: Rejected},
  {resource: nodes, verbs: ['*'], state: Accepted},
  {group: apps, resource: deployments, identityHash: other, verbs: [get], state: Accepted}]",
    );
    for values in [format!("{asked}{answered}"), format!("{answered}{asked}")] {
        let report = check(&user, "kcp", &values).report(0);
        let features = json!({
            "configmaps": true, "events": true,
            "secrets": false, "pods": false, "services": false, "nodes": false, "deployments.apps": false,
        });
        assert_eq!(report["features"], features);
        assert_eq!(
            report.codes(),
            ["claim-narrowed", "claim-not-accepted", "claim-unexpected"]
        );
        report.mentions("the claim on secrets is accepted without list");
    }
    check(&user, "kcp", &binding("v1alpha2", "[]")).succeeds();
}

#[test]
fn an_export_alone_asks_whether_its_provider_may_use_the_virtual_workspace() {
    let cluster = Cluster::shared();
    let provider = cluster.new_account("provider");
    let run = || {
        check(
            &provider,
            "kcp",
            &export("[{resource: secrets, verbs: [get]}]"),
        )
    };
    assert!(
        run()
            .report(1)
            .missing()
            .contains(&"get apiexports.apis.kcp.io/content shop".to_owned())
    );
    fix_until_it_passes(cluster, run);
}

#[test]
fn a_virtual_workspace_that_refuses_self_reviews_gives_unknown_and_says_where_to_ask() {
    let account = Cluster::shared().new_account("kcp");
    let rules = file(
        "needs: [{because: a test, rules: [{apiGroups: [''], resources: [secrets], verbs: [get]}]}]",
    );
    let served = binding(
        "v1alpha1",
        "[{resource: secrets, all: true, state: Accepted}]",
    );
    let not_served = served.replace("secrets", "tills");
    let refusals: [fn() -> Action; 3] = [
        || Action::status(403),
        || Action::status(404),
        || Action::reply(404, "text/plain", "404 page not found"),
    ];
    for refusal in refusals {
        let (user, _proxy) = behind(
            &account,
            "/services/apiexport/1a2b/shop/clusters/3c4d",
            Some(refusal),
        );
        for run in [
            check(&user, rules.path(), "{}"),
            check(&user, "kcp", &served),
            check(&user, "kcp", &not_served),
        ] {
            let report = run.report(3);
            report.mentions("virtual workspace").mentions("/clusters/");
            assert!(
                report
                    .findings()
                    .iter()
                    .all(|finding| finding["severity"] == "unknown"),
                "{report}"
            );
        }
    }
}

mod corpus {
    use serde_json::json;

    use super::{WORKSPACE, behind, binding, definition};
    use crate::support::{Cluster, corpus};

    #[test]
    #[ignore = "needs RBAC_PREFLIGHT_CORPUS"]
    fn a_live_binding_whose_conditions_are_all_true_fails_until_the_right_export_is_bound() {
        let cluster = Cluster::private().start();
        for name in ["apibindings", "apiexports"] {
            cluster.apply(
                &std::fs::read_to_string(corpus(&format!("kcp/apis.kcp.io_{name}.yaml"))).unwrap(),
            );
        }
        let set_status = |name: &str, status| {
            let path = format!("/apis/apis.kcp.io/v1alpha2/apibindings/{name}/status");
            let (code, body) = cluster.request("PATCH", &path, &json!({"status": status}));
            assert_eq!(code, 200, "{body}");
        };
        let claim = json!({"group": "example.com", "resource": "tills", "identityHash": "abc", "verbs": ["get"]});
        let accepted = claim.to_string().replace(
            '}',
            r#", "state": "Accepted", "selector": {"matchAll": true}}"#,
        );
        cluster.apply(&binding("v1alpha2", &format!("[{accepted}]")));
        let conditions = ["Ready", "PermissionClaimsValid", "PermissionClaimsApplied"]
            .map(|name| json!({"type": name, "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"}));
        let asked = json!([claim, {"resource": "secrets", "verbs": ["get"]}]);
        set_status(
            "shop",
            json!({"phase": "Bound", "conditions": conditions, "exportPermissionClaims": asked}),
        );
        let (user, _proxy) = behind(&cluster.admin, WORKSPACE, None);
        let run = || user.preflight("check --template kcp --values-from apibinding/shop");
        assert_eq!(
            run().report(1).codes(),
            ["api-not-served", "claim-not-accepted"]
        );

        cluster.apply(&definition("example.com", "Till", "tills", "Namespaced"));
        cluster.apply(&binding("v1alpha2", "[]").replace("shop", "tills"));
        let bind = |hash: &str| {
            let schema = json!({"name": "v1.tills.example.com", "UID": "1", "identityHash": hash});
            set_status(
                "tills",
                json!({"boundResources": [{"group": "example.com", "resource": "tills", "schema": schema}]}),
            );
        };
        bind("another");
        assert_eq!(
            run().report(1).codes(),
            ["claim-identity-differs", "claim-not-accepted"]
        );
        bind("abc");
        assert_eq!(
            run().report(0)["features"],
            json!({"secrets": false, "tills.example.com": true})
        );
    }
}
