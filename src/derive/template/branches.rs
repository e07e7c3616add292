//! Whether a template's output depends on reads that had no answer.
//!
//! Each such read gave `"?"`, which a template that does not allow for it takes for an object that exists. A branch is
//! a set of those reads that find nothing instead. Every branch is rendered, and one may reach reads, or uses of a
//! read, that no other does.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value as Json;

use super::cluster::{Cluster, Unread};
use super::engine::{self, Rendered};
use super::probe::{Lookup, Use, Uses};
use super::rendering::Rendering;
use super::unknown::Name;
use crate::derive::world::World;
use crate::model::Finding;

/// Following one call of `cluster.namespaces` takes a rendering. More calls than this come from a loop, and count as one.
const TRACED_CALLS: usize = 16;
/// Enough for every combination of four reads.
const BRANCHES: usize = 16;

type Reads = BTreeSet<Lookup>;

pub struct Branches<'a> {
    rendering: &'a Rendering,
    world: &'a World<'a>,
    /// The reads whose `"?"` the template took for an answer, in any branch.
    pub guessed: Reads,
    /// What went wrong with the reads of the other branches.
    pub findings: Vec<Finding>,
}

pub enum Agreement {
    Agree,
    /// With the part of the output that is the same in all branches. The rest must not be called a refusal.
    Differ(Json),
}

const NOTHING_IS_CERTAIN: Agreement = Agreement::Differ(Json::Null);

impl<'a> Branches<'a> {
    pub fn new(rendering: &'a Rendering, world: &'a World<'a>) -> Self {
        Self {
            rendering,
            world,
            guessed: Reads::new(),
            findings: Vec::new(),
        }
    }

    /// `first` is what the template rendered to with `"?"` for all of `unread`, unless it stopped.
    pub fn explore(&mut self, unread: Reads, first: Option<&Rendered<'_>>) -> Result<Agreement> {
        let Some(forks) = self.forks(&Reads::new(), unread, first)? else {
            return Ok(NOTHING_IS_CERTAIN);
        };
        if forks.is_empty() {
            return Ok(Agreement::Agree);
        }
        let Some(first) = first else {
            return Ok(NOTHING_IS_CERTAIN);
        };
        let mut seen = BTreeSet::from([Reads::new()]);
        let (mut open, mut common) = (forks, None);
        while let Some(absent) = open.pop() {
            if !seen.insert(absent.clone()) {
                continue;
            } else if seen.len() > BRANCHES {
                return Ok(NOTHING_IS_CERTAIN);
            }
            let cluster = self.cluster(absent.clone(), None);
            let Ok(branch) = self.rendering.run(self.world, &cluster) else {
                return Ok(NOTHING_IS_CERTAIN);
            };
            let log = cluster.take_log();
            self.findings.extend(log.findings);
            let Some(forks) = self.forks(&absent, &log.unread - &absent, Some(&branch))? else {
                return Ok(NOTHING_IS_CERTAIN);
            };
            open.extend(forks);
            if branch.value != first.value {
                keep_shared(
                    common.get_or_insert_with(|| first.value.clone()),
                    &branch.value,
                );
            }
        }
        Ok(common.map_or(Agreement::Agree, Agreement::Differ))
    }

    /// The branches that have one more absent read than this one. None if the template looks inside a `"?"`, since
    /// there is then no telling what else it might print.
    fn forks(
        &mut self,
        absent: &Reads,
        mut reads: Reads,
        rendered: Option<&Rendered<'_>>,
    ) -> Result<Option<Vec<Reads>>> {
        if rendered.is_some_and(has_unknown_name) {
            self.remove_printed_namespaces(&mut reads, absent);
        }
        if reads.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let uses = Uses::default();
        let cluster = self.cluster(absent.clone(), Some(uses.clone()));
        let context = self.rendering.context(self.world, &cluster);
        let is_complete = engine::watch(&self.rendering.template, context)?;
        reads.retain(|read| uses.of(read) != Use::Guarded);
        self.guessed.extend(reads.iter().cloned());
        let content_matters = |read| !is_complete || uses.of(read) == Use::Content;
        if reads.iter().any(content_matters) {
            return Ok(None);
        }
        let fork = |read| absent | &Reads::from([read]);
        Ok(Some(reads.into_iter().map(fork).collect()))
    }

    /// A need in a namespace that is not known is judged as such, so the call that gave it is no guess.
    fn remove_printed_namespaces(&self, reads: &mut Reads, absent: &Reads) {
        let is_call = |read: &&Lookup| matches!(read, Lookup::Namespaces(_));
        let calls: Reads = reads.iter().filter(is_call).cloned().collect();
        let is_printed = |call: &Lookup| {
            let others = calls.iter().filter(|other| *other != call);
            let cluster = self.cluster(others.chain(absent).cloned().collect(), None);
            let alone = self.rendering.run(self.world, &cluster);
            alone.is_ok_and(|alone| has_unknown_name(&alone))
        };
        let is_traced = (2..=TRACED_CALLS).contains(&calls.len());
        reads.retain(|read| !calls.contains(read) || is_traced && !is_printed(read));
    }

    fn cluster(&self, absent: Reads, uses: Option<Uses>) -> Arc<Cluster> {
        Arc::new(Cluster::new(self.world, Unread { absent, uses }))
    }
}

/// Takes out of each list of `output` the entries that `other` lacks.
fn keep_shared(output: &mut Json, other: &Json) {
    for (key, entries) in output.as_object_mut().into_iter().flatten() {
        if let Json::Array(entries) = entries {
            let others: HashSet<&Json> = other[key].as_array().into_iter().flatten().collect();
            entries.retain(|entry| others.contains(entry));
        }
    }
}

fn has_unknown_name(rendered: &Rendered<'_>) -> bool {
    fn holds_one(node: &Json) -> bool {
        match node {
            Json::String(text) => Name::parse(text) == Name::Unknown,
            Json::Array(items) => items.iter().any(holds_one),
            Json::Object(fields) => fields.values().any(holds_one),
            _ => false,
        }
    }
    holds_one(&rendered.value["needs"])
}
