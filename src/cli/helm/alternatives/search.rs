//! The search for values that close faults. It goes down from the user's command, one round at a time.
//!
//! 1. A round tries steps in waves: each value that decides whether an object at fault is there, then pairs of values
//!    that did nothing alone, then the other values of that object's file. It ends with the first wave that helps.
//! 2. The steps that help, the cheapest first, are joined for as long as each closes something more.
//! 3. Only when no wave helps may a step lose a CRD, and after that a workload.
//!
//! No value is set twice, and a step that did nothing for a culprit is not tried for it again, so the search ends.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::candidates::{Candidates, Guide};
use super::effect::Loss;
use super::estimates::Estimates;
use super::faults::Culprit;
use super::overrides::Overrides;
use super::trials::{Rejection, Trial};

/// The most steps of one wave that is a long shot.
const LONG_SHOTS: usize = 16;
/// After this many estimates, what is left is kept for the deciding values.
const LONG_SHOTS_UNTIL: usize = 50;
/// Values with these in their names are tried first, after those about scope.
const LIKELY_WORDS: [&str; 9] = [
    "rbac",
    "role",
    "crd",
    "webhook",
    "security",
    "privileged",
    "host",
    "replica",
    "resources",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Wave {
    Deciding,
    Pairs,
    Others,
}

/// What became of a step when it was last tried.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Idle,
    Rejected(Rejection),
    Helps(Loss),
}

/// Each step with the culprits that it is meant for.
type Steps = Vec<(Overrides, Vec<Culprit>)>;

pub struct Search<'a, 'b> {
    guide: &'a Guide<'a>,
    estimates: &'b mut Estimates<'a>,
    fates: BTreeMap<(Overrides, Culprit), Fate>,
}

impl<'a, 'b> Search<'a, 'b> {
    pub fn new(guide: &'a Guide<'a>, estimates: &'b mut Estimates<'a>) -> Self {
        Self {
            guide,
            estimates,
            fates: BTreeMap::new(),
        }
    }

    /// Gives the furthest trial for each kind of loss.
    pub async fn run(mut self, start: Rc<Trial>) -> Vec<Rc<Trial>> {
        let mut furthest = BTreeMap::new();
        let mut state = start;
        while let Some(next) = self.round(&state).await {
            furthest.insert(next.effect.loss, next.clone());
            state = next;
        }
        furthest.into_values().collect()
    }

    async fn round(&mut self, state: &Trial) -> Option<Rc<Trial>> {
        let candidates = self.guide.for_each_culprit(&state.faults);
        for bearable in [Loss::Nothing, Loss::Crd, Loss::Workload] {
            for wave in [Wave::Deciding, Wave::Pairs, Wave::Others] {
                let steps = self.steps(wave, bearable, &candidates, state);
                let helpful = self.try_steps(steps, bearable, state).await;
                if !helpful.is_empty() {
                    return Some(self.join(helpful, state).await);
                }
            }
        }
        None
    }

    fn steps(
        &self,
        wave: Wave,
        bearable: Loss,
        candidates: &[(&Culprit, Candidates)],
        state: &Trial,
    ) -> Steps {
        // A long shot that is new gets its turn while nothing may be lost.
        let takes_new = wave == Wave::Deciding
            || bearable == Loss::Nothing && self.estimates.count() < LONG_SHOTS_UNTIL;
        let mut steps = Steps::new();
        for (culprit, candidates) in candidates {
            let guesses = match wave {
                Wave::Deciding => candidates.deciding.concat(),
                Wave::Pairs => self.pairs(culprit, candidates, state),
                Wave::Others => candidates.others.concat(),
            };
            for step in guesses {
                let is_promising = match self.fate(&step, culprit) {
                    None => takes_new,
                    Some(Fate::Helps(loss)) => loss <= bearable,
                    Some(Fate::Idle | Fate::Rejected(_)) => false,
                };
                if !is_promising || step.overlaps(&state.overrides) {
                    continue;
                }
                match steps.iter_mut().find(|(known, _)| *known == step) {
                    Some((_, culprits)) => culprits.push((*culprit).clone()),
                    None => steps.push((step, vec![(*culprit).clone()])),
                }
            }
        }
        steps.sort_by_key(|(step, _)| (!step.is_about_scope(), !step.names_any_of(&LIKELY_WORDS)));
        if wave != Wave::Deciding {
            steps.truncate(LONG_SHOTS);
        }
        steps
    }

