//! The input flags to `Inputs`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::args::InputArgs;
use crate::derive::Inputs;
use crate::derive::install::{Action, Driver, Install, Options};
use crate::derive::olm::{self, Placement};
use crate::derive::template::{Rendering, Template};

use crate::input::manifests;
use crate::input::values::Sources;
use crate::model::Text;

/// Reads every file. It needs no cluster, so it runs while the connection is made.
pub fn inputs(
    args: &InputArgs,
    namespace: Text,
    assume_nothing: bool,
    expect: &[PathBuf],
) -> Result<Inputs> {
    let paths = args
        .values
        .iter()
        .chain(&args.pending)
        .chain(&args.manifests)
        .chain(expect)
        .map(AsRef::as_ref);
    let from_stdin = paths
        .chain(args.template.as_ref().map(Path::new))
        .filter(|path| *path == "-")
        .count();
    ensure!(from_stdin <= 1, "standard input can be read only once");
    let mut targets: Vec<Text> = args
        .target_namespaces
        .iter()
        .map(|name| name.trim().into())
        .collect();
    targets.retain(|name| !name.is_empty());
    targets.sort();
    targets.dedup();

    let mut inputs = Inputs {
        namespace: namespace.clone(),
        target_namespaces: targets.clone(),
        expected: manifests::load(expect)?,
        ..Inputs::default()
    };
    if let Some(name) = &args.template {
        let values = Sources::read(&args.values, &args.set, &args.set_string)?.merge()?;
        inputs.template = Some(Rendering {
            template: Template::load(name)?,
            values,
            target_namespaces: targets.clone(),
        });
    }
    let placement = |imply_definitions: bool| Placement {
        namespace: &namespace,
        targets: &targets,
        imply_definitions,
    };
    inputs.pending = olm::expand(
        manifests::load(&args.pending)?,
        &placement(true),
        &mut inputs.findings,
    )?;
    let objects = olm::expand(
        manifests::load(&args.manifests)?,
        &placement(false),
        &mut inputs.findings,
    )?;

    let mut actions = args.action.clone();
    actions.sort();
    actions.dedup();
    let release = args.release.clone().filter(|name| !name.is_empty());
    let is_stored_release = actions == [Action::Uninstall]
        && release.is_some()
        && args.installer.is_none_or(|it| it.habits().is_helm);
    if !objects.is_empty() || is_stored_release {
        let options = Options {
            release: release.unwrap_or_default(),
            driver: Driver::from_environment()?,
            create_namespace: args.create_namespace,
            wait: args.wait.and_then(|waiting| waiting.0),
            no_hooks: args.no_hooks,
            assume_nothing: assume_nothing && !objects.is_empty(),
            ..Options::default()
        };
        inputs
            .installs
            .push(Install::new(objects, args.installer, actions, options));
    } else if !inputs.pending.is_empty() {
        inputs.replaced_release = release;
    } else {
        ensure!(
            inputs.template.is_some() || !expect.is_empty(),
            "there is nothing to check; give --template, --manifests, --pending or --expect"
        );
    }
    Ok(inputs)
}
