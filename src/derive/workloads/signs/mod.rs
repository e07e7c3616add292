//! Needs that are inferred from a sign in the manifests. Each is a warning that names its evidence.

mod crds;
mod leader_election;
mod removed_rights;
mod roles;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::stage::{Stage, Workload};
use crate::model::{Cause, Finding, Inference, Need, Object, Requirement, Stakes, Text, Who};

pub fn derive(stage: &mut Stage<'_>) {
    // What a switch or `--expect` states about an account says more than any sign.
    let mut stated_by: HashMap<&Who, HashSet<&Option<Text>>> = HashMap::new();
    for Need { cause, .. } in &stage.scenario.needs {
        if cause.stakes != Stakes::Required {
            let objects = stated_by.entry(&cause.who).or_default();
            objects.insert(&cause.object);
        }
    }
    let is_stated = |workload: &Workload| {
        // A need of the workload's own comes from one of its commands.
        let itself = Some(workload.launch.workload.label());
        let mut objects = stated_by.get(&workload.who).into_iter().flatten();
        objects.any(|object| **object != itself)
    };
    let workloads = stage.workloads.clone();
    let lasting: Vec<&Workload> = workloads
        .iter()
        .filter(|workload| workload.launch.hook.is_none())
        .collect();
    let open: Vec<&Workload> = lasting
        .iter()
        .copied()
        .filter(|workload| workload.other_audience.is_none() && !is_stated(workload))
        .collect();
    let mut seen = BTreeSet::new();
    let one_for_each_account: Vec<&Workload> = open
        .iter()
        .copied()
        .filter(|workload| seen.insert(&workload.account))
        .collect();

    let mut inferences: Vec<Inference> = open
        .iter()
        .filter_map(|workload| leader_election::infer(workload))
        .collect();
    inferences.extend(crds::infer(stage.setting, &lasting, &one_for_each_account));
    inferences.extend(
        one_for_each_account
            .iter()
            .flat_map(|workload| roles::infer(stage.setting, workload)),
    );
    inferences.extend(removed_rights::infer(stage, &one_for_each_account));
    stage.scenario.inferences.extend(inferences);
}

/// The warning stands unless the workload's account meets the requirement when it runs.
fn unless(
    workload: &Workload,
    requirement: Requirement,
    warning: Finding,
    evidence: &Object,
) -> Inference {
    let who: Who = workload.who.clone();
    let cause = Cause {
        who: who.clone(),
        ..Cause::default().about(evidence)
    };
    Inference {
        warning: warning.because(Arc::new(cause)),
        needs: vec![(who, requirement)],
        moment: workload.launch.moment,
        lists_refusals: false,
    }
}
