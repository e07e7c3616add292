//! Sends many requests at once, and tells whoever is watching how far they are.

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::connections::MOST_IN_FLIGHT;

/// The most requests of one kind that are under way or waiting for their turn.
const QUEUED: usize = 2 * MOST_IN_FLIGHT;

pub trait Progress: Send + Sync {
    /// This many more requests are about to be sent.
    fn expect(&self, requests: usize);
    /// One has been answered, or has failed.
    fn advance(&self);
    /// The round is over.
    fn finish(&self);
}

pub struct Unseen;

impl Progress for Unseen {
    fn expect(&self, _: usize) {}
    fn advance(&self) {}
    fn finish(&self) {}
}

pub async fn each<T, F: Future<Output = ()>>(
    items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    progress: &dyn Progress,
    work: impl Fn(T) -> F,
) {
    let items = items.into_iter();
    progress.expect(items.len());
    let mut under_way = FuturesUnordered::new();
    for item in items {
        if under_way.len() == QUEUED {
            under_way.next().await;
            progress.advance();
        }
        under_way.push(work(item));
    }
    while under_way.next().await.is_some() {
        progress.advance();
    }
}
