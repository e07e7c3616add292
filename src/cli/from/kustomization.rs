//! A Flux Kustomization. Each field of its spec is modelled, changes no request of the account, or is refused by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::{Account, Declared};
use crate::derive::install::gitops::{Declaration, GitOps};
use crate::derive::install::kustomize::{Build, Health, Kustomization, Reference};
use crate::derive::install::{Installer, Options};
use crate::model::{Key, Object, Scope, Text, lenient};

/// The controller acts on these with its own rights, or they change only when and what it writes.
const HARMLESS: [&str; 9] = [
    "buildMetadata",
    "dependsOn",
    "ignore",
    "ignoreMissingComponents",
    "interval",
    "path",
    "retryInterval",
    "sourceRef",
    "timeout",
];

/// Only kustomize can apply these.
const TRANSFORMERS: [&str; 5] = [
    "components",
    "images",
    "namePrefix",
    "nameSuffix",
    "patches",
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Spec {
    service_account_name: Text,
    target_namespace: Text,
    prune: Option<bool>,
    deletion_policy: DeletionPolicy,
    force: bool,
    wait: bool,
    suspend: bool,
    health_checks: Vec<Reference>,
    health_check_exprs: Vec<Reference>,
    common_metadata: CommonMetadata,
    decryption: Option<Value>,
    post_build: Option<Value>,
    kube_config: Option<Value>,
}

#[derive(Default, Deserialize)]
enum DeletionPolicy {
    #[default]
    MirrorPrune,
    Delete,
    WaitForTermination,
    Orphan,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct CommonMetadata {
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
}

pub fn read(object: &Object, given_namespace: Option<&Text>) -> Result<Declared> {
    let namespace = object.namespace_or(given_namespace.map_or("", Text::as_str));
    ensure!(
        !namespace.is_empty(),
        "it has no metadata.namespace; set that, or give it with -n"
    );
    let (spec, transformers) = spec(object)?;
    ensure!(
        spec.kube_config.is_none(),
        "spec.kubeConfig is not modelled; leave it out, and name that cluster and identity with --context and --as"
    );
    let prunes = spec.prune.context("spec.prune is required")?;
    let mut notes = Vec::new();
    if spec.suspend {
        notes.push(format!(
            "{} is suspended, and was checked as if it were resumed",
            object.label()
        ));
    }
    let target_namespace = Some(spec.target_namespace).filter(|name| !name.is_empty());
    let kustomization = Kustomization {
        declaration: Some(Declaration::new(object, namespace)),
        build: Build {
            target_namespace: target_namespace.clone(),
            labels: spec.common_metadata.labels,
            annotations: spec.common_metadata.annotations,
            substitutes: spec.post_build.is_some(),
            transformers,
        },
        prunes,
        deletes: match spec.deletion_policy {
            DeletionPolicy::MirrorPrune => prunes,
            DeletionPolicy::Delete | DeletionPolicy::WaitForTermination => true,
            DeletionPolicy::Orphan => false,
        },
        forces: spec.force,
        decrypts: spec.decryption.is_some(),
        health: Health {
            waits: spec.wait,
            checks: spec.health_checks,
            by_expression: spec.health_check_exprs,
        },
    };
    let account = if spec.service_account_name.is_empty() {
        Account::Unknown(
            "it has no spec.serviceAccountName, so the controller's flags choose the account"
                .into(),
        )
    } else {
        Account::Named(Key::service_account(
            &Scope::of(namespace),
            &spec.service_account_name,
        ))
    };
    Ok(Declared {
        installer: Installer::FluxKustomize,
        options: Options {
            release: object.metadata.name.clone(),
            gitops: Some(GitOps::FluxKustomize(Arc::new(kustomization))),
            ..Options::default()
        },
        namespace: target_namespace,
        account,
        notes,
    })
}

/// The modelled fields, and the transformers that are set.
fn spec(object: &Object) -> Result<(Spec, Vec<&'static str>)> {
    let mut spec = object.body()["spec"].take();
    let fields = spec.as_object_mut().context("it has no spec")?;
    fields.retain(|name, value| {
        let is_blank =
            value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty);
        !is_blank && !HARMLESS.contains(&name.as_str())
    });
    let transformers = TRANSFORMERS
        .into_iter()
        .filter(|name| fields.remove(*name).is_some());
    let transformers = transformers.collect();
    Ok((lenient::typed(&spec).context("spec")?, transformers))
}
