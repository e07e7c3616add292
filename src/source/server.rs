//! Facts from a live API server. Each round's requests leave together.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::Arc;

use serde_json::Value;
use tokio::sync::OnceCell;

use super::batch::Batch;
use super::client::{Asker, Client, JSON};
use super::progress::{Progress, Unseen, each};
use super::reply::Failure;
use super::{discovery, reads, reviews, whoami};
use crate::facts::{Facts, Wanted};
use crate::model::{Read, Scope, Text, Who};

pub struct Server {
    pub(super) client: Client,
    /// False lets like permissions share a review.
    pub review_each: bool,
    pub progress: Box<dyn Progress>,
    version: OnceCell<Value>,
}

impl Server {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            review_each: true,
            progress: Box::new(Unseen),
            version: OnceCell::new(),
        }
    }

    pub(super) async fn open(&self, namespace: &str) -> Result<Facts, Failure> {
        let client = &self.client;
        let namespace = Scope::of(namespace);
        let (catalog, identity, cluster_rules, namespace_rules) = tokio::join!(
            discovery::catalog(client),
            whoami::own_identity(client),
            reviews::rules(client, &Who::Own, &Scope::Cluster),
            reviews::rules(client, &Who::Own, &namespace),
        );
        // Discovery fails there too, but the review's failure says what to do.
        if let Read::Failed(cause) = &cluster_rules
            && client.is_virtual_workspace()
        {
            return Err(Failure(cause.clone()));
        }
        let catalog = catalog?;
        let (identity, confirmation) = identity?;
        let facts = Facts::new(identity, catalog, false).with_deadline(client.deadline);
        facts.learn_confirmation(Who::Own, confirmation);
        facts.learn_rules(Who::Own, Scope::Cluster, cluster_rules);
        facts.learn_rules(Who::Own, namespace, namespace_rules);
        Ok(facts)
    }

    /// Opens, and meanwhile fetches what is wanted of the facts that `guessing` gives.
    pub(super) async fn open_guessing(
        &self,
        namespace: &str,
        guessing: impl Future<Output = Arc<Facts>>,
    ) -> Result<Facts, Failure> {
        let mut opening = pin!(self.open(namespace));
        let guessed = tokio::select! {
            biased;
            opened = &mut opening => return opened,
            guessed = guessing => guessed,
        };
        let mut wanted = guessed.take_wanted();
        // Nobody is impersonated on a guess.
        wanted.drop_other_users();
        for asked_already in [Scope::Cluster, Scope::of(namespace)] {
            wanted.rules.remove(&(Who::Own, asked_already));
        }
        let fetching = async {
            self.fetch(wanted, &guessed).await;
            Ok(())
        };
        let (facts, ()) = tokio::try_join!(biased; opening, fetching)?;
        facts.take_answers_from(&guessed);
        Ok(facts)
    }

    pub(super) async fn version(&self) -> Result<Value, Failure> {
        let ask = async || {
            let reply = self.client.get(Asker::Identity, "/version", JSON);
            reply.await?.json()
        };
        self.version.get_or_try_init(ask).await.cloned()
    }

    /// The version that the server emulates, or else its own. A vendor may write `34+`.
    async fn minor_version(&self) -> Read<u32> {
        let version = match self.version().await {
            Ok(version) => version,
            Err(Failure(cause)) => return Read::Failed(cause),
        };
        let minor = |field: &str| version[field].as_str()?.trim_end_matches('+').parse().ok();
        match minor("emulationMinor").or_else(|| minor("minor")) {
            Some(minor) => Read::Found(minor),
            None => Read::Failed("the server's version has no minor number".into()),
        }
    }

    /// Learns every wanted fact, or that it cannot be had.
    pub(super) async fn fetch(&self, wanted: Wanted, facts: &Facts) {
        tracing::debug!(
            reads = wanted.reads.len(),
            rules = wanted.rules.len(),
            reviews = wanted.reviews.len(),
            "asking"
        );
        let (client, progress) = (&self.client, &*self.progress);
        let confirmations = each(new_users(&wanted, facts), progress, |user| async move {
            let confirmation = whoami::confirm(client, &user).await;
            facts.learn_confirmation(Who::User(user), confirmation);
        });
        let reads = each(wanted.reads, progress, |query| async move {
            let read = reads::read(client, &query).await;
            facts.learn_read(query, read);
        });
        let version = async {
            if wanted.minor_version {
                facts.learn_minor_version(self.minor_version().await);
            }
        };
        let batch = Batch {
            client,
            facts,
            progress,
            review_each: self.review_each,
        };
        let reviews = batch.answer(wanted.rules, wanted.reviews, wanted.reasons);
        // The gate serves in order, so a deadline in the midst of many reviews spares the few requests ahead of them.
        tokio::join!(biased; confirmations, version, reads, reviews);
        progress.finish();
    }
}

/// The users that this round is the first to impersonate.
fn new_users(wanted: &Wanted, facts: &Facts) -> Vec<Text> {
    let asked_for_rules = wanted.rules.iter().map(|(who, _)| who);
    let questions = wanted.reviews.iter().chain(&wanted.reasons);
    let everyone: BTreeSet<&Who> = questions
        .map(|question| &question.who)
        .chain(asked_for_rules)
        .collect();
    let new = everyone
        .into_iter()
        .filter(|who| facts.confirmation(who).is_none());
    new.filter_map(Who::username).cloned().collect()
}