    fn fate(&self, step: &Overrides, culprit: &Culprit) -> Option<Fate> {
        self.fates.get(&(step.clone(), culprit.clone())).copied()
    }

    /// A step that the chart refuses goes with a value that is tested beside it. One that takes a workload's role goes
    /// with one that may give it another. Two of one condition, which did nothing alone, go together.
    fn pairs(&self, culprit: &Culprit, candidates: &Candidates, state: &Trial) -> Vec<Overrides> {
        let having = |fate: Fate, steps: &[Overrides]| -> Vec<Overrides> {
            steps
                .iter()
                .filter(|step| self.fate(step, culprit) == Some(fate))
                .cloned()
                .collect()
        };
        let mut pairs = Vec::new();
        let mut cross = |firsts: &[Overrides], seconds: &[Overrides]| {
            for first in firsts {
                let others = seconds.iter().filter(|second| !second.overlaps(first));
                pairs.extend(others.map(|second| first.and(second)));
            }
        };
        for together in candidates.deciding.iter().chain(&candidates.others) {
            let mut partners = together.clone();
            partners.retain(|step| {
                matches!(
                    self.fate(step, culprit),
                    None | Some(Fate::Idle | Fate::Rejected(Rejection::Invalid))
                )
            });
            cross(
                &having(Fate::Rejected(Rejection::Invalid), together),
                &partners,
            );
        }
        let mut takers = having(
            Fate::Rejected(Rejection::TakesRights),
            &candidates.deciding.concat(),
        );
        takers.retain(Overrides::is_about_scope);
        if !takers.is_empty() {
            cross(&takers, &self.guide.for_a_role(&state.faults));
            let mode = self
                .guide
                .whole_mode(&state.faults)
                .without(&state.overrides);
            for taker in &takers {
                cross(std::slice::from_ref(taker), &[mode.without(taker)]);
            }
        }
        for together in &candidates.deciding {
            let idle = having(Fate::Idle, together);
            cross(&idle, &idle);
        }
        pairs
    }

    /// Gives the trials of the steps that close something at a loss that is bearable.
    async fn try_steps(&mut self, steps: Steps, bearable: Loss, state: &Trial) -> Vec<Rc<Trial>> {
        let all: Vec<Overrides> = steps
            .iter()
            .map(|(step, _)| state.overrides.and(step))
            .collect();
        self.estimates.make(&all, state).await;
        let mut helpful = Vec::new();
        for ((step, culprits), overrides) in steps.into_iter().zip(&all) {
            let fate = match self.estimates.of(overrides) {
                // The limit or the deadline came first.
                None => continue,
                Some(Err(rejection)) => Fate::Rejected(rejection),
                Some(Ok(trial)) if trial.faults.closes_some_of(&state.faults.by_culprit) => {
                    let loss = self
                        .estimates
                        .trials
                        .effect(&state.objects, &trial.objects)
                        .loss;
                    if loss <= bearable {
                        helpful.push(trial);
                    }
                    Fate::Helps(loss)
                }
                Some(Ok(_)) => Fate::Idle,
            };
            for culprit in BTreeSet::from_iter(culprits) {
                self.fates.insert((step.clone(), culprit), fate);
            }
        }
        helpful
    }

    /// A step that opens more than it closes is taken only where no other helps: the next may mend it.
    async fn join(&mut self, mut helpful: Vec<Rc<Trial>>, state: &Trial) -> Rc<Trial> {
        let is_gain = |trial: &Trial| trial.faults.weight < state.faults.weight;
        helpful.sort_by_key(|trial| {
            (
                !is_gain(trial),
                trial.effect.loss,
                trial.effect.rights_lost,
                trial.faults.weight,
                trial.effect.cost(),
            )
        });
        let mut left = state.faults.by_culprit.clone();
        let mut joined = Overrides::default();
        for trial in helpful.iter().filter(|trial| is_gain(trial)) {
            let step = trial.overrides.without(&state.overrides);
            if trial.faults.closes_some_of(&left) && !step.overlaps(&joined) {
                joined = joined.and(&step);
                for (culprit, count) in &mut left {
                    *count = trial.faults.count(culprit).min(*count);
                }
            }
        }
        let first = helpful.swap_remove(0);
        if joined.is_empty() {
            return first;
        }
        match self
            .estimates
            .one(&state.overrides.and(&joined), state)
            .await
        {
            Some(trial) if trial.faults.weight <= first.faults.weight => trial,
            _ => first,
        }
    }
}
