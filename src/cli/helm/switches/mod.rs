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
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::chart::ChartText;
use super::dry_run::{DryRun, Outcome};
use super::flags::Effect;
use super::output;
use super::render::{Renderer, Request, Wanted};
use crate::derive::{Inputs, Switch};
use crate::input::yaml;
use crate::model::Text;
use comparison::is_role_or_binding;
use search::{Findings, RENDERS, Search};
use settings::Settings;

/// A chart that prints its values, so that Helm itself merges the files and flags.
const MIRROR: [(&str, &str); 2] = [
    ("Chart.yaml", "{apiVersion: v2, name: v, version: 1.0.0}"),
    (
        "templates/values.yaml",
        "values: x{{ toJson .Values | b64enc }}",
    ),
];

const UNCHECKED: &str = "so a workload whose RBAC is switched off may not have been checked";

pub async fn find(dry_run: &DryRun<'_>, outcome: &Outcome, inputs: &mut Inputs) -> Result<()> {
    let renderer = dry_run.renderer;
    let Some(real) = &outcome.templates else {
        return Ok(());
    };
    let given = match &real.release {
        Some(release) => Some(release.config.clone()),
        None => given_values(renderer).await?,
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
    let defaults = defaults(text);
    let command = renderer.command;
    let settings = match &real.release {
        Some(release) if command.is_on("reuse-values") && !command.is_on("reset-values") => {
            Settings::reused(&release.chart.values, given, &defaults)
        }
        _ => Settings::new(given, &defaults),
    };
    if settings.changed.is_empty() {
        return Ok(());
    }
    let suspects = suspects::among(&settings.changed, text);

    let search = async |kubeconfig: Option<&Path>| {
        let request = Request {
            wanted: Wanted::Templates,
            catalog: &outcome.catalog,
            kubeconfig,
            values: None,
        };
        Search::new(renderer, request, &settings, suspects, &real.objects)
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

    for (reverted, objects) in switches {
        let all = outcome.crds.iter().chain(objects.iter());
        let objects: Vec<_> = all
            .filter(|object| is_role_or_binding(object))
            .cloned()
            .collect();
        let reason = settings.describe(&reverted);
        let labels: Vec<Text> = objects.iter().map(|object| object.label()).collect();
        tracing::debug!("RBAC switch: {reason}: {}", labels.join(", "));
        inputs.switches.push(Switch {
            reason: reason.into(),
            objects,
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

/// What the command's files and flags give, nulls included. None if Helm fails to say.
async fn given_values(renderer: &Renderer<'_>) -> Result<Option<Value>> {
    let command = renderer.command;
    let flags = command.arguments(|effect| matches!(effect, Effect::Values));
    if flags.is_empty() {
        return Ok(Some(Value::Null));
    }
    let mirror = renderer.program.folder()?.make("mirror", &MIRROR)?;
    let mut arguments = vec!["template".into(), mirror.to_string_lossy().into()];
    arguments.extend(flags);
    let Ok(printed) = renderer.program.run(&arguments, None, &[]).await? else {
        return Ok(None);
    };
    let printed = String::from_utf8_lossy(output::without_progress(&printed));
    let Some((_, encoded)) = printed.split_once("values: x") else {
        return Ok(None);
    };
    let json = BASE64_STANDARD.decode(encoded.trim()).unwrap_or_default();
    Ok(serde_json::from_slice(&json).ok())
}

/// They only spare renders: without them, each given value counts as changed.
fn defaults(chart: &ChartText) -> Value {
    let text = chart.files.get("values.yaml").map_or("", String::as_str);
    yaml::single(text, &Text::default()).unwrap_or_default()
}
