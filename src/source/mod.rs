//! The only code that talks to a server. It sends reviews and reads, and never a write.

mod client;
mod config;
mod credentials;
mod discovery;
mod gate;
mod offline;
mod reads;
mod reviews;
mod transport;
mod whoami;

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use indicatif::ProgressBar;

use client::{Asker, JSON};
pub use client::{Client, Failure};
pub use config::{Connection, Overrides};

use crate::facts::{Facts, Wanted};
use crate::model::{Identity, Objects, Query, Read, Text};
use crate::model::{Scope, Who};

/// Requests that are under way or waiting for their turn, at most.
const QUEUED: usize = 256;

/// Where facts come from.
#[derive(Clone)]
pub enum Source {
    Server {
        client: Arc<Client>,
        review_each: bool,
    },
    /// A stock Kubernetes.
    Offline(Identity),
}

impl Source {
    /// The facts that every run needs, in one round trip.
    pub async fn open(&self, namespace: &Text) -> Result<Facts, Failure> {
        let client = match self {
            Self::Server { client, .. } => client,
            Self::Offline(identity) => {
                return Ok(Facts::new(
                    identity.clone(),
                    crate::rbac::stock::CATALOG.clone(),
                    true,
                ));
            }
        };
        let (own, namespace) = (Who::Own, Scope::of(namespace));
        let (catalog, identity, cluster_wide, here) = tokio::join!(
            discovery::catalog(client),
            whoami::identity(client),
            reviews::rules(client, &own, &Scope::Cluster),
            reviews::rules(client, &own, &namespace),
        );
        if let Read::Failed(cause) = &cluster_wide
            && client.is_virtual_workspace()
        {
            return Err(Failure(cause.clone()));
        }
        let catalog = catalog?;
        let facts = Facts::new(identity?, catalog, false);
        facts.learn_rules(own.clone(), Scope::Cluster, cluster_wide);
        facts.learn_rules(own, namespace.clone(), here);
        Ok(facts)
    }

    /// Runs `step` again until it has every fact that it asks for.
    pub async fn settle<T>(&self, facts: &Facts, mut step: impl FnMut() -> T) -> T {
        loop {
            let result = step();
            if !facts.is_waiting() {
                return result;
            }
            drop(result);
            self.fetch(facts.take_wanted(), facts).await;
        }
    }

    /// One read, by itself.
    pub async fn read(&self, query: Query, facts: &Facts) -> Read<Objects> {
        self.settle(facts, || facts.read(query.clone())).await
    }

    /// The server's `/version`; none offline.
    pub async fn version(&self) -> Result<Option<serde_json::Value>, Failure> {
        let Self::Server { client, .. } = self else {
            return Ok(None);
        };
        client
            .get(Asker::Identity, "/version", JSON)
            .await?
            .json()
            .map(Some)
    }

    /// Learns every wanted fact, or that it cannot be had.
    async fn fetch(&self, wanted: Wanted, facts: &Facts) {
        let Self::Server {
            client,
            review_each,
        } = self
        else {
            return offline::fetch(wanted, facts);
        };
        tracing::debug!(
            reads = wanted.reads.len(),
            rules = wanted.rules.len(),
            reviews = wanted.reviews.len(),
            "asking"
        );
        let progress = progress_bar();
        let reads = each(wanted.reads, &progress, async |query| {
            let read = reads::read(client, &query).await;
            facts.learn_read(query, read);
        });
        let batch = reviews::Batch {
            client,
            facts,
            progress: &progress,
            review_each: *review_each,
        };
        tokio::join!(
            batch.answer(wanted.rules, wanted.reviews, wanted.reasons),
            reads
        );
        progress.finish_and_clear();
    }
}

/// Draws on a terminal only, and only once there is enough to wait for.
fn progress_bar() -> ProgressBar {
    let style =
        indicatif::ProgressStyle::with_template("asking the API server {wide_bar} {pos}/{len}");
    let bar = ProgressBar::hidden()
        .with_style(style.unwrap_or_else(|_| indicatif::ProgressStyle::default_bar()));
    bar.set_length(0);
    bar
}

async fn each<T>(
    items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    progress: &ProgressBar,
    work: impl AsyncFn(T),
) {
    let items = items.into_iter();
    progress.inc_length(items.len() as u64);
    if items.len() > 2 * QUEUED && progress.is_hidden() {
        progress.set_draw_target(indicatif::ProgressDrawTarget::stderr());
    }
    let step = async |item: T| {
        work(item).await;
        progress.inc(1);
    };
    stream::iter(items).for_each_concurrent(QUEUED, &step).await;
}
