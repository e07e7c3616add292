//! Gets the credentials that a kubeconfig only points to: a token file's, an exec plugin's, and an OIDC token.
//!
//! kube would send a token file's final newline, run a plugin several times, and not stop one at the deadline.

use std::io::{self, IsTerminal};
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::json;

use super::oidc::{self, Origin};
use super::reply::Failure;
use super::transport::TransportError;

/// The kubelet replaces a pod's token well before it expires. client-go reads it again this often.
const TOKEN_FILE_LIFE: Duration = Duration::from_secs(60);
/// A credential that comes expired must not have its plugin run for every request.
const SHORTEST_LIFE: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    #[error("cannot read the kubeconfig's token file {file}")]
    ReadTokenFile { file: String, source: io::Error },
    #[error("the token has a character that no header can carry")]
    UnsendableToken,
    #[error("the kubeconfig's `as` has a character that no header can carry")]
    UnsendableImpersonation,
    #[error("the kubeconfig's exec plugin has no command")]
    PluginWithoutCommand,
    #[error(
        "cannot run the kubeconfig's exec plugin {program} (install it, or use a kubeconfig with a token)"
    )]
    RunPlugin { program: String, source: io::Error },
    /// Like a token that the server rejects, this is no fault of the input: a login has expired, or a service is down.
    #[error("{0}")]
    PluginFailed(Failure),
    /// It holds no cause, because kube's has all that the provider's command printed.
    #[error("the command of the kubeconfig's auth provider failed")]
    ProviderFailed,
    #[error("cannot use the kubeconfig's auth provider")]
    UseProvider(#[source] Box<kube::Error>),
    #[error(transparent)]
    Transport(#[from] TransportError),
}

pub struct Credentials {
    /// Has neither a token file nor a plugin left.
    pub user: AuthInfo,
    /// Whether obtaining them again may give others.
    pub are_renewable: bool,
    pub expiry: Option<SystemTime>,
}

#[derive(Deserialize)]
struct ExecCredential {
    status: ExecCredentialStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExecCredentialStatus {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Time>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    Start,
    Expired,
    Rejected,
}

/// As in kubectl, a token file wins over a token, and a token or a certificate wins over a plugin.
pub async fn obtain(
    configured: &AuthInfo,
    origin: &Origin,
    occasion: Occasion,
) -> Result<Credentials, LoginError> {
    let mut user = configured.clone();
    let (token_file, plugin) = (user.token_file.take(), user.exec.take());
    let (mut are_renewable, mut expiry) = (false, None);
    if let Some(file) = token_file {
        let token = std::fs::read_to_string(&file)
            .map_err(|source| LoginError::ReadTokenFile { file, source })?;
        user.token = Some(token.trim().into());
        are_renewable = true;
        expiry = Some(SystemTime::now() + TOKEN_FILE_LIFE);
    } else if let Some(plugin) = plugin
        && user.token.is_none()
        && user.client_certificate.is_none()
        && user.client_certificate_data.is_none()
    {
        let status = run_plugin(&plugin).await?;
        user.token = status
            .token
            .filter(|token| !token.is_empty())
            .map(Into::into);
        if let (Some(certificate), Some(key)) =
            (status.client_certificate_data, status.client_key_data)
            && !certificate.is_empty()
        {
            user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
            user.client_key_data = Some(BASE64_STANDARD.encode(key).into());
        }
        are_renewable = true;
        if let Some(Time(stated)) = status.expiration_timestamp {
            expiry = Some(SystemTime::from(stated).max(SystemTime::now() + SHORTEST_LIFE));
        }
    }
    if oidc::is_provider_of(&user) {
        if user.token.is_none() {
            let token = match oidc::stored_token(&user) {
                Some(stored) if occasion == Occasion::Start => stored,
                _ => oidc::refreshed_token(origin, &user).await?,
            };
            user.token = Some(token.into());
            are_renewable = true;
        }
        user.auth_provider = None;
    }
    // kube would panic.
    if let Some(token) = &user.token
        && HeaderValue::from_str(token.expose_secret()).is_err()
    {
        return Err(LoginError::UnsendableToken);
    }
    Ok(Credentials {
        user,
        are_renewable,
        expiry,
    })
}

async fn run_plugin(plugin: &ExecConfig) -> Result<ExecCredentialStatus, LoginError> {
    let program = plugin
        .command
        .as_deref()
        .ok_or(LoginError::PluginWithoutCommand)?;
    let is_interactive =
        plugin.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
    let mut spec = json!({"interactive": is_interactive});
    if let Some(cluster) = &plugin.cluster {
        spec["cluster"] = json!(cluster);
    }
    let request = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});

    let path = program;
    // kubectl also finds a script such as `aws.cmd`, where Rust looks only for an `.exe`.
    #[cfg(windows)]
    let path = which::which(path).unwrap_or_else(|_| path.into());
    let mut command = tokio::process::Command::new(path);
    for variable in plugin.env.iter().flatten() {
        if let Some(name) = variable.get("name") {
            command.env(name, variable.get("value").map_or("", String::as_str));
        }
    }
    command
        .args(plugin.args.iter().flatten())
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if is_interactive {
            Stdio::inherit()
        } else {
            Stdio::null()
        })
        .stdout(Stdio::piped())
        .kill_on_drop(true);
    let cannot_run = |source| LoginError::RunPlugin {
        program: program.into(),
        source,
    };
    let child = command.spawn().map_err(cannot_run)?;
    let output = child.wait_with_output().await.map_err(cannot_run)?;

    let failed = |how: &str| {
        LoginError::PluginFailed(Failure::new(format!(
            "the kubeconfig's exec plugin {program} {how}"
        )))
    };
    if !output.status.success() {
        return Err(failed(&format!("failed with {}", output.status)));
    }
    match serde_json::from_slice(&output.stdout) {
        Ok(ExecCredential { status }) if status.has_credential() => Ok(status),
        _ => Err(failed("printed no credential")),
    }
}

impl ExecCredentialStatus {
    fn has_credential(&self) -> bool {
        let has_token = self.token.as_ref().is_some_and(|token| !token.is_empty());
        has_token || (self.client_certificate_data.is_some() && self.client_key_data.is_some())
    }
}
