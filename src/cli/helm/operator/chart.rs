//! The operator's chart, rendered for the install and for the upgrades that follow it.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;

use super::values;
use super::watches::Watch;
use crate::cli::helm::chart::Chart;
use crate::cli::helm::command::Command;
use crate::cli::helm::dry_run::{DryRun, Outcome};
use crate::cli::helm::lookup;
use crate::cli::helm::program::Program;
use crate::cli::helm::render::{Mode, Renderer};
use crate::cli::stop::Stop;
use crate::derive::Inputs;
use crate::facts::Facts;
use crate::model::{Code, Finding, Object, Text};
use crate::source::{Overrides, Source};

pub struct Release<'a> {
    pub watch: &'a Watch,
    pub resource: &'a Object,
    pub values: Value,
}

impl Release<'_> {
    /// The objects of the install, and then those of an upgrade if the chart tells the two apart.
    pub async fn render(
        &self,
        program: &Program,
        inputs: &mut Inputs,
        source: &Source,
        facts: &Facts,
    ) -> Result<Vec<Vec<Arc<Object>>>, Stop> {
        let command = self.command(program, inputs).await?;
        let namespace = &self.resource.metadata.namespace;
        let mut renderer = Renderer {
            command: &command,
            program,
            chart: Chart::new(&command, program),
            namespace: namespace.clone(),
            version: source.version().await?,
            mode: Mode::Install,
            given: Default::default(),
        };
        // The pending CRDs are served by the time that the operator renders.
        let mut facts = facts.clone();
        facts.catalog = inputs.world_afterwards(&facts).catalog;
        let install = dry_run(&renderer, source, &facts).await.with_context(|| {
            let (chart, resource) = (self.watch.chart.display(), self.resource.label());
            format!("helm install of {chart}, with the spec of {resource} as its values")
        })?;
        inputs.lookups.extend(install.lookups.iter().map(lookup));
        inputs.findings.extend(install.failure);
        let templates = install.templates.unwrap_or_default().objects;
        let mut renders = vec![templates];

        let text = renderer.chart.text().await;
        let mentions = |word: &str| {
            text.is_none_or(|text| text.all("templates").any(|file| file.contains(word)))
        };
        if mentions("Release.Revision") {
            let note = "the chart uses .Release.Revision; names made from it are checked for revision 1 only";
            inputs.notes.push(note.into());
        }
        if mentions("IsUpgrade") || mentions("IsInstall") {
            renderer.mode = Mode::UpgradeFromScratch;
            facts.catalog = install.catalog;
            renders.extend(render_upgrade(&renderer, inputs, source, &facts).await);
        }
        let complete = |templates: &Vec<Arc<Object>>| {
            let objects = install.crds.iter().chain(templates);
            objects.map(|object| placed_in(namespace, object)).collect()
        };
        Ok(renders.iter().map(complete).collect())
    }

    async fn command(&self, program: &Program, inputs: &mut Inputs) -> Result<Command> {
        let file = program.folder()?.keep(self.values.to_string().as_bytes())?;
        let mut words = vec!["install".into(), format!("--values={}", file.display())];
        values::integer_flags(&self.values, "", &mut words);
        words.extend([
            "--".into(),
            self.resource.metadata.name.to_string(),
            self.watch.chart.to_string_lossy().into(),
        ]);
        let parse = |words: &[String]| Command::parse(words, Overrides::default(), &|_| None);
        let mut command = parse(&words)?;
        if has_relative_schema(&Chart::new(&command, program)).await {
            let note = "the values were not held against the chart's schema, which refers to files by paths that \
                        only the operator's own Helm resolves";
            inputs.notes.push(note.into());
            words.insert(1, "--skip-schema-validation".into());
            command = parse(&words)?;
        }
        command.suit(program.version().await?)?;
        Ok(command)
    }
}

/// An older Helm reads `file://./` from its working folder, and a newer one from the root.
async fn has_relative_schema(chart: &Chart<'_>) -> bool {
    let Some(text) = chart.text().await else {
        return false;
    };
    text.all("values.schema.json")
        .any(|schema| schema.contains("\"file://."))
}

async fn dry_run(renderer: &Renderer<'_>, source: &Source, facts: &Facts) -> Result<Outcome> {
    let dry_run = DryRun {
        renderer,
        source,
        facts,
    };
    dry_run.run().await
}

/// A failure is only a warning, since many charts refuse an upgrade until their Secrets exist.
async fn render_upgrade(
    renderer: &Renderer<'_>,
    inputs: &mut Inputs,
    source: &Source,
    facts: &Facts,
) -> Option<Vec<Arc<Object>>> {
    let mut warn = |cause: String| {
        let message = format!("what only an upgrade renders may not have been checked: {cause}");
        let warning = Finding::warning(Code::RenderFailed, message);
        inputs.findings.push(warning);
    };
    let upgrade = match dry_run(renderer, source, facts).await {
        Ok(upgrade) => upgrade,
        Err(error) => {
            warn(format!("{error:#}"));
            return None;
        }
    };
    if let Some(failure) = upgrade.failure {
        warn(failure.message().into());
    }
    inputs.lookups.extend(upgrade.lookups.iter().map(lookup));
    upgrade.templates.map(|templates| templates.objects)
}

/// The run's own namespace is the operator's, so each object has to name the release's.
pub fn placed_in(namespace: &Text, object: &Arc<Object>) -> Arc<Object> {
    let mut object = object.clone();
    if object.metadata.namespace.is_empty() {
        Arc::make_mut(&mut object).metadata.namespace = namespace.clone();
    }
    object
}
