//! A real API server that asks a webhook authorizer before RBAC.

use std::convert::Infallible;
use std::sync::LazyLock;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};

use crate::support::{Cluster, Cmd, Identity, file, text};

/// The webhook denies everything here.
pub const DENIED: &str = "webhook-denies";
/// The webhook allows everything on pods here.
pub const GRANTED: &str = "webhook-grants";
/// The webhook fails when asked about this one.
const BROKEN: &str = "webhook-fails";

async fn authorize(
    request: http::Request<Incoming>,
) -> Result<http::Response<Full<Bytes>>, Infallible> {
    let body = request
        .into_body()
        .collect()
        .await
        .map(|body| body.to_bytes())
        .unwrap_or_default();
    let mut review: Value = serde_json::from_slice(&body).unwrap_or_default();
    let asked = &review["spec"]["resourceAttributes"];
    review["status"] = match (text(&asked["namespace"]), text(&asked["resource"])) {
        (DENIED, _) => json!({"allowed": false, "denied": true, "reason": "closed by policy"}),
        (GRANTED, "pods") => json!({"allowed": true}),
        (BROKEN, _) => {
            return Ok(http::Response::builder()
                .status(400)
                .body(Full::default())
                .unwrap());
        }
        _ => json!({"allowed": false}),
    };
    Ok(http::Response::builder()
        .header("content-type", "application/json")
        .body(review.to_string().into())
        .unwrap())
}

/// Serves for as long as the test process lives, and returns its URL.
fn start_webhook() -> String {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let listener = runtime
        .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
        .unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let serve = async move {
        while let Ok((stream, _)) = listener.accept().await {
            let service = hyper::service::service_fn(authorize);
            tokio::spawn(
                hyper::server::conn::http1::Builder::new()
                    .serve_connection(TokioIo::new(stream), service),
            );
        }
    };
    std::thread::spawn(move || runtime.block_on(serve));
    url
}

pub fn cluster() -> &'static Cluster {
    static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "webhook",
            "contexts": [{"name": "webhook", "context": {"cluster": "webhook"}}],
            "clusters": [{"name": "webhook", "cluster": {"server": start_webhook()}}],
        });
        let config = file(config.to_string());
        let cluster = Cluster::private()
            .flag("--authorization-mode=Webhook,RBAC")
            .flag("--authorization-webhook-version=v1")
            .flag(format!(
                "--authorization-webhook-config-file={}",
                config.path().display()
            ))
            .start();
        for name in [DENIED, GRANTED, BROKEN] {
            cluster.create("/api/v1/namespaces", &json!({"metadata": {"name": name}}));
        }
        cluster
    });
    &CLUSTER
}

fn check_pods(account: &Identity, namespaces: &[String]) -> Cmd {
    let rules = "[{apiGroups: [''], resources: [pods], verbs: [list]}]";
    let template =
        format!("needs: [{{because: it lists pods, namespaces: {namespaces:?}, rules: {rules}}}]");
    account
        .preflight("check --template /dev/stdin")
        .stdin(template)
}

#[test]
fn a_denial_in_one_namespace_is_found_among_many() {
    let account = cluster().new_account("denied");
    cluster().grant_cluster_wide(
        &account,
        "[{apiGroups: [''], resources: [pods], verbs: [list]}]",
    );
    let mut namespaces: Vec<_> = (0..100).map(|_| cluster().namespace("team")).collect();
    namespaces.insert(50, DENIED.into());

    assert_eq!(
        check_pods(&account, &namespaces).report(1).missing(),
        [format!("list pods in {DENIED}")]
    );
    account
        .kubectl("get pods -n")
        .arg(DENIED)
        .exits(1)
        .says("closed by policy");
}

#[test]
fn a_right_that_only_the_webhook_gives_meets_a_need() {
    let account = cluster().new_account("granted");
    check_pods(&account, &[GRANTED.into()]).succeeds();
    account.kubectl("get pods -n").arg(GRANTED).succeeds();
}

#[test]
fn a_right_that_only_the_webhook_gives_cannot_be_granted_on() {
    let account = cluster().new_account("granter");
    let roles =
        "[{apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [get, create]}]";
    cluster().grant(&account, GRANTED, roles);
    let role = file(format!(
        "{{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {{name: pods, namespace: {GRANTED}}},
          rules: [{{apiGroups: [''], resources: [pods], verbs: [list]}}]}}"
    ));
    let check = || {
        account
            .preflight("check --installer kubectl --manifests")
            .arg(role.path())
    };

    assert_eq!(
        check().report(1).mentions("only RBAC counts").missing(),
        [format!("list pods in {GRANTED}")]
    );
    account
        .kubectl("apply --validate=false -f")
        .arg(role.path())
        .exits(1)
        .says("not currently held");

    cluster().grant(
        &account,
        GRANTED,
        "[{apiGroups: [''], resources: [pods], verbs: [list]}]",
    );
    check().succeeds();
    account
        .kubectl("apply --validate=false -f")
        .arg(role.path())
        .succeeds();
}

#[test]
fn a_webhook_that_fails_is_no_refusal() {
    let account = cluster().new_account("unlucky");
    let report = check_pods(&account, &[BROKEN.into()]).report(3);
    assert_eq!(report.codes(), ["review-failed"]);
}
