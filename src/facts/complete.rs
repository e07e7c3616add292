//! The loop that completes the facts.
//!
//! Deriving and judging never wait. They look a fact up; one that is missing comes back `Pending` and is noted. The
//! loop fetches all noted facts at once and runs them again, so a run takes as many round trips as its longest chain
//! of dependent questions. Past the deadline it asks nothing, and every missing fact has failed.

use tokio::time::Instant;

use super::{Facts, Wanted};
use crate::model::{Read, Text};

const TOO_LATE: Text = Text::new_static("the API server could not be asked before the timeout");

pub trait Supplier {
    /// Has `facts` learn each wanted fact, or that it cannot be had, by their deadline.
    fn supply(&self, wanted: Wanted, facts: &Facts) -> impl Future<Output = ()> + Send;
}

impl Facts {
    /// Runs `step` again until it has every fact that it asks for.
    pub async fn complete<T>(&self, supplier: &impl Supplier, mut step: impl FnMut() -> T) -> T {
        loop {
            {
                let result = step();
                if !self.is_waiting() {
                    return result;
                }
            }
            let wanted = self.take_wanted();
            if self.is_out_of_time() {
                self.give_up(wanted);
            } else {
                supplier.supply(wanted, self).await;
            }
        }
    }

    pub fn is_out_of_time(&self) -> bool {
        self.deadline
            .is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn give_up(&self, wanted: Wanted) {
        if wanted.minor_version {
            self.learn_minor_version(Read::Failed(TOO_LATE));
        }
        for query in wanted.reads {
            self.learn_read(query, Read::Failed(TOO_LATE));
        }
        for (who, scope) in wanted.rules {
            self.learn_rules(who, scope, Read::Failed(TOO_LATE));
        }
        for question in wanted.reviews.into_iter().chain(wanted.reasons) {
            self.learn_review(question, Read::Failed(TOO_LATE));
        }
    }
}
