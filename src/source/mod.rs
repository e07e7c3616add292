//! Where facts come from. This is the only code that talks to a server, and it sends reviews and reads, never a write.

mod batch;
mod client;
mod config;
mod connections;
mod credentials;
mod discovery;
mod gate;
mod kubeconfig;
mod login;
mod offline;
mod oidc;
mod progress;
mod reads;
mod reply;
mod retry;
mod reviews;
mod server;
mod tls;
mod transport;
mod whoami;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

pub use client::Client;
pub use config::{ConfigError, Connection, Impersonation, Overrides, kube_folder};
pub use credentials::LoginError;
pub use progress::Progress;
pub use reply::Failure;
pub use reviews::review_spec;
pub use server::Server;

use crate::facts::{Facts, Supplier, Wanted};
use crate::model::{Identity, Objects, Query, Read, Text};
use crate::rbac::stock;

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// Far enough for any run, and near enough for the clock.
pub const LONGEST_TIMEOUT: Duration = Duration::from_hours(24 * 365);
const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// The cluster that one check asks.
pub struct Source {
    backend: Backend,
    /// Until then, a server that is not up and a check that does not pass are tried again.
    retry_until: Instant,
    /// What was learnt while the inputs were gathered.
    learnt: Option<Arc<Facts>>,
}

enum Backend {
    Server(Box<Server>),
    /// A stock Kubernetes.
    Offline(Identity),
}

impl Source {
    /// Asks through `client`, about the identity that it has. Whatever is not answered within a minute of this call
    /// is unknown.
    pub fn server(client: kube::Client) -> Self {
        let client = Client::over(client, Instant::now() + DEFAULT_TIMEOUT);
        Self::of_server(Server::new(client))
    }

    /// Gives the server `timeout`, counted from this call.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        if let Backend::Server(server) = &mut self.backend {
            server.client.deadline = Instant::now() + timeout.min(LONGEST_TIMEOUT);
        }
        self
    }

    pub(crate) fn of_server(server: Server) -> Self {
        Self::new(Backend::Server(Box::new(server)))
    }

    pub(crate) fn offline(identity: Identity) -> Self {
        Self::new(Backend::Offline(identity))
    }

    fn new(backend: Backend) -> Self {
        Self {
            backend,
            retry_until: Instant::now(),
            learnt: None,
        }
    }

    pub(crate) fn retrying_until(self, retry_until: Instant) -> Self {
        Self {
            retry_until,
            ..self
        }
    }

    /// Has the next `open` give these facts, so that nothing is asked twice.
    pub(crate) fn starting_from(self, facts: Arc<Facts>) -> Self {
        Self {
            learnt: Some(facts),
            ..self
        }
    }

    /// What an offline source starts from.
    pub(crate) fn stock_facts(identity: Identity) -> Arc<Facts> {
        Arc::new(Facts::new(identity, stock::CATALOG.clone(), true))
    }

    /// The facts that every run needs, in one round trip.
    pub(crate) async fn open(&mut self, namespace: &Text) -> Result<Arc<Facts>, Failure> {
        if let Some(facts) = self.learnt.take() {
            return Ok(facts);
        }
        let server = match &self.backend {
            Backend::Server(server) => server,
            Backend::Offline(identity) => return Ok(Self::stock_facts(identity.clone())),
        };
        loop {
            let opened = server.open(namespace).await;
            if opened.is_ok() || !self.pause_to_retry().await {
                return opened.map(Arc::new);
            }
        }
    }

    /// As `open`. Meanwhile `guess` tries the inputs on a stock cluster, and what it asks travels with discovery.
    ///
    /// Each answer is kept under its own question, so a wrong guess costs a request and changes no result. If the
    /// server is quicker than `guess`, that is dropped.
    pub(crate) async fn open_guessing(
        &mut self,
        namespace: &Text,
        guess: impl AsyncFnOnce(&Arc<Facts>),
    ) -> Result<Arc<Facts>, Failure> {
        let server = match &self.backend {
            // Shared reviews have to wait for the rules.
            Backend::Server(server) if server.review_each => server,
            Backend::Server(_) | Backend::Offline(_) => return self.open(namespace).await,
        };
        let guessing = async {
            // The first requests leave before any time goes into the guess.
            tokio::task::yield_now().await;
            let guessed = Arc::new(Facts::new(
                self.named_identity(),
                stock::CATALOG.clone(),
                false,
            ));
            guess(&guessed).await;
            guessed
        };
        match server.open_guessing(namespace, guessing).await {
            Err(_) if self.pause_to_retry().await => self.open(namespace).await,
            opened => opened.map(Arc::new),
        }
    }

    /// Waits a moment and gives true, if there is time for another try.
    pub(crate) async fn pause_to_retry(&self) -> bool {
        let is_time_left = Instant::now() < self.retry_until;
        if is_time_left {
            sleep(RETRY_PAUSE).await;
        }
        is_time_left
    }

    /// Whom the run was told to check, as far as that is known without a server.
    pub(crate) fn named_identity(&self) -> Identity {
        match &self.backend {
            Backend::Server(server) => match server.client.impersonation() {
                Some(impersonation) => impersonation.identity(),
                None => Identity::default(),
            },
            Backend::Offline(identity) => identity.clone(),
        }
    }

    /// Whether each permission costs a request of its own.
    pub(crate) fn reviews_each(&self) -> bool {
        matches!(&self.backend, Backend::Server(server) if server.review_each)
    }

    /// One read, by itself.
    pub(crate) async fn read(&self, query: Query, facts: &Facts) -> Read<Objects> {
        facts.complete(self, || facts.read(query.clone())).await
    }

    /// The server's `/version`; none offline.
    pub(crate) async fn version(&self) -> Result<Option<serde_json::Value>, Failure> {
        match &self.backend {
            Backend::Server(server) => server.version().await.map(Some),
            Backend::Offline(_) => Ok(None),
        }
    }
}

impl Supplier for Source {
    async fn supply(&self, wanted: Wanted, facts: &Facts) {
        match &self.backend {
            Backend::Server(server) => server.fetch(wanted, facts).await,
            Backend::Offline(_) => offline::fetch(wanted, facts),
        }
    }
}
