//! `--from`: the resource that tells a GitOps controller what to install, where, and as whom.

mod application;
mod helm_release;
mod kustomization;

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::args::{Cli, Command, Common, InputArgs};
use super::load;
use crate::derive::install::gitops::declares_an_install;
use crate::derive::install::{Installer, Options};
use crate::input::manifests;
use crate::model::{Identity, Key, Object, Text, some_of};

/// What such a resource says of its install.
pub struct Declared {
    pub installer: Installer,
    pub options: Options,
    /// Where the objects go. None leaves that to `-n`, or to the context.
    pub namespace: Option<Text>,
    pub account: Account,
    pub notes: Vec<String>,
}

/// Whom the controller acts as.
pub enum Account {
    Named(Key),
    /// The text says why the files do not tell.
    Unknown(String),
}

/// Reads `--from`, if it is given, and returns the common flags with the namespace and the user that it implies.
pub async fn read(cli: &Cli, args: &InputArgs) -> Result<(Option<Declared>, Common)> {
    let mut common = cli.common.clone();
    load::ensure_one_reader_of_stdin(args, &common.expect)?;
    if args.from.is_empty() {
        return Ok((None, common));
    }
    let paths = args.from.clone();
    let objects = tokio::task::spawn_blocking(move || manifests::load(&paths)).await??;
    let resource = only_resource(&objects)?;
    let place = resource.location.clone().unwrap_or_default();
    let mut settle = || -> Result<Declared> {
        let given_namespace = common.namespace.as_ref().filter(|name| !name.is_empty());
        let mut declared = declared(resource, &objects, given_namespace)?;
        refuse_contradictions(&declared, args.installer, given_namespace)?;
        if declared.namespace.is_some() {
            common.namespace.clone_from(&declared.namespace);
        }
        let needs_an_identity = matches!(cli.command, Command::Check(_));
        choose_user(&mut declared, &mut common, needs_an_identity)?;
        Ok(declared)
    };
    let mut declared = settle().with_context(|| format!("{place}: {}", resource.label()))?;
    declared.notes.extend(note_on_the_rest(&objects));
    Ok((Some(declared), common))
}

fn declared(
    resource: &Object,
    objects: &[Arc<Object>],
    given_namespace: Option<&Text>,
) -> Result<Declared> {
    match resource.kind.as_str() {
        "Application" => application::read(resource, objects),
        "HelmRelease" => helm_release::read(resource, given_namespace),
        "Kustomization" => kustomization::read(resource, given_namespace),
        other => bail!("--from does not model a {other}"),
    }
}

fn only_resource(objects: &[Arc<Object>]) -> Result<&Object> {
    let found: Vec<_> = objects
        .iter()
        .filter(|object| declares_an_install(object))
        .collect();
    match found[..] {
        [only] => Ok(only),
        [] => bail!(
            "--from takes an Argo CD Application, a Flux HelmRelease or a Flux Kustomization, and found only {}",
            some_of(objects.iter().map(|object| object.label()), 3)
        ),
        _ => bail!(
            "--from takes one install at a time, and found {}",
            some_of(found.iter().map(|object| object.label()), 3)
        ),
    }
}

fn refuse_contradictions(
    declared: &Declared,
    installer: Option<Installer>,
    namespace: Option<&Text>,
) -> Result<()> {
    if let Some(given) = installer {
        ensure!(
            given == declared.installer,
            "its installer is {}, but --installer says {}",
            declared.installer.name(),
            given.name()
        );
    }
    if let (Some(given), Some(own)) = (namespace, &declared.namespace) {
        ensure!(
            given == own,
            "it installs into namespace {own}, but -n says {given}"
        );
    }
    Ok(())
}

/// `--as` and `--self` come before the resource's own account.
fn choose_user(declared: &mut Declared, common: &mut Common, is_required: bool) -> Result<()> {
    let is_chosen = common.user.is_some() || (common.as_self && !common.offline);
    match &declared.account {
        Account::Named(account) => {
            let username = Identity::of_service_account(account).username;
            if !is_chosen {
                common.user = Some(username);
            } else if common.user.as_ref() != Some(&username) {
                let flag = if common.user.is_some() {
                    "--as"
                } else {
                    "--self"
                };
                declared.notes.push(format!(
                    "the controller acts as {username}, but {flag} chose whom to check"
                ));
            }
        }
        Account::Unknown(why) => ensure!(
            is_chosen || !is_required,
            "{why}; name the account with --as, or check yourself with --self"
        ),
    }
    Ok(())
}

fn note_on_the_rest(objects: &[Arc<Object>]) -> Option<String> {
    let rest = objects
        .iter()
        .filter(|object| !declares_an_install(object) && !application::is_a_project(object));
    let labels: Vec<Text> = rest.map(|object| object.label()).collect();
    if labels.is_empty() {
        return None;
    }
    Some(format!("--from does not read {}", some_of(labels, 3)))
}
