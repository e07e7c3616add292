//! The input flags to `Inputs`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::args::InputArgs;
use crate::derive::Inputs;
use crate::derive::install::{Action, Driver, Install, Options};
use crate::derive::olm::{self, Placement};
use crate::derive::template::{Rendering, Template};
use crate::facts::Facts;
use crate::input::manifests;
use crate::input::values::Sources;
use crate::model::{Query, Read, Text};
use crate::source::{Failure, Source};

/// Reads every file. It needs no cluster, so it runs while the connection is made.
pub fn inputs(args: &InputArgs, namespace: Text, assume_nothing: bool) -> Result<Inputs> {
    let paths = args
        .values
        .iter()
        .chain(&args.pending)
        .chain(&args.manifests)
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
        inputs.install = Some(Install::new(objects, args.installer, actions, options));
    } else if !inputs.pending.is_empty() {
        inputs.replaced_release = release;
    } else {
        ensure!(
            inputs.template.is_some(),
            "there is nothing to check; give --template, --manifests or --pending"
        );
    }
    Ok(inputs)
}

/// Puts a live object beneath the template's other values.
pub async fn values_from(
    reference: &str,
    inputs: &mut Inputs,
    source: &Source,
    facts: &Facts,
) -> Result<()> {
    let Some(rendering) = &mut inputs.template else {
        return Ok(());
    };
    let (kind, name) = reference
        .split_once('/')
        .filter(|(_, name)| !name.is_empty())
        .context("--values-from takes KIND/NAME")?;
    let (kind, group) = kind
        .split_once('.')
        .map_or((kind, None), |(kind, group)| (kind, Some(group)));
    let is_named = |name: &Text| name.eq_ignore_ascii_case(kind);
    let mut apis = facts.catalog.all().filter(|api| {
        (is_named(&api.kind) || is_named(&api.resource)) && group.is_none_or(|it| api.group == it)
    });
    let api = apis
        .next()
        .with_context(|| format!("--values-from: the cluster serves no kind {kind}"))?;
    if let Some(other) = apis.find(|other| other.group != api.group && !api.group.is_empty()) {
        bail!(
            "--values-from: {kind} is in both {} and {}; write {kind}.GROUP/{name}",
            api.group,
            other.group
        );
    }
    ensure!(
        !(api.group.is_empty() && api.kind == "Secret"),
        "--values-from reads no Secrets; mount it and use --values"
    );
    let object = match source
        .read(Query::new(api, &inputs.namespace, name), facts)
        .await
    {
        Read::Found(found) if !found.is_empty() => found[0].clone(),
        Read::Forbidden => {
            bail!(Failure::new(format!(
                "{} may not get {reference}, which holds the values",
                facts.identity.label()
            )))
        }
        Read::Failed(cause) => bail!(Failure(cause)),
        _ => bail!(
            "--values-from: there is no {reference} in namespace {}",
            inputs.namespace
        ),
    };
    let text = match object.is("", "ConfigMap") {
        true => {
            let data = &object.body()["data"];
            data["values.yaml"]
                .as_str()
                .map_or_else(|| data.to_string(), str::to_owned)
        }
        false => object.json().to_owned(),
    };
    rendering.values = rendering
        .values
        .sources()
        .over(reference.into(), text)
        .merge()?;
    Ok(())
}
