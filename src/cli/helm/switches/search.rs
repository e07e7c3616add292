//! The search for switches. A trial is a render with some of the changed values back at their defaults.
//!
//! 1. Each suspect is tried alone, and the other values together. A group whose trial touches RBAC or loses a workload
//!    is halved, down to single values. One value whose trial only adds RBAC is a switch.
//! 2. Some switches act only together. So the switches, and the values that did nothing to RBAC, are tried as one.
//!    While that gives a grant which no switch explains, it is shrunk to the values that the grant requires. They are a
//!    switch if their trial only adds RBAC.
//!
//! A trial that the chart refuses is rendered again from a lenient copy, unless it is about to be halved anyway.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::super::render::{Fault, Rendered, Renderer, Request, parallel_renders, sharing};
use super::comparison::{Change, Grant, Noise};
use super::early::EarlyTrial;
use super::lenient::Lenient;
use super::settings::{Selection, Settings};
use crate::cli::helm::hooks;
use crate::model::Object;

/// The most renders of one search.
pub const RENDERS: usize = 100;
/// More suspects than this start as groups.
const SINGLE_SUSPECTS: usize = 16;

type Objects = Arc<[Arc<Object>]>;

pub struct Findings {
    /// The values of each switch, and its trial.
    pub switches: Vec<(Selection, Objects)>,
    pub is_complete: bool,
    /// The trials that the chart refuses and that may hide RBAC, each with the chart's complaint.
    pub refused: Vec<(Selection, Arc<Fault>)>,
}

pub struct Search<'a> {
    renderer: &'a Renderer<'a>,
    lenient: Lenient<'a>,
    request: Request<'a>,
    settings: &'a Settings,
    suspects: Selection,
    real: &'a [Arc<Object>],
    noise: Noise,
    /// Each with whether the lenient copy could be asked. One that does not render is left out of `trials`.
    tried: HashMap<Selection, bool>,
    trials: HashMap<Selection, Objects>,
    /// Why the chart itself refuses a trial. If that is in `trials`, it is the lenient copy's.
    faults: HashMap<Selection, Arc<Fault>>,
    renders: usize,
    found: Findings,
}

impl<'a> Search<'a> {
    pub fn new(
        renderer: &'a Renderer<'a>,
        request: Request<'a>,
        settings: &'a Settings,
        suspects: Selection,
        real: &'a [Arc<Object>],
    ) -> Self {
        Self {
            renderer,
            lenient: Lenient::new(renderer),
            request,
            settings,
            suspects,
            real,
            noise: Noise::default(),
            tried: HashMap::new(),
            trials: HashMap::new(),
            faults: HashMap::new(),
            renders: 0,
            found: Findings {
                switches: Vec::new(),
                is_complete: true,
                refused: Vec::new(),
            },
        }
    }

    pub async fn run(mut self) -> Result<Findings> {
        let mut pool = self.find_single_switches().await?;
        pool.extend(self.switch_values());
        // A value that is on, put back, may remove the very RBAC that the others would add.
        let (mut likely, _) = self.settings.partition_off(&pool);
        likely.extend(self.switch_values());
        let mut rejected = Selection::new();
        for pool in [likely, pool] {
            self.find_joint_switches(pool, &mut rejected).await?;
        }
        tracing::debug!("{} renders to find the RBAC switches", self.renders);
        self.found.switches.sort_by(|(a, _), (b, _)| a.cmp(b));
        Ok(self.found)
    }

    /// It may be from before the real render, so the noise need not show its clock. It counts if no noise is required.
    pub fn take_early(&mut self, early: EarlyTrial) {
        let objects = self.comparable(early.rendered);
        if are_settled(&[Some(self.noise.compare(self.real, &objects))]) {
            self.renders += 1;
            self.trials.insert(early.reverted, objects);
        }
    }

    /// Returns the values that may still be part of a joint switch.
    async fn find_single_switches(&mut self) -> Result<Selection> {
        let mut pool = Selection::new();
        let mut groups = first_groups(self.settings, &self.suspects);
        while !groups.is_empty() && self.found.is_complete {
            self.try_all(&groups, |group| group.len() == 1).await?;
            let changes: Vec<_> = groups.iter().map(|group| self.change(group)).collect();
            if !are_settled(&changes) {
                self.learn_noise().await?;
            }
            for group in std::mem::take(&mut groups) {
                let change = self.change(&group);
                let is_inert = change.is_some_and(|own| !own.touches_rbac && !own.loses_workload);
                if group.len() == 1 && (change.is_none() || only_adds(change)) {
                    self.keep_refusal(&group);
                }
                if is_inert && (group.len() > 1 || only_adds(change)) {
                    pool.extend(group);
                } else if group.len() > 1 {
                    groups.extend(self.halves(&group));
                } else if only_adds(change) {
                    let trial = self.trials[&group].clone();
                    self.found.switches.push((group, trial));
                }
            }
        }
        Ok(pool)
    }

