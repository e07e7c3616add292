//! A Helm command line to `Inputs`, rendered by the user's own `helm`.

pub mod alternatives;
pub(super) mod chart;
mod command;
pub(super) mod complaint;
mod dry_run;
pub(super) mod flags;
mod front;
mod hooks;
pub mod operator;
mod other_renders;
pub(super) mod output;
mod planned;
mod program;
mod relay;
mod render;
pub(super) mod streams;
pub(super) mod switches;
mod template;
mod values;

use std::rc::Rc;
use std::sync::Arc;

pub use command::Command;
pub use front::note_first_questions;
pub use program::Program;
pub use render::parallel_renders;

use super::args::OperatorArgs;
use super::stop::Stop;
use crate::derive::install::{Action, Install, Installer, Options};
use crate::derive::template::Template;
use crate::derive::{Inputs, request};
use crate::facts::Facts;
use crate::library::account_check::AccountCheck;
use crate::model::{Access, Cause, Need, Object, Query, Requirement, Text, split_api_version};
use crate::source::Source;
use dry_run::Outcome;
use flags::{HELM_4, Version};
use front::Front;

/// What a run has besides Helm's command line.
pub struct Context {
    pub program: Rc<Program>,
    pub namespace: Text,
    /// `--template`.
    pub operator: Option<(Template, OperatorArgs)>,
    /// `--expect`.
    pub expected: Vec<Arc<Object>>,
    /// `-o rbac`.
    pub covers_whole_life: bool,
}

impl Context {
    /// The command as this version of Helm runs it.
    async fn install(
        &self,
        objects: Vec<Arc<Object>>,
        action: Action,
        mut options: Options,
    ) -> anyhow::Result<Install> {
        let version = self.program.version().await?;
        options.helm_version = Some(version);
        let installer = if version < HELM_4 {
            Installer::Helm3
        } else {
            Installer::Helm4
        };
        Ok(Install::new(
            objects,
            Some(installer),
            vec![action],
            options,
        ))
    }

    fn inputs(&self) -> Inputs {
        Inputs {
            namespace: self.namespace.clone(),
            expected: self.expected.clone(),
            ..Inputs::default()
        }
    }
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

/// An install or an upgrade that was rendered, and can be rendered again with other values.
pub struct Original {
    front: Front,
    outcome: Outcome,
    helm_version: Version,
}

pub async fn inputs(
    command: Command,
    context: Context,
    source: &Source,
    facts: &Facts,
) -> Result<(Checked, Option<Original>), Stop> {
    if command.action.works_from_the_record() {
        let mut inputs = context.inputs();
        for release in command.releases {
            let options = Options {
                release,
                ..command.options.clone()
            };
            inputs.add_install(context.install(Vec::new(), command.action, options).await?)?;
        }
        return Ok((inputs.into(), None));
    }
    let front = Front::new(command, context, source, facts).await?;
    let (mut checked, outcome) = front.check(&front.command, source, facts).await?;
    if front.context.covers_whole_life
        && let Some(install) = checked.inputs.installs.first_mut()
    {
        install.other_renders = other_renders::find(&front, &outcome, source, facts).await?;
    }
    let original = Original {
        helm_version: front.context.program.version().await?,
        front,
        outcome,
    };
    Ok((checked, Some(original)))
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
