//! The input flags to `Inputs`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use clap::builder::PossibleValue;

use super::args::InputArgs;
use super::from::Declared;
use crate::derive::Inputs;
use crate::derive::install::gitops::GitOps;
use crate::derive::install::{Action, Driver, Install, Installer, Options, release};
pub use crate::derive::target_namespaces;
use crate::derive::template::{Rendering, Template};
use crate::input::set::{self, Flag};
use crate::input::values::{Sources, Values};
use crate::input::{manifests, read_text};
use crate::limits;
use crate::model::{Object, Text};

impl ValueEnum for Installer {
    fn value_variants<'a>() -> &'a [Self] {
        Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(self.name().into())
    }
}

impl ValueEnum for Action {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(self.name().into())
    }
}

pub fn helm_driver() -> Result<Driver> {
    std::env::var_os("HELM_DRIVER")
        .unwrap_or_default()
        .to_string_lossy()
        .parse()
}

pub fn ensure_one_reader_of_stdin(args: &InputArgs, expect: &[PathBuf]) -> Result<()> {
    let files = args
        .values
        .iter()
        .chain(&args.pending)
        .chain(&args.manifests)
        .chain(&args.from)
        .chain(&args.audit_log)
        .chain(expect);
    let paths = files
        .map(PathBuf::as_path)
        .chain(args.template.as_ref().map(Path::new));
    let set_from_stdin: usize = args
        .set_file
        .iter()
        .map(|flag| set::reads_of_stdin(flag))
        .sum();
    ensure!(
        paths.filter(|path| *path == "-").count() + set_from_stdin <= 1,
        "standard input can be read only once"
    );

    Ok(())
}

/// Reads every file. It needs no cluster, so it runs while the connection is made.
pub fn inputs(
    args: &InputArgs,
    declared: Option<Declared>,
    namespace: Text,
    is_for_any_cluster: bool,
    expect: &[PathBuf],
) -> Result<Inputs> {
    let mut inputs = Inputs {
        namespace,
        target_namespaces: target_namespaces(&args.target_namespaces),
        expected: objects(args, expect)?,
        ..Inputs::default()
    };
    if let Some(name) = &args.template {
        let values = values(args, Sources::from_files(&args.values)?)?;
        inputs.template = Some(Rendering {
            template: Template::load(name)?,
            values,
            target_namespaces: inputs.target_namespaces.clone(),
        });
    }
    inputs.add_pending(&objects(args, &args.pending)?)?;

    let release = args.release.clone().filter(|name| !name.is_empty());
    let install = match declared {
        Some(mut declared) => {
            inputs.notes.append(&mut declared.notes);
            Some(declared_install(args, declared)?)
        }
        None => install(args, release.as_ref())?,
    };
    if let Some(mut install) = install {
        // Without manifests, only this cluster's record of the install can say what is deleted.
        if is_for_any_cluster && !install.objects.is_empty() {
            install = install.for_any_cluster();
        }
        inputs.add_install(install)?;
    } else if !inputs.pending.is_empty() {
        inputs.replaced_release = release;
        inputs.release_namespace.clone_from(&args.release_namespace);
        inputs
            .argocd_application
            .clone_from(&args.argocd_application);
        if let Some(path) = &args.release_record {
            let text = read_text(path, limits::TEXT_BYTES)?;
            inputs.replaced_rbac = release::removable_rbac(&text)
                .with_context(|| format!("{} is not Helm's record of a release", path.display()))?;
        }
    } else {
        ensure!(
            inputs.template.is_some()
                || args.watches.is_some()
                || !args.audit_log.is_empty()
                || !expect.is_empty(),
            "there is nothing to check; give --template, --manifests, --pending, --expect or --audit-log"
        );
    }
    Ok(inputs)
}

/// The files' values, with `--set` and its kin over them.
pub fn values(args: &InputArgs, files: Sources) -> Result<Values> {
    files
        .assign(Flag::Json, &args.set_json)?
        .assign(Flag::Typed, &args.set)?
        .assign(Flag::String, &args.set_string)?
        .assign(Flag::File, &args.set_file)?
        .assign(Flag::Literal, &args.set_literal)?
        .generated(args.generated_files)
        .merge()
}

fn objects(args: &InputArgs, paths: &[PathBuf]) -> Result<Vec<Arc<Object>>> {
    let mut objects = manifests::load(paths)?;
    if args.generated_files {
        manifests::forget_lines(&mut objects);
    }
    Ok(objects)
}

fn actions(args: &InputArgs) -> Vec<Action> {
    Action::ALL
        .into_iter()
        .filter(|action| args.action.contains(action))
        .collect()
}

/// The commands of the controller that `--from` names.
fn declared_install(args: &InputArgs, declared: Declared) -> Result<Install> {
    let (mut objects, actions) = (objects(args, &args.manifests)?, actions(args));
    match &declared.options.gitops {
        Some(GitOps::FluxHelm(resource)) => {
            for object in &mut objects {
                *object = resource.labelled(object)?;
            }
        }
        Some(GitOps::FluxKustomize(resource)) => objects = resource.build(objects)?,
        Some(GitOps::ArgoCd(_)) | None => {}
    }
    let is_stored_release = declared.installer.keeps_releases()
        && actions.iter().all(|action| action.works_from_the_record());
    ensure!(
        !objects.is_empty() || actions == [Action::Uninstall] || is_stored_release,
        "--from fetches and renders nothing; give the rendered objects with --manifests"
    );
    Ok(Install::new(
        objects,
        Some(declared.installer),
        actions,
        declared.options,
    ))
}

/// The commands over `--manifests`, or the rollback or uninstall of a stored release.
fn install(args: &InputArgs, release: Option<&Text>) -> Result<Option<Install>> {
    let (objects, actions) = (objects(args, &args.manifests)?, actions(args));
    let has_manifests = !objects.is_empty();
    let is_stored_release = actions.iter().all(|action| action.works_from_the_record())
        && release.is_some()
        && args.installer.is_none_or(Installer::keeps_releases);
    if !has_manifests && !is_stored_release {
        return Ok(None);
    }
    let options = Options {
        release: release.cloned().unwrap_or_default(),
        driver: helm_driver()?,
        create_namespace: args.create_namespace,
        wait: args.wait.and_then(|waiting| waiting.0),
        no_hooks: args.no_hooks,
        ..Options::default()
    };
    Ok(Some(Install::new(
        objects,
        args.installer,
        actions,
        options,
    )))
}
