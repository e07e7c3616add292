//! Sends one request: as whom, with what retries, and by the run's deadline.

use std::error::Error;
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout_at};

use super::config::Connection;
use super::gate::Gate;
use super::{credentials, transport};
use crate::model::Who;
use crate::model::{Identity, Text};

pub const JSON: &str = "application/json";

/// With a quarter of all requests failing, this many failures in a row are a one in 16 million chance.
const ATTEMPTS: u32 = 12;
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
const REPLY_BYTES: usize = 200_000_000;

/// Why the server gave no usable answer, as one plain sentence.
#[derive(Clone, Debug)]
pub struct Failure(pub Text);

impl Failure {
    pub fn new(cause: impl Into<Text>) -> Self {
        Self(cause.into())
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

impl Error for Failure {}

#[derive(Clone, Copy)]
pub enum Asker<'a> {
    /// The checked identity.
    Identity,
    /// The kubeconfig's own user, whatever `--as` says.
    Caller,
    Other(&'a str),
}

impl<'a> Asker<'a> {
    pub fn of(who: &'a Who) -> Self {
        match who {
            Who::Own => Self::Identity,
            Who::User(user) => Self::Other(user),
        }
    }
}

pub struct Reply {
    pub status: StatusCode,
    pub body: Bytes,
    retry_after: Option<Duration>,
}

impl Reply {
    /// The message of a Kubernetes Status. Any other body is left unread.
    pub fn message(&self) -> Option<String> {
        let status: Value = serde_json::from_slice(&self.body).ok()?;
        status["message"]
            .as_str()
            .filter(|_| status["kind"] == "Status")
            .map(|message| message.chars().take(400).collect())
    }

    pub fn failure(&self) -> Failure {
        Failure::new(match (self.status, self.message()) {
            (StatusCode::UNAUTHORIZED, _) => {
                "the API server does not accept the credentials (401 Unauthorized)".into()
            }
            (status, _) if status.is_success() => {
                "the server's answer is not that of a Kubernetes API; it may be a login page".into()
            }
            (status, Some(message)) => format!("the API server answered {status}: {message}"),
            (status, None) => format!("the API server answered {status}"),
        })
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        self.status
            .is_success()
            .then(|| serde_json::from_slice(&self.body).ok())
            .flatten()
            .ok_or_else(|| self.failure())
    }
}

pub struct Client {
    http: transport::Http,
    /// With any path prefix, and without a final slash.
    server: String,
    caller: HeaderMap,
    identity: HeaderMap,
    /// Whom `--as` or the kubeconfig impersonates.
    pub impersonated: Option<Identity>,
    gate: Gate,
    pub deadline: Instant,
}

impl Client {
    pub async fn new(connection: Connection, deadline: Instant) -> Result<Self> {
        let Connection {
            mut config,
            user,
            groups,
        } = connection;
        let mut caller = credentials::settle(&mut config).await?;
        caller.insert(
            USER_AGENT,
            HeaderValue::from_static(concat!("rbac-preflight/", env!("CARGO_PKG_VERSION"))),
        );
        let identity = match &user {
            Some(user) => impersonating(&caller, user, &groups)
                .context("--as or --as-group cannot be sent")?,
            None => caller.clone(),
        };
        let configured_groups: Vec<Text> = config
            .auth_info
            .impersonate_groups
            .iter()
            .flatten()
            .map(Into::into)
            .collect();
        let configured = config
            .auth_info
            .impersonate
            .as_ref()
            .map(|user| Identity::impersonated(user, &configured_groups));
        let impersonated = user
            .map(|user| Identity::impersonated(&user, &groups))
            .or(configured);
        let server = config
            .cluster_url
            .to_string()
            .trim_end_matches('/')
            .to_owned();
        Ok(Self {
            http: transport::build(&config)?,
            server,
            caller,
            identity,
            impersonated,
            gate: Gate::new(),
            deadline,
        })
    }

    pub fn has_distinct_caller(&self) -> bool {
        self.caller != self.identity
    }

    /// Whether this is the URL of a kcp APIExport's virtual workspace.
    pub fn is_virtual_workspace(&self) -> bool {
        self.server.contains("/services/apiexport/")
    }

    /// The server's URL, without any credentials in it.
    pub fn address(&self) -> String {
        match self.server.split_once("://") {
            Some((scheme, rest)) => {
                format!("{scheme}://{}", rest.rsplit('@').next().unwrap_or_default())
            }
            None => self.server.clone(),
        }
    }

    pub async fn get(&self, asker: Asker<'_>, path: &str, accept: &str) -> Result<Reply, Failure> {
        self.send(asker, Method::GET, path, accept, Bytes::new())
            .await
    }

    /// Posts a review, which the server answers and does not store.
    pub async fn review(
        &self,
        asker: Asker<'_>,
        api_version: &str,
        kind: &str,
        spec: Value,
    ) -> Result<Reply, Failure> {
        let mut body = serde_json::json!({"apiVersion": api_version, "kind": kind});
        if !spec.is_null() {
            body["spec"] = spec;
        }
        let path = format!("/apis/{api_version}/{}s", kind.to_lowercase());
        self.send(asker, Method::POST, &path, JSON, body.to_string().into())
            .await
    }

    async fn send(
        &self,
        asker: Asker<'_>,
        method: Method,
        path: &str,
        accept: &str,
        body: Bytes,
    ) -> Result<Reply, Failure> {
        let unsendable = |_| Failure::new("a name has a character that no request can carry");
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.server))
            .header(ACCEPT, accept);
        if !body.is_empty() {
            request = request.header(CONTENT_TYPE, JSON);
        }
        let mut request = request.body(Full::new(body)).map_err(unsendable)?;
        request.headers_mut().extend(match asker {
            Asker::Identity => self.identity.clone(),
            Asker::Caller => self.caller.clone(),
            Asker::Other(user) => impersonating(&self.caller, user, &[]).map_err(unsendable)?,
        });
        let mut last = Failure::new(format!(
            "the API server at {} did not answer before the timeout",
            self.address()
        ));
        if Instant::now() >= self.deadline {
            return Err(last);
        }
        timeout_at(self.deadline, self.with_retries(&request, &mut last))
            .await
            .unwrap_or(Err(last))
    }

