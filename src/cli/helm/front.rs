//! An install or an upgrade: from its renders to what is checked.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use serde_json::Value;

use super::chart::{Chart, ChartCache};
use super::dry_run::{DryRun, Outcome};
use super::flags::Effect;
use super::planned::Planned;
use super::render::{Mode, Renderer};
use super::{
    Checked, Command, Context, Program, hooks, lookup, streams, switches, template, values,
};
use crate::cli::stop::Stop;
use crate::derive::Inputs;
use crate::derive::install::Action;
use crate::derive::install::release::{Storage, revisions};
use crate::facts::Facts;
use crate::model::{Object, Query, Read, Reader, Scope, Text};
use crate::source::Source;

/// What the release's records say.
enum Stored {
    /// The status of the last revision.
    Status(Text),
    Absent,
    Unreadable,
}

/// A command, and all that its renders share with those of the same command with other values.
pub struct Front {
    pub command: Command,
    pub context: Context,
    stored: Stored,
    version: Option<Value>,
    chart: ChartCache,
}

impl Front {
    pub async fn new(
        mut command: Command,
        context: Context,
        source: &Source,
        facts: &Facts,
    ) -> Result<Self, Stop> {
        streams::replace_with_copies(&mut command, &context.program).await?;
        let (stored, version) = tokio::join!(
            stored(&command, &context.namespace, source, facts),
            source.version()
        );
        Ok(Self {
            command,
            context,
            stored,
            version: version?,
            chart: ChartCache::default(),
        })
    }

    pub fn renderer<'a>(&'a self, command: &'a Command) -> Renderer<'a> {
        let program: &Program = &self.context.program;
        Renderer {
            command,
            program,
            chart: Chart::new(command, program).sharing(&self.chart),
            namespace: self.context.namespace.clone(),
            version: self.version.clone(),
            mode: mode(command, &self.stored),
            given: Default::default(),
        }
    }

    /// Renders the command, and searches its values for those that switch RBAC off.
    pub async fn check(
        &self,
        command: &Command,
        source: &Source,
        facts: &Facts,
    ) -> Result<(Checked, Outcome)> {
        let renderer = self.renderer(command);
        let mut flags = command.flags.iter();
        if flags.any(|given| matches!(given.flag.effect, Effect::Values)) {
            // The search for switches requires a copy, so every render may as well use it. They report a failure.
            _ = renderer.chart.local().await?;
        }
        let dry_run = DryRun {
            renderer: &renderer,
            source,
            facts,
        };
        let meanwhile = async { Ok(switches::try_early(&dry_run).await) };
        let (outcome, early) = tokio::try_join!(biased; dry_run.run(), meanwhile)?;
        let mut inputs = self.context.inputs();
        switches::find(&dry_run, &outcome, early, &mut inputs).await?;
        let checked = self.add_render(inputs, &dry_run, &outcome).await?;
        Ok((checked, outcome))
    }

    /// Adds what the rendered objects ask of the installer and of their accounts.
    pub async fn add_render(
        &self,
        mut inputs: Inputs,
        dry_run: &DryRun<'_>,
        outcome: &Outcome,
    ) -> Result<Checked> {
        let &DryRun {
            renderer,
            source,
            facts,
        } = dry_run;
        let command = renderer.command;
        inputs.lookups = outcome.lookups.iter().map(lookup).collect();
        inputs.findings.extend(outcome.failure.clone());
        let Some(templates) = &outcome.templates else {
            return Ok(inputs.into());
        };

        let objects = outcome.objects();
        let mut options = command.options.clone();
        let mut action = command.action;
        if renderer.mode == Mode::Install && action == Action::Upgrade {
            options.via_upgrade = true;
            let is_installed =
                || is_installed(&objects, &options.release, &inputs.namespace, facts);
            if !matches!(self.stored, Stored::Unreadable)
                || !facts.complete(source, is_installed).await
            {
                action = Action::Install;
            }
        }
        let install = self
            .context
            .install(objects.clone(), action, options)
            .await?;
        // The error may quote a rendered field.
        inputs.add_install(install).map_err(|_| {
            anyhow!(
                "the chart renders an invalid ClusterServiceVersion; to see why, give the output of helm template \
                 to check --manifests"
            )
        })?;

        let planned = Planned {
            namespace: &renderer.namespace,
            action,
            options: &command.options,
            objects: &objects,
            source,
            facts,
        };
        let mut accounts = hooks::checks(&planned, &mut inputs.findings).await;
        if let Some((template, args)) = &self.context.operator {
            let values = values::merged(renderer, templates.release.as_ref()).await?;
            let check = template::check(args, template.clone(), values, &planned, &inputs.switches);
            accounts.push(check.await?);
        }
        Ok(Checked { inputs, accounts })
    }
}

/// Notes in `facts` what has to be known before the first render.
pub fn note_first_questions(command: &Command, namespace: &str, facts: &Facts) {
    if !command.action.works_from_the_record() {
        _ = facts.minor_version();
        _ = records(command, namespace).map(|query| facts.read(query));
    }
}

/// None for an install, which renders alike whatever is stored.
fn records(command: &Command, namespace: &str) -> Option<Query> {
    let storage = Storage::new(&command.options);
    (command.action != Action::Install).then(|| storage.query(namespace, false))
}

async fn stored(command: &Command, namespace: &str, source: &Source, facts: &Facts) -> Stored {
    let Some(query) = records(command, namespace) else {
        return Stored::Absent;
    };
    match source.read(query, facts).await {
        Read::Found(records) => match revisions(&records).pop() {
            Some(last) => Stored::Status(last.status),
            None => Stored::Absent,
        },
        Read::Absent => Stored::Absent,
        Read::Forbidden | Read::Failed(_) | Read::Pending => Stored::Unreadable,
    }
}

fn mode(command: &Command, stored: &Stored) -> Mode {
    let status = match stored {
        Stored::Status(status) => Some(status.as_str()),
        Stored::Absent | Stored::Unreadable => None,
    };
    match status {
        _ if command.action == Action::Install => Mode::Install,
        None | Some("uninstalled") if command.installs_if_absent => Mode::Install,
        Some("deployed" | "failed" | "superseded") => Mode::Upgrade,
        _ => Mode::UpgradeFromScratch,
    }
}

/// Where the records cannot be read, an object with the release's marks shows that there is one.
fn is_installed(objects: &[Arc<Object>], release: &str, namespace: &str, facts: &Facts) -> bool {
    // It goes on after a hit, so that all the reads travel together.
    let mut is_installed = false;
    for object in objects {
        let key = object.key(&Scope::of(object.namespace_or(namespace)));
        is_installed |= match facts.get(&key, Reader::Identity) {
            Read::Found(live) => live.belongs_to(release, namespace),
            Read::Absent | Read::Forbidden | Read::Failed(_) | Read::Pending => false,
        };
    }
    is_installed
}
