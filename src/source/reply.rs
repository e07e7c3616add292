//! What came back for a request.

use std::fmt;

use bytes::Bytes;
use http::StatusCode;
use kube::core::Status;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::model::Text;

pub const REPLY_BYTES: usize = 200_000_000;
const MESSAGE_CHARACTERS: usize = 400;

/// Why the server gave no usable answer, as one plain sentence.
///
/// It is no `std::error::Error`, so that `?` cannot turn it into an error about the input.
#[derive(Clone, Debug)]
pub struct Failure(pub Text);

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl Failure {
    pub fn new(cause: impl Into<Text>) -> Self {
        Self(cause.into())
    }
}

pub struct Reply {
    pub status: StatusCode,
    pub body: Bytes,
}

impl Reply {
    /// The body, if it is a Kubernetes Status. Any other body of an error is left unread.
    pub fn refusal(&self) -> Option<Status> {
        let body: Value = serde_json::from_slice(&self.body).ok()?;
        if body["kind"] != "Status" {
            return None;
        }
        serde_json::from_value(body).ok()
    }

    pub fn failure(&self) -> Failure {
        let status = self.status;
        if status == StatusCode::UNAUTHORIZED {
            return Failure::new(
                "the API server does not accept the credentials (401 Unauthorized)",
            );
        }
        if status.is_success() {
            return Failure::new(
                "the server's answer is not that of a Kubernetes API; it may be a login page",
            );
        }
        match self.refusal() {
            Some(refusal) if !refusal.message.is_empty() => {
                let message: String = refusal.message.chars().take(MESSAGE_CHARACTERS).collect();
                Failure::new(format!("the API server answered {status}: {message}"))
            }
            _ => Failure::new(format!("the API server answered {status}")),
        }
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        if !self.status.is_success() {
            return Err(self.failure());
        }
        // The parser's own message could quote a Secret.
        serde_json::from_slice(&self.body).map_err(|_| self.failure())
    }
}
