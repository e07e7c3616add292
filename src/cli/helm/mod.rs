//! A Helm command line to `Inputs`, rendered by the user's own `helm`.

pub(super) mod chart;
mod command;
pub(super) mod complaint;
mod dry_run;
pub(super) mod flags;
mod hooks;
pub mod operator;
pub(super) mod output;
mod planned;
mod program;
mod relay;
mod render;
mod streams;
pub(super) mod switches;
mod template;
mod values;

use std::sync::Arc;

use anyhow::anyhow;

pub use command::Command;
pub use program::Program;

use super::args::OperatorArgs;
use super::stop::Stop;
use crate::derive::install::release::{Storage, revisions};
use crate::derive::install::{Action, Install, Installer, Options};
use crate::derive::template::Template;
use crate::derive::{Inputs, request};
use crate::facts::Facts;
use crate::library::account_check::AccountCheck;
use crate::model::{
    Access, Cause, Need, Object, Query, Read, Reader, Requirement, Scope, Text, split_api_version,
};
use crate::source::Source;
use chart::Chart;
use dry_run::DryRun;
use flags::{Effect, HELM_4};
use planned::Planned;
use render::{Mode, Renderer};

/// What the release's records say.
enum Stored {
    /// The status of the last revision.
    Status(Text),
    Absent,
    Unreadable,
}

/// What a Helm command line gives to check.
pub struct Checked {
    /// The installer's part.
    pub inputs: Inputs,
    pub accounts: Vec<AccountCheck>,
}

impl From<Inputs> for Checked {
    fn from(inputs: Inputs) -> Self {
        Self {
            inputs,
            accounts: Vec::new(),
        }
    }
}

pub async fn inputs(
    mut command: Command,
    operator: Option<(Template, &OperatorArgs)>,
    program: &Program,
    namespace: Text,
    source: &Source,
    facts: &Facts,
) -> Result<Checked, Stop> {
    command.suit(program.version)?;
    command.options.driver = super::load::helm_driver()?;
    let installer = Some(if program.version < HELM_4 {
        Installer::Helm3
    } else {
        Installer::Helm4
    });
    let mut inputs = Inputs {
        namespace: namespace.clone(),
        ..Inputs::default()
    };
    if command.action == Action::Uninstall {
        for release in command.releases {
            let options = Options {
                release,
                ..command.options.clone()
            };
            let actions = vec![Action::Uninstall];
            inputs.add_install(Install::new(Vec::new(), installer, actions, options))?;
        }
        return Ok(inputs.into());
    }

    streams::replace_with_copies(&mut command, program).await?;
    let (stored, version) = tokio::join!(
        stored(&command, &namespace, source, facts),
        source.version()
    );
    let renderer = Renderer {
        command: &command,
        program,
        chart: Chart::new(&command, program),
        namespace,
        version: version?,
        mode: mode(&command, &stored),
    };
    if command
        .flags
        .iter()
        .any(|given| matches!(given.flag.effect, Effect::Values))
    {
        // The search for switches requires a copy, so every render may as well use it. They report a failure.
        _ = renderer.chart.local().await?;
    }
    let dry_run = DryRun {
        renderer: &renderer,
        source,
        facts,
    };
    let outcome = if facts.offline {
        dry_run.offline().await?
    } else {
        dry_run.against_cluster().await?
    };
    switches::find(&dry_run, &outcome, &mut inputs).await?;
    inputs.lookups = outcome.lookups.iter().map(lookup).collect();
    inputs.findings.extend(outcome.failure);
    let Some(templates) = outcome.templates else {
        return Ok(inputs.into());
    };

    let objects = [outcome.crds, templates.objects].concat();
    let mut options = command.options.clone();
    let mut action = command.action;
    if renderer.mode == Mode::Install && action == Action::Upgrade {
        options.via_upgrade = true;
        let is_installed = || is_installed(&objects, &options.release, &inputs.namespace, facts);
        if !matches!(stored, Stored::Unreadable) || !facts.complete(source, is_installed).await {
            action = Action::Install;
        }
    }
    let install = Install::new(objects.clone(), installer, vec![action], options);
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
    if let Some((template, args)) = operator {
        let values = values::merged(&renderer, templates.release.as_ref()).await?;
        accounts.push(template::check(args, template, values, &planned, &inputs.switches).await?);
    }
    Ok(Checked { inputs, accounts })
}

async fn stored(command: &Command, namespace: &str, source: &Source, facts: &Facts) -> Stored {
    // An install renders alike whatever is stored.
    if command.action == Action::Install {
        return Stored::Absent;
    }
    let query = Storage::new(&command.options).query(namespace, false);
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

fn lookup(query: &Query) -> Need {
    let (group, _) = split_api_version(&query.api_version);
    let verb = if query.name.is_empty() { "list" } else { "get" };
    let access = Access::new(verb, group, &query.resource).named(&query.name);
    Need {
        requirement: Requirement::Allowed(request(access, &query.scope)),
        cause: Arc::new(Cause::new("the chart calls lookup while it renders")),
        moment: 0,
    }
}