    /// Being told to slow down is no failure, so only the deadline ends that.
    async fn with_retries(
        &self,
        request: &Request<Full<Bytes>>,
        last: &mut Failure,
    ) -> Result<Reply, Failure> {
        let (mut failures, mut pause) = (0, FIRST_PAUSE);
        loop {
            let slot = self.gate.enter().await;
            let outcome = self.once(request.clone()).await;
            let is_throttled = outcome
                .as_ref()
                .is_ok_and(|reply| reply.status == StatusCode::TOO_MANY_REQUESTS);
            // A connection that closes takes every request on it along. Fewer must share it, and none is to blame.
            let is_dropped = outcome
                .as_ref()
                .is_err_and(|error| !is_connect_error(error));
            let is_excused = is_throttled || is_dropped && !slot.is_alone;
            self.gate.leave(slot, is_throttled || is_dropped);
            let retry_after = outcome.as_ref().ok().and_then(|reply| reply.retry_after);
            *last = match outcome {
                Ok(reply) if is_throttled || reply.status.is_server_error() => reply.failure(),
                Ok(reply) => return Ok(reply),
                Err(error) => {
                    let cause = std::iter::successors(Some(&*error as &dyn Error), |error| {
                        (*error).source()
                    })
                    .last();
                    let cause = cause.map(ToString::to_string).unwrap_or_default();
                    let failure = Failure::new(format!(
                        "cannot reach the API server at {}: {cause}",
                        self.address()
                    ));
                    if cause.to_lowercase().contains("certificate") {
                        return Err(failure);
                    }
                    failure
                }
            };
            failures += u32::from(!is_excused);
            if failures == ATTEMPTS {
                return Err(last.clone());
            }
            tracing::debug!(path = request.uri().path(), "trying again");
            sleep(retry_after.unwrap_or_default() + pause.mul_f64(0.5 + fastrand::f64())).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    async fn once(&self, request: Request<Full<Bytes>>) -> Result<Reply, tower::BoxError> {
        let (head, body) = self.http.request(request).await?.into_parts();
        let retry_after = head
            .headers
            .get(RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse::<u16>().ok());
        let body = Limited::new(body, REPLY_BYTES).collect().await?.to_bytes();
        let body = if head.status.is_success() {
            body
        } else {
            self.without_credentials(&body)
        };
        Ok(Reply {
            status: head.status,
            body,
            retry_after: retry_after.map(|seconds| Duration::from_secs(seconds.into())),
        })
    }

    /// A gateway may repeat the token in its error, which goes into the report.
    fn without_credentials(&self, body: &Bytes) -> Bytes {
        // Anything shorter would also be found in ordinary words.
        const SHORTEST: usize = 8;
        let secret = self
            .caller
            .get(AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.rsplit(' ').next());
        match secret.filter(|secret| secret.len() >= SHORTEST) {
            Some(secret) => String::from_utf8_lossy(body)
                .replace(secret, "(credential)")
                .into(),
            None => body.clone(),
        }
    }
}

fn is_connect_error(error: &tower::BoxError) -> bool {
    error
        .downcast_ref::<hyper_util::client::legacy::Error>()
        .is_some_and(|error| error.is_connect())
}

fn impersonating(
    caller: &HeaderMap,
    user: &str,
    groups: &[Text],
) -> Result<HeaderMap, http::Error> {
    let own = caller
        .iter()
        .filter(|(name, _)| !name.as_str().starts_with("impersonate-"));
    let mut headers: HeaderMap = own
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    headers.insert(
        "impersonate-user",
        HeaderValue::from_bytes(user.as_bytes())?,
    );
    for group in groups {
        headers.append(
            "impersonate-group",
            HeaderValue::from_bytes(group.as_bytes())?,
        );
    }
    Ok(headers)
}
