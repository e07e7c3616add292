//! Asks the server who the checked identity is.

use http::StatusCode;
use serde_json::Value;

use super::client::{Asker, Client, Failure, JSON};
use crate::model::Identity;
use crate::model::lenient::typed;

pub async fn identity(client: &Client) -> Result<Identity, Failure> {
    let reply = client
        .review(
            Asker::Identity,
            "authentication.k8s.io/v1",
            "SelfSubjectReview",
            Value::Null,
        )
        .await?;
    if ![StatusCode::FORBIDDEN, StatusCode::NOT_FOUND].contains(&reply.status) {
        return typed(&reply.json::<Value>()?["status"]["userInfo"]).map_err(|_| reply.failure());
    } else if let Some(identity) = &client.impersonated {
        return Ok(identity.clone());
    }
    // Before 1.28 there is no such review, but a refusal names the user. One who is refused nothing stays nameless.
    let refusal = match reply.status {
        StatusCode::FORBIDDEN => reply,
        _ => {
            client
                .get(Asker::Identity, "/rbac-preflight/whoami", JSON)
                .await?
        }
    };
    let message = refusal.message().unwrap_or_default();
    let username = message
        .split_once("User \"")
        .and_then(|(_, rest)| rest.split_once("\" cannot"));
    Ok(username
        .map(|(username, _)| Identity::impersonated(username, &[]))
        .unwrap_or_default())
}
