//! Turns a kubeconfig's user into headers and a client certificate, once for the whole run.

use std::convert::Infallible;
use std::io::IsTerminal;
use std::process::Stdio;

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, Request, Response};
use kube::Config;
use kube::client::ConfigExt;
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde_json::{Value, json};
use tower::{ServiceBuilder, ServiceExt};

use super::Failure;

/// Leaves only static credentials in `config`, and returns the headers for every request.
pub async fn settle(config: &mut Config) -> Result<HeaderMap> {
    let user = &mut config.auth_info;
    if let Some(file) = user.token_file.take() {
        let token = std::fs::read_to_string(&file)
            .with_context(|| format!("cannot read the kubeconfig's token file {file}"))?;
        user.token = Some(token.trim().into());
    }
    // kube would run a plugin several times, and could not be stopped at the deadline.
    if let Some(plugin) = user.exec.take().filter(|_| user.token.is_none()) {
        let status = run_plugin(&plugin).await?;
        let encoded = |field: &str| {
            status[field]
                .as_str()
                .map(|pem| BASE64_STANDARD.encode(pem))
        };
        user.token = status["token"].as_str().map(Into::into);
        if let Some((certificate, key)) =
            encoded("clientCertificateData").zip(encoded("clientKeyData"))
        {
            (user.client_certificate_data, user.client_key_data) =
                (Some(certificate), Some(key.into()));
        }
    }
    // kube panics on a token that no header can carry.
    let token = user
        .token
        .as_ref()
        .map(secrecy::ExposeSecret::expose_secret);
    ensure!(
        token.is_none_or(|token| http::HeaderValue::from_str(token).is_ok()),
        "the token has a character that no header can carry"
    );

    let echo = tower::service_fn(|request: Request<String>| {
        std::future::ready(Ok::<_, Infallible>(Response::new(
            request.headers().clone(),
        )))
    });
    let layered = ServiceBuilder::new()
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(tower::BoxError::from)
        .service(echo);
    let response = layered
        .oneshot(Request::new(String::new()))
        .await
        .map_err(|error| anyhow!("cannot get credentials: {error}"))?;
    Ok(response.into_body())
}

async fn run_plugin(plugin: &ExecConfig) -> Result<Value> {
    let program = plugin
        .command
        .as_deref()
        .context("the kubeconfig's exec plugin has no command")?;
    let interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never)
        && std::io::stdin().is_terminal();
    let mut spec = json!({"interactive": interactive});
    if let Some(cluster) = &plugin.cluster {
        spec["cluster"] = serde_json::to_value(cluster)?;
    }
    let request = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let child = tokio::process::Command::new(program)
        .args(plugin.args.iter().flatten())
        .envs(plugin.env.iter().flatten().filter_map(|entry| entry.get("name").zip(entry.get("value"))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .with_context(|| {
            format!("cannot run the kubeconfig's exec plugin {program} (install it, or use a kubeconfig with a token)")
        })?;
    let output = child.wait_with_output().await?;
    // Like a token that the server rejects, this is no fault of the input: a login has expired, or a service is down.
    let failure = |how: &str| Failure::new(format!("the kubeconfig's exec plugin {program} {how}"));
    ensure!(
        output.status.success(),
        failure(&format!("failed with {}", output.status))
    );
    let status =
        serde_json::from_slice::<Value>(&output.stdout).unwrap_or_default()["status"].clone();
    let has_credential = status["token"].is_string() || status["clientCertificateData"].is_string();
    ensure!(has_credential, failure("printed no credential"));
    Ok(status)
}
