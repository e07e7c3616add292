//! Finds values with which a failed install or upgrade passes, or comes nearer to it.
//!
//! The chart's text says which values are worth a try (`candidates`), `search` tries them, and each that is offered
//! has been through the same check as the user's own command (`trials`).

mod admission;
mod candidates;
mod effect;
mod estimates;
mod faults;
mod finalists;
mod guesses;
mod outline;
mod overrides;
mod references;
mod search;
mod subcharts;
mod trials;

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use tokio::time::{Instant, timeout_at};

use super::{Original, values};
use crate::cli::progress::Tally;
use crate::derive::Inputs;
use crate::facts::Facts;
use crate::library::account_check::AccountCheck;
use crate::model::{Alternative, Verdict};
use crate::policy::Policy;
use crate::report::Report;
use crate::source::Source;
use candidates::Guide;
use effect::Loss;
use estimates::Estimates;
use faults::{Faults, Focus};
use overrides::Overrides;
use search::Search;
use trials::Trials;

/// The most estimates of the search itself, and then with those that trim what it found.
const SEARCHING: usize = 80;
const ESTIMATES: usize = 110;

const CUT_BY_TIMEOUT: &str = "the search for other values was cut short by the timeout, so there may be a better way out; raise --timeout";
const NOT_SEARCHED: &str =
    "no other values were tried, since the chart's files could not be read or did not render again";

/// A check that has failed, with all that it was made from.
pub struct Failed<'a> {
    pub original: &'a Original,
    pub inputs: &'a Inputs,
    pub accounts: &'a [AccountCheck],
    pub source: &'a Source,
    pub facts: &'a Arc<Facts>,
    pub policy: &'a Policy,
}

#[derive(Default)]
struct Found {
    proven: Vec<(Loss, Alternative)>,
    note: Option<String>,
}

/// Whether the report has a fault that values might close.
pub fn may_help(report: &Report) -> bool {
    !Faults::of(report, Focus::of(report)).is_empty()
}

/// Adds the alternatives to the report, and a note if there may be more. Nothing here changes its verdict.
pub async fn add_to(report: &mut Report, failed: &Failed<'_>, deadline: Instant) {
    tracing::debug!("searching for other values");
    let mut found = Found::default();
    let search = timeout_at(deadline, find(report, failed, deadline, &mut found));
    if search.await.is_err() || failed.facts.is_out_of_time() {
        found.note = Some(CUT_BY_TIMEOUT.into());
    }
    found.proven.sort_by_key(|(loss, alternative)| {
        (
            alternative.verdict != Verdict::Pass,
            alternative.verdict == Verdict::Fail,
            !alternative.passes_with_skip_crds,
            *loss,
        )
    });
    report.alternatives = found
        .proven
        .into_iter()
        .map(|(_, alternative)| alternative)
        .collect();
    report.results.notes.extend(found.note);
}

async fn find(report: &Report, failed: &Failed<'_>, deadline: Instant, found: &mut Found) {
    let focus = Focus::of(report);
    let faults = Faults::of(report, focus);
    let Original { front, outcome, .. } = failed.original;
    let Some(templates) = &outcome.templates else {
        return;
    };
    let renderer = front.renderer(&front.command);
    let Some(chart) = renderer.chart.text().await else {
        found.note = Some(NOT_SEARCHED.into());
        return;
    };
    if !chart.all("templates").any(|file| file.contains("Values"))
        && chart.all("Chart.yaml").count() == 1
    {
        return;
    }
    let tally = Tally::new("trying other values");
    let (values, started) = tokio::join!(
        values::merged(&renderer, templates.release.as_ref()),
        Trials::start(failed, report, focus)
    );
    let (Ok(values), Some((trials, start))) = (values, started) else {
        found.note = Some(NOT_SEARCHED.into());
        return;
    };
    let (guide, start) = (
        Guide::new(chart, values, &front.context.namespace),
        Rc::new(start),
    );

    // Only what is proven can be offered, so the proofs keep a share of the time.
    let left = deadline.saturating_duration_since(Instant::now());
    let mut estimates = Estimates::new(&trials, &tally, SEARCHING, deadline - left / 2);
    let furthest = Search::new(&guide, &mut estimates).run(start.clone()).await;
    (estimates.limit, estimates.deadline) = (ESTIMATES, deadline - left / 3);
    let finalists = finalists::choose(furthest, &start, &guide, &mut estimates).await;
    tracing::debug!("{} estimates of other values", estimates.count());
    if estimates.met_deadline {
        found.note = Some(CUT_BY_TIMEOUT.into());
    } else if estimates.met_limit {
        found.note = Some(format!(
            "the search for other values stopped after {} tries, so there may be a better way out",
            estimates.count()
        ));
    }

    tally.expect(finalists.len());
    for overrides in &finalists {
        found
            .proven
            .extend(prove(overrides, &trials, &faults, failed).await);
        tally.advance();
    }
}

/// None if the whole check shows that the values close nothing, or harm a workload.
async fn prove(
    overrides: &Overrides,
    trials: &Trials<'_>,
    before: &Faults,
    failed: &Failed<'_>,
) -> Option<(Loss, Alternative)> {
    let (trial, report) = trials.prove(overrides, false).await.ok()?;
    // Past the deadline a refusal turns unknown, and would count as closed.
    if trial.faults.weight >= before.weight || failed.facts.is_out_of_time() {
        return None;
    }
    let passes_with_skip_crds = Faults::of(&report, Focus::All).are_all_in_crds()
        && matches!(trials.prove(overrides, true).await, Ok((_, report)) if report.verdict == Verdict::Pass);
    let causes = faults::errors(&report).flat_map(|finding| &finding.causes);
    let objects: BTreeSet<_> = causes.filter_map(|cause| cause.object.clone()).collect();
    let alternative = Alternative {
        set: overrides.assignments(),
        reuse_flag: trials.reuse_flag().map(|name| format!("--{name}")),
        verdict: report.verdict,
        remaining: faults::errors(&report).count(),
        remaining_objects: objects.into_iter().collect(),
        passes_with_skip_crds,
        rights_lost: trial.effect.rights_lost,
        removes: trial.effect.removes,
        adds: trial.effect.adds,
    };
    Some((trial.effect.loss, alternative))
}
