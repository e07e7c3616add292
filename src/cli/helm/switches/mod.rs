//! Finds the values that switch a chart's own RBAC off, by rendering again without them.
//!
//! A value that is left out is back at its default, wherever Helm takes that from: the chart, a subchart, a parent
//! or a global.

pub mod comparison;
mod early;
mod lenient;
mod search;
pub mod settings;
pub mod suspects;
mod unfinished;
pub mod working_copy;

use std::path::Path;

use anyhow::Result;

use super::chart::ChartText;
use super::dry_run::{DryRun, Outcome};
use super::render::{Request, Wanted};
use super::{hooks, values};
use crate::derive::{Inputs, Switch};
use crate::model::Text;
use comparison::is_role_or_binding;
pub use early::{EarlyTrial, try_early};
use search::{Findings, Search};
use settings::{Selection, Settings};

pub async fn find(
    dry_run: &DryRun<'_>,
    outcome: &Outcome,
    early: Option<EarlyTrial>,
    inputs: &mut Inputs,
) -> Result<()> {
    let renderer = dry_run.renderer;
    let Some(real) = &outcome.templates else {
        return Ok(());
    };
    let given = match &real.release {
        Some(release) => Some(release.config.clone()),
        None => values::given(renderer).await?,
    };
    let Some(given) = given else {
        inputs.possible_switches.push(unfinished::values_unread());
        return Ok(());
    };
    if given.as_object().is_none_or(serde_json::Map::is_empty) {
        return Ok(());
    }

    let no_text = ChartText::default();
    let text = renderer.chart.text().await.unwrap_or(&no_text);
    let settings = match &real.release {
        Some(release) => values::of_upgrade(renderer, release, text),
        None => Settings::new(given, &values::defaults(text)),
    };
    if settings.changed.is_empty() {
        return Ok(());
    }
    let suspects = suspects::among(&settings.changed, text);

    let objects = hooks::left_out_of(&real.objects);
    let search = async |kubeconfig: Option<&Path>| {
        let request = Request {
            wanted: Wanted::Templates,
            catalog: &outcome.catalog,
            kubeconfig,
            values: None,
        };
        let mut search = Search::new(renderer, request, &settings, suspects.clone(), &objects);
        if let Some(early) =
            early.filter(|early| kubeconfig.is_none() && early.catalog == outcome.catalog)
        {
            search.take_early(early);
        }
        search.run().await
    };
    // The trials have to see what the real render saw.
    let Findings {
        switches,
        is_complete,
        refused,
    } = match &outcome.reads {
        None => search(None).await?,
        Some(reads) => {
            let relay = dry_run.relay(&outcome.catalog).repeating(reads);
            let folder = renderer.program.folder()?;
            relay
                .serve_while(folder, async |kubeconfig| search(Some(kubeconfig)).await)
                .await?
        }
    };

    for (reverted, objects) in &switches {
        let smaller = switches
            .iter()
            .map(|(values, _)| values)
            .filter(|values| *values != reverted && values.is_subset(reverted));
        let explained: Selection = smaller.flatten().copied().collect();
        let all = outcome.crds.iter().chain(objects.iter());
        let mut objects: Vec<_> = all
            .filter(|object| is_role_or_binding(object))
            .cloned()
            .collect();
        if refused.iter().any(|(values, _)| values == reverted) {
            objects = objects
                .iter()
                .filter_map(lenient::without_guesses)
                .collect();
        }
        let reason = settings.describe(reverted);
        let labels: Vec<Text> = objects.iter().map(|object| object.label()).collect();
        tracing::debug!("RBAC switch: {reason}: {}", labels.join(", "));
        inputs.switches.push(Switch {
            reason: reason.into(),
            paths: reverted
                .iter()
                .map(|at| settings.changed[*at].path.clone())
                .collect(),
            objects,
            may_be_a_choice: !explained.is_empty() && explained != *reverted,
        });
    }
    if switches.is_empty() && !unfinished::may_have_rbac(text) {
        return Ok(());
    }
    if !is_complete {
        inputs.possible_switches.push(unfinished::cut_short());
    }
    for (reverted, fault) in &refused {
        let is_a_switch = switches.iter().any(|(values, _)| values == reverted);
        let complaint = renderer.describe(fault).await;
        let possible = unfinished::refused(&settings, reverted, &suspects, is_a_switch, &complaint);
        inputs.possible_switches.extend(possible);
    }
    Ok(())
}
