//! `--watches`: an operator-sdk Helm operator and one of its custom resources to `Inputs`.

mod chart;
mod container;
mod values;
mod watches;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};

use super::program::Program;
use crate::cli::pflag::boolean;
use crate::cli::stop::Stop;
use crate::derive::Inputs;
use crate::derive::install::{Controller, Install};
use crate::facts::Facts;
use crate::input::manifests;
use crate::input::values::overlay;
use crate::model::{Key, Object, Read, Reader, Scope};
use crate::source::Source;
use chart::Release;
use container::{Container, Variable};

const NO_CONTAINER: &str = "--pending does not show which container is the operator, so its leader election, its \
                            metrics and its WATCH_NAMESPACE were not checked";

/// Adds the life of the resource in `files`. What is pending must be in `inputs` by now.
pub async fn add(
    watches_file: &Path,
    files: &[PathBuf],
    inputs: &mut Inputs,
    source: &Source,
    facts: &Facts,
) -> Result<(), Stop> {
    let watches = watches::load(watches_file)?;
    let resource = load_resource(files, inputs)?;
    let watch = watches::find(&watches, &resource)?;
    let container = Container::find(&inputs.pending_by_key(facts), &facts.identity);
    let container = container.as_ref();
    if container.is_none() {
        inputs.notes.push(NO_CONTAINER.into());
    }
    let controller = Arc::new(Controller {
        resource: resource.clone(),
        watched_kinds: watches.iter().map(|watch| watch.kind.clone()).collect(),
        scopes: watched_scopes(container, &resource, inputs)?,
        watches_dependents: watch.watches_dependents,
        has_overrides: !watch.overrides.is_empty(),
        forces_upgrade: switch(&resource, "upgrade-force").unwrap_or(false),
        forces_rollback: switch(&resource, "rollback-force").unwrap_or(true),
        election: container.and_then(Container::election),
        guards_metrics: container.is_some_and(|own| own.is_on("metrics-require-rbac")),
    });

    let crd = find_crd(&resource, inputs, source, facts).await;
    let mut values = values::spec(&resource, crd.as_deref(), &mut inputs.notes)?;
    let program = Program::find().await?;
    let overrides = values::overrides(watch, container, &program).await?;
    overlay(&mut values, overrides);
    let release = Release {
        watch,
        resource: &resource,
        values,
    };
    for objects in release.render(&program, inputs, source, facts).await? {
        let install = Install::by_operator(objects, controller.clone());
        // The error may quote a rendered field.
        inputs
            .add_install(install)
            .map_err(|_| anyhow!("the chart renders an invalid ClusterServiceVersion"))?;
    }
    Ok(())
}

fn load_resource(files: &[PathBuf], inputs: &mut Inputs) -> Result<Arc<Object>> {
    let objects = manifests::load(files)?;
    let [resource] = &objects[..] else {
        bail!(
            "with --watches, -f gives one custom resource, but it has {} objects",
            objects.len()
        );
    };
    ensure!(
        !resource.metadata.name.is_empty(),
        "{}: this {} has no name, which its release would take",
        resource.location.clone().unwrap_or_default(),
        resource.kind
    );
    if resource.metadata.namespace.is_empty() {
        inputs.notes.push(format!(
            "{} names no namespace, so it is taken to be in {}",
            resource.label(),
            inputs.namespace
        ));
    }
    Ok(chart::placed_in(&inputs.namespace, resource))
}

/// The operator falls back on its default for an annotation that is no boolean.
fn switch(resource: &Object, name: &str) -> Option<bool> {
    let value = resource.annotation(&format!("helm.sdk.operatorframework.io/{name}"))?;
    boolean(value).ok()
}

/// The operator heeds `WATCH_NAMESPACE` alone, so `--target-namespaces` stands in only where that is not known.
fn watched_scopes(
    container: Option<&Container>,
    resource: &Object,
    inputs: &mut Inputs,
) -> Result<Vec<Scope>> {
    let given: BTreeSet<&str> = inputs
        .target_namespaces
        .iter()
        .map(|name| &**name)
        .collect();
    let variable = container.map_or(Variable::Unknown, |own| own.variable("WATCH_NAMESPACE"));
    let names: BTreeSet<&str> = match &variable {
        Variable::Known(list) => {
            let names = list.split(',').map(str::trim);
            names.filter(|name| !name.is_empty()).collect()
        }
        Variable::Unset => BTreeSet::new(),
        Variable::Unknown => given.clone(),
    };
    let spelled = if names.is_empty() {
        "all namespaces".into()
    } else {
        Vec::from_iter(names.iter().copied()).join(", ")
    };
    if !given.is_empty() && given != names {
        inputs.notes.push(format!(
            "the pending operator watches {spelled}, since it heeds its WATCH_NAMESPACE and not --target-namespaces"
        ));
    } else if given.is_empty() && variable == Variable::Unknown {
        let note = "without --target-namespaces the operator is taken to watch all namespaces";
        inputs.notes.push(note.into());
    }
    if names.is_empty() {
        return Ok(vec![Scope::Cluster]);
    }
    let namespace = &resource.metadata.namespace;
    ensure!(
        names.contains(namespace.as_str()),
        "{} is in namespace {namespace}, but the operator watches only {spelled}, so it would ignore it",
        resource.label()
    );
    Ok(names.into_iter().map(Scope::of).collect())
}

/// The resource's CRD, whose defaults become values.
async fn find_crd(
    resource: &Object,
    inputs: &mut Inputs,
    source: &Source,
    facts: &Facts,
) -> Option<Arc<Object>> {
    let world = inputs.world_afterwards(facts).for_hints();
    // A kind that is not served is a finding of its own.
    let api = world.catalog.kind(&resource.api_version, &resource.kind)?;
    let name = format!("{}.{}", api.resource, api.group);
    let key = Key::new(
        "apiextensions.k8s.io",
        "CustomResourceDefinition",
        &Scope::Cluster,
        &name,
    );
    let read = || world.find_as(&key, Reader::Anyone);
    match facts.complete(source, read).await {
        Read::Found(crd) => Some(crd),
        Read::Absent | Read::Forbidden | Read::Failed(_) | Read::Pending => {
            inputs.notes.push(format!(
                "the CRD {name} could not be read, so any defaults in it are left out of the values; give it with --pending"
            ));
            None
        }
    }
}
