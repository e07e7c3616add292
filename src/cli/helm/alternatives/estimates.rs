//! The estimates of one search: each made once, several rendered at a time, and no more than a fixed number.

use std::collections::BTreeMap;
use std::rc::Rc;

use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout_at};

use super::overrides::Overrides;
use super::trials::{Rejection, Trial, Trials};
use crate::cli::helm::render::parallel_renders;
use crate::cli::progress::Tally;

pub type Estimate = Result<Rc<Trial>, Rejection>;

pub struct Estimates<'a> {
    pub trials: &'a Trials<'a>,
    tally: &'a Tally,
    made: BTreeMap<Overrides, Estimate>,
    /// Those that have no fault, in the order in which they were tried.
    pub passes: Vec<Rc<Trial>>,
    /// How many may have been made in all.
    pub limit: usize,
    pub deadline: Instant,
    pub met_limit: bool,
    pub met_deadline: bool,
}

impl<'a> Estimates<'a> {
    pub fn new(trials: &'a Trials<'a>, tally: &'a Tally, limit: usize, deadline: Instant) -> Self {
        Self {
            trials,
            tally,
            made: BTreeMap::new(),
            passes: Vec::new(),
            limit,
            deadline,
            met_limit: false,
            met_deadline: false,
        }
    }

    pub fn count(&self) -> usize {
        self.made.len()
    }

    /// None if it was not made.
    pub fn of(&self, overrides: &Overrides) -> Option<Estimate> {
        self.made.get(overrides).cloned()
    }

    pub async fn one(&mut self, overrides: &Overrides, parent: &Trial) -> Option<Rc<Trial>> {
        self.make(std::slice::from_ref(overrides), parent).await;
        self.of(overrides)?.ok()
    }

    pub async fn make(&mut self, all: &[Overrides], parent: &Trial) {
        let mut untried: Vec<&Overrides> = all
            .iter()
            .filter(|overrides| !self.made.contains_key(overrides))
            .collect();
        let allowed = self.limit.saturating_sub(self.count());
        self.met_limit |= untried.len() > allowed;
        untried.truncate(allowed);
        self.tally.expect(untried.len());

        let (trials, deadline) = (self.trials, self.deadline);
        // They are judged one by one, so that no two ask the server the same.
        for batch in untried.chunks(2 * parallel_renders()) {
            if Instant::now() >= deadline {
                self.met_deadline = true;
                return;
            }
            let work = async {
                let renders = stream::iter(batch).map(|overrides| trials.render(overrides));
                let outcomes: Vec<_> = renders.buffered(parallel_renders()).collect().await;
                for (overrides, outcome) in batch.iter().zip(outcomes) {
                    let estimate = match outcome {
                        Ok(outcome) => trials.estimate(overrides, &outcome, Some(parent)).await,
                        Err(_) => Err(Rejection::Invalid),
                    };
                    self.keep(overrides, estimate.map(Rc::new));
                }
            };
            if timeout_at(deadline, work).await.is_err() {
                self.met_deadline = true;
                return;
            }
        }
    }

    fn keep(&mut self, overrides: &Overrides, estimate: Estimate) {
        let culprits = estimate.as_ref().map(|trial| trial.faults.by_culprit.len());
        tracing::debug!("tried {}: {culprits:?}", overrides.assignments().join(" "));
        if let Ok(trial) = &estimate
            && trial.faults.is_empty()
        {
            self.passes.push(trial.clone());
        }
        self.made.insert(overrides.clone(), estimate);
        self.tally.advance();
    }
}
