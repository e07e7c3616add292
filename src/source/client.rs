//! Sends one request through a `kube::Client`: as whom, and by the run's deadline.
//!
//! It takes each reply as it comes, since kube's typed calls would log a body that they cannot parse.

use bytes::Bytes;
use http::header::ACCEPT;
use http::{HeaderValue, Request};
use kube::api::PostParams;
use kube::client::ConfigExt;
use serde::Serialize;
use tokio::time::{Instant, timeout_at};
use tower::Layer;

use super::config::{Connection, Impersonation};
use super::connections::{MOST_IN_FLIGHT, STREAMS};
use super::credentials::LoginError;
use super::login::Login;
use super::reply::{Failure, Reply};
use super::retry::Retrier;
use crate::model::{Text, Who};

pub const JSON: &str = "application/json";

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

pub struct Client {
    /// Acts as the kubeconfig says, its own `as` included.
    caller: kube::Client,
    /// Has the caller's credentials and impersonates nobody, so that a request can name whom it likes.
    impersonator: kube::Client,
    /// From `--as`.
    requested: Option<Impersonation>,
    /// From the kubeconfig.
    configured: Option<Impersonation>,
    /// Without credentials or a final slash. A client that was handed over does not tell its address.
    url: Option<String>,
    retrier: Retrier,
    pub deadline: Instant,
}

impl Client {
    /// Uses a client as it is.
    pub fn over(client: kube::Client, deadline: Instant) -> Self {
        Self {
            caller: client.clone(),
            impersonator: client,
            requested: None,
            configured: None,
            url: None,
            retrier: Retrier::new("the API server".into(), STREAMS),
            deadline,
        }
    }

    /// Gets the first credentials. It sends nothing yet.
    pub async fn connect(connection: Connection, deadline: Instant) -> Result<Self, LoginError> {
        let (url, configured) = (connection.url(), connection.configured_impersonation());
        let Connection {
            config,
            impersonation,
            origin,
            ..
        } = connection;
        let namespace = config.default_namespace.clone();
        let own_impersonation = config
            .extra_headers_layer()
            .map_err(|_| LoginError::UnsendableImpersonation)?;
        let service = Login::start(config, origin).await?.into_service();
        Ok(Self {
            caller: kube::Client::new(own_impersonation.layer(service.clone()), &namespace),
            impersonator: kube::Client::new(service, &namespace),
            requested: impersonation,
            configured,
            retrier: Retrier::new(format!("the API server at {url}"), MOST_IN_FLIGHT),
            url: Some(url),
            deadline,
        })
    }

    /// Whom the checked identity's requests impersonate.
    pub fn impersonation(&self) -> Option<&Impersonation> {
        self.requested.as_ref().or(self.configured.as_ref())
    }

    pub fn has_distinct_caller(&self) -> bool {
        self.requested.is_some()
    }

    /// Whether this is the URL of a kcp APIExport's virtual workspace.
    pub fn is_virtual_workspace(&self) -> bool {
        self.url().contains("/services/apiexport/")
    }

    pub fn url(&self) -> &str {
        self.url.as_deref().unwrap_or_default()
    }

    pub async fn get(
        &self,
        asker: Asker<'_>,
        path: &str,
        accept: &'static str,
    ) -> Result<Reply, Failure> {
        let request = Request::get(path).body(Vec::new()).map_err(unsendable)?;
        self.send(asker, request, accept).await
    }

    /// Posts a review, which the server answers and does not store.
    pub async fn review<R>(&self, asker: Asker<'_>, review: &R) -> Result<Reply, Failure>
    where
        R: kube::Resource<DynamicType = ()> + Serialize,
    {
        // Tens of thousands may be left by then, and the report is due.
        if Instant::now() >= self.deadline {
            return Err(self.retrier.no_answer());
        }
        let body = serde_json::to_vec(review).map_err(unsendable)?;
        let endpoint = kube::core::Request::new(R::url_path(&(), None));
        let request = endpoint
            .create(&PostParams::default(), body)
            .map_err(unsendable)?;
        self.send(asker, request, JSON).await
    }

    pub async fn send(
        &self,
        asker: Asker<'_>,
        request: Request<Vec<u8>>,
        accept: &'static str,
    ) -> Result<Reply, Failure> {
        let mut request = request.map(Bytes::from);
        request
            .headers_mut()
            .insert(ACCEPT, HeaderValue::from_static(accept));
        let client = match (asker, &self.requested) {
            (Asker::Caller, _) | (Asker::Identity, None) => &self.caller,
            (Asker::Identity, Some(Impersonation { user, groups })) => {
                impersonate(&mut request, user, groups)?;
                &self.impersonator
            }
            (Asker::Other(user), _) => {
                impersonate(&mut request, user, &[])?;
                &self.impersonator
            }
        };
        // If the deadline comes between two attempts, the last one's failure is the cause to report.
        let mut last_failure = self.retrier.no_answer();
        if Instant::now() >= self.deadline {
            return Err(last_failure);
        }
        let attempts = self.retrier.send(client, &request, &mut last_failure);
        match timeout_at(self.deadline, attempts).await {
            Ok(outcome) => outcome,
            Err(_) => Err(last_failure),
        }
    }
}

pub fn unsendable<E>(_: E) -> Failure {
    Failure::new("a name has a character that no request can carry")
}

fn impersonate(request: &mut Request<Bytes>, user: &str, groups: &[Text]) -> Result<(), Failure> {
    let value = |name: &str| HeaderValue::from_str(name).map_err(unsendable);
    request
        .headers_mut()
        .insert("impersonate-user", value(user)?);
    for group in groups {
        request
            .headers_mut()
            .append("impersonate-group", value(group)?);
    }
    Ok(())
}
