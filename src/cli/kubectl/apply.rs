//! The flags of `kubectl apply`.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::{Command, exclude};
use crate::derive::commands::targets;
use crate::derive::install::kubectl::{ApplySet, Kubectl, Prune, Verb};
use crate::model::{Api, Catalog};

/// What `--prune` lists without `--prune-allowlist`, with `--namespace` too.
const DEFAULT_ALLOWLIST: [&str; 16] = [
    "core/v1/ConfigMap",
    "core/v1/Endpoints",
    "core/v1/PersistentVolumeClaim",
    "core/v1/Pod",
    "core/v1/ReplicationController",
    "core/v1/Secret",
    "core/v1/Service",
    "batch/v1/Job",
    "batch/v1/CronJob",
    "networking.k8s.io/v1/Ingress",
    "apps/v1/DaemonSet",
    "apps/v1/Deployment",
    "apps/v1/ReplicaSet",
    "apps/v1/StatefulSet",
    "core/v1/Namespace",
    "core/v1/PersistentVolume",
];

pub fn verb(command: &Command, catalog: &Catalog) -> Result<Verb> {
    let flags = &command.flags;
    let server_side = ("--server-side", flags.is_on("server-side")?);
    let force = ("--force", flags.is_on("force")?);
    let prunes = ("--prune", flags.is_on("prune")?);
    let all = ("--all", flags.is_on("all")?);
    let selector = ("--selector", flags.text("selector").is_some());
    exclude(force, &[server_side, prunes])?;
    exclude(all, &[selector])?;
    ensure!(
        server_side.1 || !flags.is_on("force-conflicts")?,
        "kubectl takes --force-conflicts only with --server-side"
    );

    let mut allowlist: Vec<&str> = flags.values("prune-allowlist").collect();
    let prune = if let Some(parent) = flags.text("applyset") {
        ensure!(prunes.1, "kubectl takes --applyset only with --prune");
        let allowlist = ("--prune-allowlist", !allowlist.is_empty());
        exclude(("--applyset", true), &[all, selector, allowlist])?;
        Some(Prune::ApplySet(apply_set(parent, command, catalog)?))
    } else if prunes.1 {
        ensure!(
            all.1 || selector.1,
            "kubectl takes --prune only with --selector, --all or --applyset"
        );
        exclude(("--prune without --applyset", true), &[server_side])?;
        if allowlist.is_empty() {
            allowlist = DEFAULT_ALLOWLIST.into();
        }
        let kinds = allowlist.iter().map(|kind| allowed_kind(kind, catalog));
        Some(Prune::Allowlist {
            kinds: kinds.collect::<Result<_>>()?,
            selector: flags.text("selector").unwrap_or_default().into(),
        })
    } else {
        None
    };
    Ok(Verb::Apply {
        mode: if server_side.1 {
            Kubectl::ServerSide
        } else {
            Kubectl::ClientSide
        },
        forces: force.1,
        stops_at_conflicts: if server_side.1 {
            !flags.is_on("force-conflicts")?
        } else {
            flags.switch("overwrite")? == Some(false)
        },
        prune,
    })
}

fn allowed_kind(written: &str, catalog: &Catalog) -> Result<Arc<Api>> {
    let parts: Vec<&str> = written.split('/').collect();
    let api = match parts[..] {
        ["core" | "", version, kind] => catalog.kind(version, kind),
        [group, version, kind] => catalog.kind(&format!("{group}/{version}"), kind),
        _ => None,
    };
    api.cloned().with_context(|| {
        format!("--prune-allowlist: {written} is no GROUP/VERSION/KIND that the cluster serves")
    })
}

/// Reads `[RESOURCE/]NAME`.
fn apply_set(parent: &str, command: &Command, catalog: &Catalog) -> Result<ApplySet> {
    let (resource, name) = parent.split_once('/').unwrap_or(("secrets", parent));
    let is_built_in =
        |api: &&Api| api.group.is_empty() && ["Secret", "ConfigMap"].contains(&api.kind.as_str());
    let api = targets::resolve(resource, catalog)
        .filter(is_built_in)
        .context("--applyset can be checked only with a Secret or a ConfigMap as the parent")?;
    ensure!(targets::is_name(name), "--applyset takes [RESOURCE/]NAME");
    let namespace = command.namespace.as_ref();
    let namespace = namespace.context("kubectl takes --applyset only with its own --namespace")?;
    ApplySet::new(api, namespace, name)
}
