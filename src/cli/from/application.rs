//! An Argo CD Application, with its AppProject.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Account, Declared};
use crate::derive::install::argocd::{
    Application, Destination, Place, Project, Pruning, SyncOptions, words,
};
use crate::derive::install::gitops::{ARGOCD_GROUP, Declaration, GitOps};
use crate::derive::install::{Installer, Options};
use crate::model::lenient::{self, or_default};
use crate::model::{Object, Text, some_of};

/// Where an Application lives unless Argo CD is set up otherwise.
const USUAL_NAMESPACE: &str = "argocd";

/// The ignored fields change no request. The sources only say how the manifests are rendered.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Spec {
    destination: Option<Destination>,
    #[serde(deserialize_with = "lenient::text")]
    project: Text,
    #[serde(deserialize_with = "or_default")]
    sync_policy: SyncPolicy,
    #[serde(deserialize_with = "or_default")]
    ignore_differences: Vec<IgnoredKind>,
    source: Option<Value>,
    #[serde(deserialize_with = "or_default")]
    sources: Vec<Value>,
    source_hydrator: IgnoredAny,
    info: IgnoredAny,
    revision_history_limit: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct SyncPolicy {
    automated: Option<Automated>,
    #[serde(deserialize_with = "or_default")]
    sync_options: Vec<String>,
    managed_namespace_metadata: Option<NamespaceMetadata>,
    retry: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Automated {
    enabled: Option<bool>,
    prune: Option<bool>,
    self_heal: IgnoredAny,
    allow_empty: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct NamespaceMetadata {
    #[serde(deserialize_with = "lenient::labels")]
    labels: std::collections::BTreeMap<String, String>,
    #[serde(deserialize_with = "lenient::labels")]
    annotations: std::collections::BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct IgnoredKind {
    #[serde(deserialize_with = "lenient::text")]
    group: Text,
    #[serde(deserialize_with = "lenient::text")]
    kind: Text,
}

pub fn is_a_project(object: &Object) -> bool {
    object.is(ARGOCD_GROUP, "AppProject")
}

pub fn read(object: &Object, others: &[Arc<Object>]) -> Result<Declared> {
    let body = object.body();
    ensure!(
        body["operation"].is_null(),
        "its `operation`, a sync with options of its own, is not modelled; remove that field"
    );
    let spec: Spec = lenient::typed(&body["spec"]).context("spec")?;
    let skips_crds = skips_crds(&spec);
    let destination = spec.destination.context("it has no spec.destination")?;
    let policy = spec.sync_policy;
    let sync_options = SyncOptions(policy.sync_options);

    let mut notes = Vec::new();
    for option in sync_options.check(Place::Application)? {
        notes.push(format!(
            "the sync option {option} has no effect in the Application, only on an object"
        ));
    }
    if policy.managed_namespace_metadata.is_some() && !sync_options.has("CreateNamespace=true") {
        notes.push("managedNamespaceMetadata has no effect without CreateNamespace=true".into());
    }
    if let Some(cluster) = destination.remote_cluster() {
        notes.push(format!("the Application deploys to {cluster}; the cluster that was asked is taken to be that one"));
    }

    let name = if spec.project.is_empty() {
        "default"
    } else {
        &spec.project
    };
    let project = project(name, others)?;
    let account = match &project {
        Some(project) => project.account(&destination, &object.metadata.namespace)?,
        None => Err(format!(
            "its AppProject {name}, which says whom Argo CD acts as, is not among the files of --from"
        )),
    };
    let compares = |option: &str| {
        words(object, "argocd.argoproj.io/compare-options").any(|word| word == option)
    };
    let namespace = Some(destination.namespace.clone()).filter(|name| !name.is_empty());
    let application = Application {
        declaration: Some(Declaration::new(
            object,
            object.namespace_or(USUAL_NAMESPACE),
        )),
        destination: Some(destination),
        project,
        sync_options,
        pruning: pruning(policy.automated),
        namespace_metadata: policy
            .managed_namespace_metadata
            .map(|given| json!({"labels": given.labels, "annotations": given.annotations})),
        diffs_on_the_server: compares("ServerSideDiff=true") && !compares("ServerSideDiff=false"),
        kinds_with_ignored_fields: spec
            .ignore_differences
            .into_iter()
            .map(|entry| (entry.group, entry.kind))
            .collect(),
        skips_crds,
    };
    Ok(Declared {
        installer: Installer::ArgoCd,
        options: Options {
            release: object.metadata.name.clone(),
            gitops: Some(GitOps::ArgoCd(Arc::new(application))),
            ..Options::default()
        },
        namespace,
        account: account.map_or_else(Account::Unknown, Account::Named),
        notes,
    })
}

fn project(name: &str, objects: &[Arc<Object>]) -> Result<Option<Project>> {
    let projects: Vec<_> = objects
        .iter()
        .filter(|object| is_a_project(object))
        .collect();
    let own: Vec<_> = projects
        .iter()
        .filter(|project| project.metadata.name == name)
        .collect();
    match own[..] {
        [] if projects.is_empty() => Ok(None),
        [] => bail!(
            "its project is {name}, but --from gives only {}",
            some_of(projects.iter().map(|project| project.label()), 3)
        ),
        [project] => {
            let place = project.location.clone().unwrap_or_default();
            Project::new(project)
                .map(Some)
                .with_context(|| format!("its {} at {place}", project.label()))
        }
        _ => bail!("--from gives its AppProject {name} more than once"),
    }
}

fn pruning(automated: Option<Automated>) -> Pruning {
    match automated.filter(|automated| automated.enabled != Some(false)) {
        Some(automated) if automated.prune == Some(true) => Pruning::Automated,
        Some(_) => Pruning::Off,
        None => Pruning::OnRequest,
    }
}

/// Nothing in a render says which source an object is from, so every source that has manifests must agree.
fn skips_crds(spec: &Spec) -> bool {
    let sources = if spec.sources.is_empty() {
        spec.source.as_slice()
    } else {
        &spec.sources
    };
    let only_gives_values = |source: &&Value| source["ref"].is_string() && source["path"].is_null();
    let mut sources = sources
        .iter()
        .filter(|source| !only_gives_values(source))
        .peekable();
    sources.peek().is_some() && sources.all(|source| source["helm"]["skipCrds"] == true)
}
