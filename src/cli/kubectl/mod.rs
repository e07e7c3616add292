//! A kubectl command line to `Inputs`.

mod apply;
mod command;
mod delete;
mod files;
mod flags;
mod kuberc;
mod selector;
mod values;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use kube::core::SelectorExt;

pub use command::Command;
pub use files::Files;

use super::helm::streams::csv_fields;
use super::pflag::boolean;
use crate::derive::Inputs;
use crate::derive::install::Install;
use crate::derive::install::kubectl::{self, FieldValidation, Invocation};
use crate::model::{Catalog, Object, Text};
use command::Verb;
use flags::Flags;

/// What `-f` and `-k` name.
pub fn named_paths(command: &Command) -> Vec<PathBuf> {
    let files = command.flags.values("filename").flat_map(csv_fields);
    let folder = command.flags.text("kustomize").map(String::from);
    files.chain(folder).map(PathBuf::from).collect()
}

/// It needs no cluster, so it runs while the connection is made.
pub async fn read_files(command: &Command) -> Result<Files> {
    files::read(&command.flags).await
}

pub fn inputs(
    command: &Command,
    files: Files,
    namespace: Text,
    catalog: &Catalog,
) -> Result<Inputs> {
    let flags = &command.flags;
    let has_files = files.objects.is_some();
    let (objects, unselected) = select(files.objects.unwrap_or_default(), flags)?;
    if command.verb != Verb::Delete {
        ensure!(has_files, "kubectl requires -f or -k");
        ensure!(
            !objects.is_empty(),
            "the command selects no objects, and kubectl fails without any"
        );
    }
    let verb = match command.verb {
        Verb::Apply => apply::verb(command, catalog)?,
        Verb::Create => kubectl::Verb::Create {
            saves_config: flags.is_on("save-config")?,
        },
        Verb::Delete => kubectl::Verb::Delete(delete::read(command, has_files, catalog)?),
    };
    let invocation = Invocation {
        verb,
        validation: validation(flags),
        is_namespace_explicit: command.namespace.is_some(),
        unselected,
    };
    let mut inputs = Inputs {
        namespace,
        notes: [command.notes.clone(), files.notes].concat(),
        ..Inputs::default()
    };
    inputs.add_install(Install::by_kubectl(objects, invocation)?)?;
    Ok(inputs)
}

type Objects = Vec<Arc<Object>>;

/// The objects that `-l` keeps, and the others.
fn select(objects: Objects, flags: &Flags) -> Result<(Objects, Objects)> {
    let Some(text) = flags.text("selector") else {
        return Ok((objects, Vec::new()));
    };
    let selector = selector::parse(text)?;
    let is_selected = |object: &Arc<Object>| selector.matches(&object.metadata.labels);
    Ok(objects.into_iter().partition(is_selected))
}

fn validation(flags: &Flags) -> FieldValidation {
    match flags.last("validate") {
        Some("warn") => FieldValidation::Warn,
        Some(value) if value == "ignore" || matches!(boolean(value), Ok(false)) => {
            FieldValidation::Ignore
        }
        Some(_) | None => FieldValidation::Strict,
    }
}

/// Refuses what kubectl refuses to combine. Each side is a flag, and whether it is in effect.
fn exclude(one: (&str, bool), others: &[(&str, bool)]) -> Result<()> {
    match others.iter().find(|(_, is_given)| *is_given) {
        Some((other, _)) if one.1 => bail!("kubectl does not take {} with {other}", one.0),
        Some(_) | None => Ok(()),
    }
}
