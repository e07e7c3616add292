//! The operator's chart, rendered for the install and for the upgrades that follow it.

use std::sync::Arc;

use anyhow::Result;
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
        let command = self.command(program)?;
        let namespace = &self.resource.metadata.namespace;
        let mut renderer = Renderer {
            command: &command,
            program,
            chart: Chart::new(&command, program),
            namespace: namespace.clone(),
            version: source.version().await?,
            mode: Mode::Install,
        };
        // The pending CRDs are served by the time that the operator renders.
        let mut facts = facts.clone();
        facts.catalog = inputs.world_afterwards(&facts).catalog;
        let install = dry_run(&renderer, source, &facts).await?;
        inputs.lookups.extend(install.lookups.iter().map(lookup));
        inputs.findings.extend(install.failure);
        let templates = install.templates.unwrap_or_default().objects;
        let mut renders = vec![templates];

        let text = renderer.chart.text().await;
        let mentions = |word: &str| {
            text.is_none_or(|text| text.all("templates").any(|file| file.contains(word)))
        };
        if facts.offline && mentions("lookup") {
            let note = "the chart may call lookup, whose reads are not seen with --offline";
            inputs.notes.push(note.into());
        }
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

    fn command(&self, program: &Program) -> Result<Command> {
        let file = program.folder()?.keep(self.values.to_string().as_bytes())?;
        let mut words = vec!["install".into(), format!("--values={}", file.display())];
        values::integer_flags(&self.values, "", &mut words);
        words.extend([
            "--".into(),
            self.resource.metadata.name.to_string(),
            self.watch.chart.to_string_lossy().into(),
        ]);
        let mut command = Command::parse(&words, Overrides::default(), &|_| None)?;
        command.suit(program.version)?;
        Ok(command)
    }
}

async fn dry_run(renderer: &Renderer<'_>, source: &Source, facts: &Facts) -> Result<Outcome> {
    let dry_run = DryRun {
        renderer,
        source,
        facts,
    };
    if facts.offline {
        dry_run.offline().await
    } else {
        dry_run.against_cluster().await
    }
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
        warn(failure.message);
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
