//! The service under our `kube::Client`. It adds the credentials, and renews them when they expire or get a 401.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use bytes::Bytes;
use http::header::{AUTHORIZATION, USER_AGENT};
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::Full;
use kube::Config;
use kube::client::{AuthError, Body, ConfigExt};
use tokio::sync::Mutex;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder, ServiceExt, service_fn};

use super::connections::Connections;
use super::credentials::{self, Credentials, LoginError, Occasion};
use super::oidc::Origin;
use super::transport;

const OWN_USER_AGENT: &str = concat!("rbac-preflight/", env!("CARGO_PKG_VERSION"));

type Service<B> = BoxCloneSyncService<Request<B>, Response<Full<Bytes>>, BoxError>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot renew the credentials: {0}")]
pub struct RenewalError(Arc<LoginError>);

pub struct Login {
    config: Config,
    origin: Origin,
    /// Locked during a renewal, so that a plugin runs once for all the requests that wait. A failed one stays failed.
    current: Mutex<Result<Arc<Session>, RenewalError>>,
}

/// One set of credentials in use.
struct Session {
    credentials: Credentials,
    connections: Arc<Connections>,
    service: Service<Full<Bytes>>,
    /// False from a 401 until the server accepts its successor, so that rejected credentials are renewed only once.
    may_renew_on_401: AtomicBool,
}

impl Login {
    pub async fn start(config: Config, origin: Origin) -> Result<Self, LoginError> {
        let credentials = credentials::obtain(&config.auth_info, &origin, Occasion::Start).await?;
        let session = Session::new(&config, credentials, None)?;
        Ok(Self {
            config,
            origin,
            current: Mutex::new(Ok(Arc::new(session))),
        })
    }

    pub fn into_service(self) -> Service<Body> {
        let login = Arc::new(self);
        Service::new(service_fn(move |request| login.clone().send(request)))
    }

    async fn send(
        self: Arc<Self>,
        request: Request<Body>,
    ) -> Result<Response<Full<Bytes>>, BoxError> {
        let (head, body) = request.into_parts();
        let request = Request::from_parts(head, Full::new(body.collect_bytes().await?));

        let mut session = self.current.lock().await.clone()?;
        if session.has_expired() {
            session = self.renew(&session, Occasion::Expired).await?;
        }
        if !session.credentials.are_renewable {
            return session.send(request).await;
        }
        let response = session.send(request.clone()).await?;
        if response.status() != StatusCode::UNAUTHORIZED
            || !session.may_renew_on_401.load(Ordering::Relaxed)
        {
            return Ok(response);
        }
        let renewed = self.renew(&session, Occasion::Rejected).await?;
        renewed.send(request).await
    }

    /// The session after `stale`, which another request may have begun already.
    async fn renew(
        &self,
        stale: &Arc<Session>,
        why: Occasion,
    ) -> Result<Arc<Session>, RenewalError> {
        let mut current = self.current.lock().await;
        if current
            .as_ref()
            .is_ok_and(|session| Arc::ptr_eq(session, stale))
        {
            *current = match self.successor(stale, why).await {
                Ok(session) => {
                    session
                        .may_renew_on_401
                        .store(why == Occasion::Expired, Ordering::Relaxed);
                    Ok(Arc::new(session))
                }
                Err(error) => Err(RenewalError(error.into())),
            };
        }
        current.clone()
    }

    async fn successor(&self, stale: &Session, why: Occasion) -> Result<Session, LoginError> {
        let credentials = match credentials::obtain(&self.config.auth_info, &self.origin, why).await
        {
            // As in client-go, the last token stays in use if its file has gone.
            Err(LoginError::ReadTokenFile { .. }) => Credentials {
                user: stale.credentials.user.clone(),
                are_renewable: false,
                expiry: None,
            },
            obtained => obtained?,
        };
        Session::new(&self.config, credentials, Some(stale))
    }
}

impl Session {
    fn new(
        config: &Config,
        credentials: Credentials,
        previous: Option<&Self>,
    ) -> Result<Self, LoginError> {
        let mut config = config.clone();
        config.auth_info = credentials.user.clone();
        // A connection is tied to its client certificate, but not to a token.
        let certificate = &credentials.user.client_certificate_data;
        let connections = match previous {
            Some(previous) if previous.credentials.user.client_certificate_data == *certificate => {
                previous.connections.clone()
            }
            _ => Arc::new(Connections::new(&transport::connector(&config)?)),
        };
        let authorization = config.auth_layer().map_err(|error| match error {
            kube::Error::Auth(AuthError::AuthExecRun { .. }) => LoginError::ProviderFailed,
            other => LoginError::UseProvider(other.into()),
        })?;
        let shared = connections.clone();
        let service = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .option_layer(authorization)
            .service_fn(move |request| exchange(shared.clone(), request));
        Ok(Self {
            credentials,
            connections,
            service: Service::new(service),
            may_renew_on_401: AtomicBool::new(true),
        })
    }

    fn has_expired(&self) -> bool {
        self.credentials
            .expiry
            .is_some_and(|expiry| expiry <= SystemTime::now())
    }

    async fn send(&self, request: Request<Full<Bytes>>) -> Result<Response<Full<Bytes>>, BoxError> {
        let response = self.service.clone().oneshot(request).await?;
        if response.status().is_success() {
            self.may_renew_on_401.store(true, Ordering::Relaxed);
        }
        Ok(response)
    }
}

async fn exchange(
    connections: Arc<Connections>,
    mut request: Request<Full<Bytes>>,
) -> Result<Response<Full<Bytes>>, BoxError> {
    request
        .headers_mut()
        .insert(USER_AGENT, HeaderValue::from_static(OWN_USER_AGENT));
    let authorization = request.headers().get(AUTHORIZATION).cloned();
    let (head, mut body) = connections.send(request).await?.into_parts();
    if let Some(authorization) = authorization
        && !head.status.is_success()
    {
        body = without_credential(body, &authorization);
    }
    Ok(Response::from_parts(head, Full::new(body)))
}

/// A gateway may repeat the token in its error, which goes into the report.
fn without_credential(body: Bytes, authorization: &HeaderValue) -> Bytes {
    // Anything shorter would also be found in ordinary words.
    const SHORTEST: usize = 8;
    let authorization = String::from_utf8_lossy(authorization.as_bytes());
    match authorization.split_once(' ') {
        Some((_scheme, secret)) if (SHORTEST..=body.len()).contains(&secret.len()) => {
            String::from_utf8_lossy(&body)
                .replace(secret, "(credential)")
                .into()
        }
        _ => body,
    }
}
