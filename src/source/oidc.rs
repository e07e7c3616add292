//! The ID token of a kubeconfig's `oidc` auth provider.
//!
//! A refresh may replace the refresh token, and whoever does not store the new one logs the user out. So kubectl does
//! it, which locks and rewrites the file as it always does.

use std::env;
use std::path::PathBuf;
use std::process::Stdio;

use kube::config::AuthInfo;

use super::config::{Overrides, from_files};
use super::credentials::LoginError;
use super::reply::Failure;

/// Where the credentials were read.
pub struct Origin {
    pub files: Vec<PathBuf>,
    pub overrides: Overrides,
}

pub fn is_provider_of(user: &AuthInfo) -> bool {
    user.auth_provider
        .as_ref()
        .is_some_and(|provider| provider.name == "oidc")
}

pub fn stored_token(user: &AuthInfo) -> Option<String> {
    user.auth_provider.as_ref()?.config.get("id-token").cloned()
}

pub async fn refreshed_token(origin: &Origin, user: &AuthInfo) -> Result<String, LoginError> {
    let failed = |why: &str| {
        let message = format!("the kubeconfig's OIDC token is missing or was rejected, and {why}");
        LoginError::PluginFailed(Failure::new(message))
    };
    let files = env::join_paths(&origin.files)
        .map_err(|_| failed("its path cannot be given to kubectl"))?;
    let mut kubectl = tokio::process::Command::new("kubectl");
    kubectl
        .args(["get", "--raw=/version", "--request-timeout=30s"])
        .env("KUBECONFIG", files);
    let overrides = &origin.overrides;
    for (flag, value) in [
        ("context", &overrides.context),
        ("cluster", &overrides.cluster),
        ("user", &overrides.credentials),
        ("server", &overrides.server),
    ] {
        if let Some(value) = value {
            kubectl.arg(format!("--{flag}={value}"));
        }
    }
    // It is not killed at the deadline, since it may hold a token that it has not stored yet. The refresh comes before
    // its request, so only the file tells how that went.
    let silent = kubectl
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    silent
        .status()
        .await
        .map_err(|_| failed("there is no kubectl on PATH to refresh it"))?;

    let config = from_files(&origin.files, overrides).ok();
    let token = config.and_then(|config| stored_token(&config.auth_info));
    token
        .filter(|token| Some(token) != stored_token(user).as_ref())
        .ok_or_else(|| failed("kubectl did not refresh it; log in again"))
}
