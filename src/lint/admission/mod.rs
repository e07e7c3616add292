//! What Pod Security, ResourceQuotas and LimitRanges will refuse, predicted from reads.
//!
//! An installer's run hands over its [`Step`]s. Each written object is held against the rules of its namespace
//! (`judge`), and what all the steps take and give back is added up against each quota (`ledger`).

mod cluster;
mod fault;
mod journal;
mod judge;
mod ledger;
mod limit_range;
mod manifest;
mod mutators;
mod namespace;
mod pod;
mod quantity;
mod quota;
mod replicas;
mod resources;
mod security;
mod timeline;
mod usage;

use std::collections::{BTreeMap, BTreeSet};

pub use journal::{Before, Event, Step};
pub use quantity::Quantity;
pub use replicas::starts_no_pod;

use crate::facts::Facts;
use crate::model::{Code, Finding, Object, Text, some_of};
use cluster::{Cluster, Mutator};
use ledger::Entry;
use manifest::Manifest;
use namespace::Namespace;
use quantity::NoQuantity;

#[derive(Default)]
pub struct Outcome {
    pub findings: Vec<Finding>,
    pub notes: BTreeSet<String>,
    /// What could not be read, by the namespace in which it matters.
    unread: BTreeMap<Text, BTreeSet<&'static str>>,
}

/// Whether the object bears on how others are admitted.
pub fn is_rule(object: &Object) -> bool {
    match object.group() {
        "" => ["Namespace", "ResourceQuota", "LimitRange"].contains(&object.kind.as_str()),
        group => cluster::GROUPS.contains(&group),
    }
}

/// Each step's `moment` is its index.
pub fn check(facts: &Facts, steps: &[Step]) -> Outcome {
    // Rules that cannot be read are skipped with a note, whatever the reason.
    let facts = &facts.for_hints();
    let cluster = Cluster::read(facts, steps);
    let mut by_namespace: BTreeMap<&Text, Vec<&Step>> = BTreeMap::new();
    let mut on_namespace: BTreeMap<&Text, Vec<&Step>> = BTreeMap::new();
    for step in steps {
        if let Some(name) = step.key.scope.namespace() {
            by_namespace.entry(name).or_default().push(step);
        } else if step.object.is("", "Namespace") {
            on_namespace.entry(&step.key.name).or_default().push(step);
        }
    }
    let mut outcome = Outcome::default();
    for (name, steps) in by_namespace {
        if steps
            .iter()
            .any(|step| matches!(step.event, Event::Written(_)))
        {
            let own_steps = on_namespace.remove(name).unwrap_or_default();
            let namespace =
                Namespace::read(facts, &cluster, name, &steps, &own_steps, &mut outcome);
            check_namespace(&namespace, &steps, &mut outcome);
        }
    }
    outcome.sum_up_the_unread();
    outcome
}

fn check_namespace(namespace: &Namespace<'_>, steps: &[&Step], outcome: &mut Outcome) {
    if namespace.quotas.is_empty() && namespace.ranges.is_empty() && !namespace.has_level() {
        return;
    }
    let mut entries = Vec::new();
    for step in steps {
        match check_step(namespace, step, outcome) {
            Ok(entry) => entries.extend(entry),
            Err(field) => outcome.findings.push(no_quantity(&step.object, &field)),
        }
    }
    for quota in &namespace.quotas {
        outcome
            .findings
            .extend(ledger::check(namespace.name, quota, &entries));
    }
}

/// Gives the step's entry in the ledger, if there is a quota to count it in.
fn check_step<'a>(
    namespace: &Namespace<'_>,
    step: &'a Step,
    outcome: &mut Outcome,
) -> Result<Option<Entry<'a>>, NoQuantity> {
    let live = match &step.event {
        Event::Written(Before::Present(live) | Before::Matching(live))
        | Event::Deleted(Before::Present(live) | Before::Matching(live)) => Some(&**live),
        Event::Deleted(Before::Unseen) => Some(&*step.object),
        Event::Written(Before::Absent | Before::Unseen) | Event::Inherited => None,
        Event::Deleted(Before::Absent) => return Ok(None),
    };
    let manifest = Manifest::new(namespace, step, live);
    if let Event::Written(_) = step.event {
        manifest.judge(outcome)?;
    }
    if namespace.quotas.is_empty() {
        return Ok(None);
    }
    let (adds, frees) = match step.event {
        Event::Inherited | Event::Written(Before::Absent) => (manifest.adds()?, Vec::new()),
        Event::Written(Before::Present(_) | Before::Matching(_)) => {
            (manifest.adds()?, manifest.frees()?)
        }
        Event::Written(Before::Unseen) => (manifest.adds()?, manifest.adds()?),
        Event::Deleted(_) => (Vec::new(), manifest.frees()?),
    };
    let may_be_mutated = namespace
        .quotas
        .iter()
        .any(|quota| quota.has_scope("BestEffort"))
        && (manifest.pod_in(&manifest.body)).is_some_and(|pod| {
            namespace.has_unread_ranges || !matches!(manifest.mutator(pod), Mutator::None)
        });
    Ok(Some(Entry {
        step,
        adds,
        frees,
        overlap: manifest.overlap()?,
        revision: manifest.revision(),
        replaces_pods: manifest.replaces_pods(),
        may_be_mutated,
    }))
}

fn no_quantity(object: &Object, NoQuantity(field): &NoQuantity) -> Finding {
    let message = format!(
        "the server rejects {}: {field} is not a quantity",
        object.label()
    );
    Finding::error(Code::InvalidObject, message)
        .with_hint("write a number, with a suffix such as m, Mi or Gi")
        .about(object)
}

impl Outcome {
    fn note_unread(&mut self, what: &'static str, namespace: &Text) {
        self.unread
            .entry(namespace.clone())
            .or_default()
            .insert(what);
    }

    /// One note for all the namespaces in which the same things could not be read.
    fn sum_up_the_unread(&mut self) {
        let mut alike: BTreeMap<&BTreeSet<&str>, Vec<&Text>> = BTreeMap::new();
        for (namespace, unread) in &self.unread {
            alike.entry(unread).or_default().push(namespace);
        }
        for (unread, namespaces) in alike {
            let (what, namespaces) = (some_of(unread, usize::MAX), some_of(namespaces, 3));
            self.notes.insert(format!(
                "skipped, as they could not be read: {what} for namespace {namespaces}"
            ));
        }
    }
}
