//! A command's values as Helm itself merges them, printed by a chart with one template.

use std::path::Path;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::chart::{ChartText, part_of, stays_in_chart};
use super::flags::Effect;
use super::output::{self, Release};
use super::render::Renderer;
use super::switches::settings::{Selection, Settings};
use crate::input::yaml;
use crate::model::Text;

const EMPTY_CHART: (&str, &str) = ("Chart.yaml", "{apiVersion: v2, name: v, version: 1.0.0}");
const MIRROR: (&str, &str) = (
    "templates/values.yaml",
    "values: x{{ toJson .Values | b64enc }}",
);

/// What the command's files and flags give, nulls included. None if Helm fails to say.
pub async fn given(renderer: &Renderer<'_>) -> Result<Option<Value>> {
    let flags = value_flags(renderer);
    if flags.is_empty() {
        return Ok(Some(Value::Null));
    }
    let ask_helm = async || {
        let folder = renderer.program.folder()?;
        let mirror = folder.make("mirror", &[EMPTY_CHART, MIRROR])?;
        print(renderer, &mirror, flags, "").await
    };
    renderer.given.get_or_try_init(ask_helm).await.cloned()
}

/// What the chart's templates see as `.Values`. `release` is what the dry run of an upgrade printed.
pub async fn merged(renderer: &Renderer<'_>, release: Option<&Release>) -> Result<Value> {
    let text = renderer.chart.text().await;
    let text = text.context("cannot read the chart's files, which hold its default values")?;
    let mut files = vec![MIRROR];
    for (name, content) in &text.files {
        let bears_on_values = matches!(
            part_of(name),
            Some("Chart.yaml" | "requirements.yaml" | "values.yaml")
        );
        if bears_on_values && stays_in_chart(Path::new(name)) {
            files.push((name, content));
        }
    }
    let mirror = renderer.program.folder()?.make("defaults", &files)?;

    let (mut flags, input) = match release {
        Some(release) => {
            let values = of_upgrade(renderer, release, text).without(&Selection::new());
            (vec!["--values=-".into()], values.to_string())
        }
        None => (value_flags(renderer), String::new()),
    };
    flags.extend(renderer.kube_version());
    print(renderer, &mirror, flags, &input)
        .await?
        .context("Helm did not merge the chart's values, which --template requires")
}

/// The given values with the stored ones that the upgrade reuses.
pub fn of_upgrade(renderer: &Renderer<'_>, release: &Release, chart: &ChartText) -> Settings {
    let command = renderer.command;
    let given = match &release.config {
        Value::Null => serde_json::Map::new().into(),
        config => config.clone(),
    };
    if command.is_on("reuse-values") && !command.is_on("reset-values") {
        Settings::reused(&release.chart.values, given, &defaults(chart))
    } else {
        Settings::new(given, &defaults(chart))
    }
}

/// The top chart's own. Helm has already refused a file that is invalid.
pub fn defaults(chart: &ChartText) -> Value {
    let text = chart.files.get("values.yaml").map_or("", String::as_str);
    yaml::single(text, &Text::default()).unwrap_or_default()
}

fn value_flags(renderer: &Renderer<'_>) -> Vec<String> {
    let command = renderer.command;
    command.arguments(|effect| matches!(effect, Effect::Values))
}

async fn print(
    renderer: &Renderer<'_>,
    mirror: &Path,
    flags: Vec<String>,
    input: &str,
) -> Result<Option<Value>> {
    let mut arguments = vec!["template".into(), mirror.to_string_lossy().into()];
    arguments.extend(flags);
    let run = renderer.program.run(&arguments, None, input.as_bytes());
    let Ok(printed) = run.await? else {
        return Ok(None);
    };
    let printed = String::from_utf8_lossy(output::without_progress(&printed));
    let Some((_, encoded)) = printed.split_once("values: x") else {
        return Ok(None);
    };
    let json = BASE64_STANDARD.decode(encoded.trim()).unwrap_or_default();
    Ok(serde_json::from_slice(&json).ok())
}
