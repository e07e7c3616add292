//! Finds the values that switch a chart's own RBAC off, by rendering again without them.
//!
//! A value that is left out is back at its default, wherever Helm takes that from: the chart, a subchart, a parent
//! or a global.

pub mod comparison;
mod search;
pub mod settings;
pub mod suspects;

use std::path::Path;

use anyhow::Result;

use super::chart::ChartText;
use super::dry_run::{DryRun, Outcome};
use super::render::{Request, Wanted};
use super::{hooks, values};
use crate::derive::{Inputs, Switch};
use crate::model::Text;
use comparison::is_role_or_binding;
use search::{Findings, RENDERS, Search};
use settings::{Selection, Settings};

const UNCHECKED: &str = "so a workload whose RBAC is switched off may not have been checked";

pub async fn find(dry_run: &DryRun<'_>, outcome: &Outcome, inputs: &mut Inputs) -> Result<()> {
    let renderer = dry_run.renderer;
    let Some(real) = &outcome.templates else {
        return Ok(());
    };
    let given = match &real.release {
        Some(release) => Some(release.config.clone()),
        None => values::given(renderer).await?,
    };
    let Some(given) = given else {
        let note = format!("Helm did not read the values a second time, {UNCHECKED}");
        inputs.notes.push(note);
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
        Search::new(renderer, request, &settings, suspects, &objects)
            .run()
            .await
    };
    // The trials have to see what the real render saw.
    let Findings {
        switches,
        is_complete,
    } = if dry_run.facts.offline || outcome.failure.is_some() {
        search(None).await?
    } else {
        let relay = dry_run.relay(&outcome.catalog).repeating(&outcome.reads);
        let folder = renderer.program.folder()?;
        relay
            .serve_while(folder, async |kubeconfig| search(Some(kubeconfig)).await)
            .await?
    };

    for (reverted, objects) in &switches {
        let smaller = switches
            .iter()
            .map(|(values, _)| values)
            .filter(|values| *values != reverted && values.is_subset(reverted));
        let explained: Selection = smaller.flatten().copied().collect();
        let all = outcome.crds.iter().chain(objects.iter());
        let objects: Vec<_> = all
            .filter(|object| is_role_or_binding(object))
            .cloned()
            .collect();
        let reason = settings.describe(reverted);
        let labels: Vec<Text> = objects.iter().map(|object| object.label()).collect();
        tracing::debug!("RBAC switch: {reason}: {}", labels.join(", "));
        inputs.switches.push(Switch {
            reason: reason.into(),
            objects,
            may_be_a_choice: !explained.is_empty() && explained != *reverted,
        });
    }
    if !is_complete {
        let note = format!(
            "the search for values that switch RBAC off ended early (it renders at most {RENDERS} times, and \
             requires the chart to render again), {UNCHECKED}"
        );
        inputs.notes.push(note);
    }
    Ok(())
}