    async fn find_joint_switches(
        &mut self,
        pool: Selection,
        rejected: &mut Selection,
    ) -> Result<()> {
        let mut judged = Vec::new();
        loop {
            let pool = &pool - &*rejected;
            if pool.len() < 2 || !self.explains_more(&pool, &judged).await? {
                if pool.len() > 1 && self.is_refused_as_a_whole(&pool) {
                    self.keep_refusal(&pool);
                }
                return Ok(());
            }
            let joint = self.shrink(pool, &judged).await?;
            if !only_adds(self.change(&joint)) {
                self.learn_noise().await?;
            }
            if self.is_joint_switch(&joint) {
                self.keep_refusal(&joint);
                self.accept(joint.clone());
            } else {
                rejected.extend(&joint - &self.switch_values());
            }
            judged.push(joint);
        }
    }

    fn keep_refusal(&mut self, reverted: &Selection) {
        let is_kept = self
            .found
            .refused
            .iter()
            .any(|(values, _)| values == reverted);
        if let Some(fault) = self.faults.get(reverted).filter(|_| !is_kept) {
            self.found.refused.push((reverted.clone(), fault.clone()));
        }
    }

    /// The lenient copy shows what a pool does, and a smaller switch or refusal explains why the chart refuses it.
    fn is_refused_as_a_whole(&self, pool: &Selection) -> bool {
        let switches = self.found.switches.iter().map(|(values, _)| values);
        let mut smaller = switches.chain(self.found.refused.iter().map(|(values, _)| values));
        !self.trials.contains_key(pool) || !smaller.any(|values| values.is_subset(pool))
    }

    /// Whether the trial gives a grant that neither the real render, a switch nor a judged trial does.
    async fn explains_more(&mut self, reverted: &Selection, judged: &[Selection]) -> Result<bool> {
        if reverted.is_empty() {
            return Ok(false);
        }
        self.try_all(std::slice::from_ref(reverted), |_| true)
            .await?;
        let mut grants = self.new_grants(reverted);
        let switches = self.found.switches.iter().map(|(values, _)| values);
        for known in switches.chain(judged) {
            grants = &grants - &self.new_grants(known);
        }
        Ok(!grants.is_empty())
    }

    /// Drops ever smaller parts, for as long as the rest still explains more.
    async fn shrink(&mut self, mut kept: Selection, judged: &[Selection]) -> Result<Selection> {
        let mut parts = vec![&kept & &self.suspects, &kept - &self.suspects];
        while let Some(part) = parts.pop() {
            let rest = &kept - &part;
            if self.explains_more(&rest, judged).await? {
                kept = rest;
            } else if part.len() > 1 {
                parts.extend(self.halves(&part));
            }
        }
        Ok(kept)
    }

    /// Beside a switch, a value that swaps its RBAC or only withholds rules is the user's choice of what it would be.
    fn is_joint_switch(&self, joint: &Selection) -> bool {
        let has_only_switches = joint.is_subset(&self.switch_values());
        let mut inner = self.found.switches.iter();
        only_adds(self.change(joint))
            && inner.all(|(values, trial)| {
                if !values.is_subset(joint) {
                    return true;
                }
                let change = self.noise.compare(trial, &self.trials[joint]);
                only_adds(Some(change)) && (change.adds_more_than_rules || has_only_switches)
            })
    }

    /// It replaces a switch that gave a role with no binding, or a binding with no role.
    fn accept(&mut self, joint: Selection) {
        let whole = self.new_grants(&joint);
        let mut switches = std::mem::take(&mut self.found.switches);
        switches.retain(|(values, _)| {
            let own = self.new_grants(values);
            !values.is_subset(&joint) || !own.is_empty() && own.is_subset(&whole)
        });
        let trial = self.trials[&joint].clone();
        switches.push((joint, trial));
        self.found.switches = switches;
    }

