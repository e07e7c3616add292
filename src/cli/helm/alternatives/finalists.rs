//! Which of a search's trials are worth a proof, each with no value that it can do without.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::candidates::Guide;
use super::effect::{Loss, has_kind, is_lasting_workload};
use super::estimates::Estimates;
use super::overrides::Overrides;
use super::trials::Trial;

/// The most that are proven, and so the most that a report has.
const FINALISTS: usize = 3;
/// The most values that are tried for telling the pods their namespace.
const COMPANIONS: usize = 4;

/// `furthest` is what the search gave.
pub async fn choose(
    furthest: Vec<Rc<Trial>>,
    start: &Trial,
    guide: &Guide<'_>,
    estimates: &mut Estimates<'_>,
) -> Vec<Overrides> {
    let mut passes = estimates.passes.clone();
    passes.sort_by_key(|trial| (trial.effect.cost(), trial.overrides.len()));
    let cheapest = passes.first().map(|trial| trial.effect.loss);
    // To give up a workload is no alternative to a pass that keeps them all.
    passes.retain(|trial| trial.effect.loss < Loss::Workload || cheapest == Some(Loss::Workload));
    let all = passes.clone();
    passes.retain(|trial| !all.iter().any(|other| gives_up_less(other, trial)));
    let mut helps = furthest;
    helps.retain(|trial| {
        let is_worth_its_loss =
            trial.effect.loss < Loss::Workload || trial.faults.are_all_in_crds();
        is_worth_its_loss
            && trial.faults.weight < start.faults.weight
            && cheapest.is_none_or(|loss| trial.effect.loss < loss)
    });
    passes.truncate(FINALISTS.saturating_sub(helps.len()).max(1));

    let mut chosen: Vec<Overrides> = Vec::new();
    for trial in passes.into_iter().chain(helps).take(FINALISTS) {
        let trial = trimmed(trial, start, estimates).await;
        if !gains_enough(&trial, start) {
            continue;
        }
        let overrides = &with_namespace(trial, start, guide, estimates)
            .await
            .overrides;
        let has_the_same_keys = |other: &Overrides| {
            other.len() == overrides.len() && other.without(overrides).is_empty()
        };
        if !chosen.iter().any(has_the_same_keys) {
            chosen.push(overrides.clone());
        }
    }
    chosen
}

/// Whether `other` removes all that `trial` does and more, to no gain.
fn gives_up_less(trial: &Trial, other: &Trial) -> bool {
    let (own, others) = (&trial.effect.removes, &other.effect.removes);
    is_no_worse(trial, other)
        && own.len() < others.len()
        && own.iter().all(|label| others.contains(label))
}

fn is_no_worse(trial: &Trial, other: &Trial) -> bool {
    trial.faults.weight <= other.faults.weight
        && trial.effect.loss <= other.effect.loss
        && trial.effect.rights_lost <= other.effect.rights_lost
}

/// Whether the values that `more` has besides are worth what they switch off. Where a grant is required anyway, they
/// must clear an object or narrow the scope; a few rules less in a role are not worth a feature.
fn gains_enough(more: &Trial, fewer: &Trial) -> bool {
    if fewer.effect.abandons_crd && !more.effect.abandons_crd {
        return true;
    }
    if more.faults.is_empty() || more.faults.are_all_in_crds() {
        return !is_no_worse(fewer, more);
    }
    let clears_object = fewer
        .faults
        .by_culprit
        .keys()
        .any(|culprit| more.faults.count(culprit) == 0);
    let narrows = more.overrides.without(&fewer.overrides).is_about_scope()
        && more.faults.weight.cluster_wide < fewer.faults.weight.cluster_wide;
    clears_object || narrows
}

async fn trimmed(whole: Rc<Trial>, start: &Trial, estimates: &mut Estimates<'_>) -> Rc<Trial> {
    if whole.overrides.len() < 2 {
        return whole;
    }
    let rests: Vec<Overrides> = whole
        .overrides
        .each()
        .map(|one| whole.overrides.without(&one))
        .collect();
    estimates.make(&rests, start).await;
    let mut spare: Vec<Overrides> = whole.overrides.each().collect();
    spare.retain(|one| matches!(estimates.of(&whole.overrides.without(one)), Some(Ok(rest)) if !gains_enough(&whole, &rest)));

    // Two values may each be spare only beside the other. So if they cannot all go, they go one by one.
    let all = spare.iter().cloned().collect();
    let mut kept = whole;
    for dropped in std::iter::once(all).chain(spare) {
        let rest = kept.overrides.without(&dropped);
        if !rest.is_empty()
            && rest != kept.overrides
            && let Some(trial) = estimates.one(&rest, start).await
            && !gains_enough(&kept, &trial)
        {
            kept = trial;
        }
    }
    kept
}

/// Where a RoleBinding replaces a ClusterRoleBinding and no pod is told, the pods would still watch every namespace.
/// So a value is added that tells them, if the conditions of the RoleBinding have one.
async fn with_namespace(
    trial: Rc<Trial>,
    start: &Trial,
    guide: &Guide<'_>,
    estimates: &mut Estimates<'_>,
) -> Rc<Trial> {
    let mentions = |trial: &Trial| -> usize {
        let pods = trial
            .objects
            .iter()
            .filter(|object| is_lasting_workload(object));
        let specs = pods.map(|object| object.pod_spec().to_string().to_lowercase());
        specs
            .map(|spec| spec.matches("namespace").count() + spec.matches(guide.namespace).count())
            .sum()
    };
    let swaps = has_kind(&trial.effect.removes, "ClusterRoleBinding")
        && has_kind(&trial.effect.adds, "RoleBinding");
    if !swaps || mentions(&trial) > mentions(start) {
        return trial;
    }
    let mut steps = BTreeSet::from_iter(guide.for_a_role(&start.faults));
    steps.retain(|step| step.names_any_of(&["namespace"]) && !step.overlaps(&trial.overrides));
    for step in steps.iter().take(COMPANIONS) {
        if let Some(told) = estimates.one(&trial.overrides.and(step), &trial).await
            && is_no_worse(&told, &trial)
            && mentions(&told) > mentions(&trial)
        {
            return told;
        }
    }
    trial
}
