//! From the flags to a `Source`: which cluster, as whom, and until when.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::sync::SetOnce;
use tokio::time::{Instant, timeout_at};

use super::args::Common;
use super::progress::Bar;
use super::stop::Stop;
use crate::facts::Facts;
use crate::model::{Identity, Text};
use crate::source::{
    Client, ConfigError, Connection, DEFAULT_TIMEOUT, Failure, Impersonation, Overrides, Server,
    Source,
};

#[derive(Clone, Copy)]
pub struct Clock {
    /// Requests end here, a little before `--timeout`, so that the report is out by then.
    pub deadline: Instant,
    /// The last try of `--retry-for` begins by then, early enough to finish.
    retry_until: Instant,
    /// How long after its start a run that is still computing is ended.
    pub longest_run: Duration,
}

impl Clock {
    pub fn start(common: &Common) -> Result<Self> {
        let timeout = common.timeout.unwrap_or(DEFAULT_TIMEOUT + common.retry_for);
        ensure!(!timeout.is_zero(), "--timeout must be more than 0");
        let for_the_report = (timeout / 10).min(Duration::from_secs(2));
        let for_the_last_try = (timeout / 5).min(Duration::from_secs(10));
        let now = Instant::now();
        Ok(Self {
            deadline: now + timeout - for_the_report,
            // Under a short timeout, a busy machine still needs a second for the report.
            longest_run: timeout.max(timeout - for_the_report + Duration::from_secs(1)),
            retry_until: now + common.retry_for.min(timeout - for_the_last_try),
        })
    }

    /// Just past the deadline, so that a request that meets it can still give its own cause.
    pub fn last_moment(self) -> Instant {
        self.deadline + Duration::from_millis(50)
    }
}

/// A cluster that has not been asked yet.
pub struct Cluster {
    pub namespace: Text,
    /// An error waits here until the input is read, whose own errors come first.
    target: Result<Target, ConfigError>,
    review_each: bool,
    clock: Clock,
}

enum Target {
    Server(Box<Connection>),
    Offline(Option<Impersonation>),
}

impl Cluster {
    pub fn configure(
        common: &Common,
        overrides: &Overrides,
        namespace: Option<&Text>,
        clock: Clock,
    ) -> Self {
        let target = if common.offline {
            overrides.impersonation().map(Target::Offline)
        } else {
            Connection::load(overrides).map(|connection| Target::Server(connection.into()))
        };
        let of_context = match &target {
            Ok(Target::Server(connection)) => connection.config.default_namespace.trim(),
            Ok(Target::Offline(_)) | Err(_) => "",
        };
        let namespace = match namespace {
            Some(given) if !given.is_empty() => given.clone(),
            _ if !of_context.is_empty() => of_context.into(),
            _ => "default".into(),
        };
        Self {
            namespace,
            target,
            review_each: common.review_each.unwrap_or(true),
            clock,
        }
    }

    pub fn is_identity_settled(&self) -> bool {
        match &self.target {
            Ok(Target::Server(connection)) => {
                connection.impersonation.is_some() || connection.is_in_cluster
            }
            Ok(Target::Offline(impersonation)) => impersonation.is_some(),
            Err(_) => false,
        }
    }

    /// Connects while the input is read. If that is ready first, `guess` notes the questions that can go ahead.
    pub async fn connect_while<T>(
        self,
        reading: impl Future<Output = Result<T>>,
        guess: impl FnOnce(&T, &Arc<Facts>),
    ) -> Result<(T, Source, Arc<Facts>), Stop> {
        let input = SetOnce::new();
        let reading = async {
            _ = input.set(reading.await?);
            anyhow::Ok(())
        };
        let connecting = self.connect(async |facts| guess(input.wait().await, facts));
        // Bad input ends the run at once; a bad connection waits for the input's verdict.
        let ((), connected) = tokio::try_join!(reading, async { Ok(connecting.await) })?;
        let (source, facts) = connected?;
        let input = input.into_inner().expect("the input was read");
        Ok((input, source, facts))
    }

    pub async fn connect(
        self,
        guess: impl AsyncFnOnce(&Arc<Facts>),
    ) -> Result<(Source, Arc<Facts>), Stop> {
        let source = match self.target? {
            Target::Server(connection) => {
                let deadline = self.clock.deadline;
                let late = "the run did not get its credentials before the timeout";
                let client = timeout_at(deadline, Client::connect(*connection, deadline)).await;
                let mut server = Server::new(client.map_err(|_| Failure::new(late))??);
                server.review_each = self.review_each;
                server.progress = Box::new(Bar::new());
                Source::of_server(server)
            }
            Target::Offline(Some(impersonation)) => Source::offline(impersonation.identity()),
            Target::Offline(None) => Source::offline(Identity::default()),
        };
        let mut source = source.retrying_until(self.clock.retry_until);
        let facts = source.open_guessing(&self.namespace, guess).await?;
        Ok((source, facts))
    }
}