    fn switch_values(&self) -> Selection {
        let switches = self.found.switches.iter();
        switches.flat_map(|(values, _)| values).copied().collect()
    }

    /// A switch is first parted from the values that add its component, which would hide it.
    fn halves(&self, group: &Selection) -> [Selection; 2] {
        let (off, on) = self.settings.partition_off(group);
        if !off.is_empty() && !on.is_empty() {
            return [off, on];
        }
        let first: Selection = group.iter().copied().take(group.len() / 2).collect();
        [group - &first, first]
    }

    fn change(&self, reverted: &Selection) -> Option<Change> {
        let trial = self.trials.get(reverted)?;
        Some(self.noise.compare(self.real, trial))
    }

    fn new_grants(&self, reverted: &Selection) -> BTreeSet<Grant> {
        match self.trials.get(reverted) {
            Some(trial) => &self.noise.grants(trial) - &self.noise.grants(self.real),
            None => BTreeSet::new(),
        }
    }

    /// Renders the real values again. It comes after the trials, so that it also shows what follows the clock.
    async fn learn_noise(&mut self) -> Result<()> {
        self.renders += 1;
        match self.render(&Selection::new(), false).await? {
            (Some(again), _) => self.noise.learn(self.real, &again),
            (None, _) => self.found.is_complete = false,
        }
        Ok(())
    }

    async fn try_all(
        &mut self,
        groups: &[Selection],
        insists: fn(&Selection) -> bool,
    ) -> Result<()> {
        let is_done = |group: &Selection| {
            self.trials.contains_key(group)
                || self
                    .tried
                    .get(group)
                    .is_some_and(|insisted| *insisted >= insists(group))
        };
        let mut untried = groups.to_vec();
        untried.retain(|group| !is_done(group));
        let allowed = RENDERS.saturating_sub(self.renders);
        self.found.is_complete &= untried.len() <= allowed;
        untried.truncate(allowed);
        self.renders += untried.len();

        let rendered: Vec<_> = stream::iter(&untried)
            .map(|group| self.render(group, insists(group)))
            .buffered(parallel_renders())
            .try_collect()
            .await?;
        for (group, (objects, fault)) in untried.into_iter().zip(rendered) {
            if let Some(objects) = objects {
                self.trials.insert(group.clone(), objects);
            }
            if let Some(fault) = fault {
                self.faults.insert(group.clone(), Arc::new(fault));
            }
            self.tried.insert(group.clone(), insists(&group));
        }
        Ok(())
    }

    /// If the chart refuses the trial and the caller insists, the objects are the lenient copy's.
    async fn render(
        &self,
        reverted: &Selection,
        insists: bool,
    ) -> Result<(Option<Objects>, Option<Fault>)> {
        let values = self.settings.without(reverted);
        let request = Request {
            values: Some(&values),
            ..self.request
        };
        let (rendered, fault) = match self.renderer.render(request).await? {
            Ok(rendered) => (Some(rendered), None),
            Err(fault) if insists => (self.lenient.render(request).await?, Some(fault)),
            Err(fault) => (None, Some(fault)),
        };
        Ok((rendered.map(|rendered| self.comparable(rendered)), fault))
    }

    fn comparable(&self, trial: Rendered) -> Objects {
        sharing(self.real, &hooks::left_out_of(&trial.objects)).into()
    }
}

pub fn first_groups(settings: &Settings, suspects: &Selection) -> Vec<Selection> {
    let all: Selection = (0..settings.changed.len()).collect();
    let mut groups = vec![&all - suspects];
    let (off, on) = settings.partition_off(suspects);
    for suspects in [off, on] {
        if suspects.len() <= SINGLE_SUSPECTS {
            groups.extend(suspects.into_iter().map(|at| Selection::from([at])));
        } else {
            groups.push(suspects);
        }
    }
    groups.retain(|group| !group.is_empty());
    groups
}

/// Whether the trials of one round can be judged without knowing the noise.
fn are_settled(changes: &[Option<Change>]) -> bool {
    match changes {
        [Some(change)] if !change.touches_rbac && !change.loses_workload => true,
        _ => changes.iter().all(|change| only_adds(*change)),
    }
}

/// Also true of a trial that changes nothing; never of one that does not render.
fn only_adds(change: Option<Change>) -> bool {
    change.is_some_and(|change| !change.does_more_than_add_rbac)
}
