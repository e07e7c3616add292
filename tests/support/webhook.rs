//! A webhook authorizer, which has no opinion outside three namespaces.

use std::convert::Infallible;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};

use super::{Cluster, ClusterOptions, file, text};

/// The webhook denies everything here.
pub const DENIED: &str = "webhook-denies";
/// The webhook allows everything on pods here.
pub const GRANTED: &str = "webhook-grants";
/// The webhook fails when asked about this one.
pub const BROKEN: &str = "webhook-fails";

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

/// Starts an API server that asks the webhook before RBAC.
pub fn behind_it(options: ClusterOptions) -> Cluster {
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "webhook",
        "contexts": [{"name": "webhook", "context": {"cluster": "webhook"}}],
        "clusters": [{"name": "webhook", "cluster": {"server": start_webhook()}}],
    });
    let config = file(config.to_string());
    let cluster = options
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
}
