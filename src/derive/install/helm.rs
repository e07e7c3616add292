//! `helm install`, `upgrade` and `uninstall`, step by step.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;

use super::compare::{Previous, has_helm_marks};
use super::hooks::run_hooks;
use super::installer::{Action, Wait};
use super::order::{Stage, install_rank, uninstall_rank};
use super::release::Revision;
use super::run::{Prior, Run, Start};
use crate::derive::server::Demand;
use crate::derive::world::Placed;
use crate::model::{Code, Finding, Key, Object, Read, Requirement};
use crate::model::{Removal, Scope};

const DEFAULT_HISTORY_MAX: usize = 10;
const WRITES: &str = "Helm writes each object";

pub fn install(run: &mut Run<'_>) -> Result<()> {
    let objects = &run.install.objects;
    let revision = first_revision(run);
    if !run.options.skip_crds {
        install_crds(run)?;
    }
    let targets = ordinary(run, objects);
    let adopts = check_existing(run, &targets, &|_| false);
    if run.options.create_namespace {
        run.create_namespace();
    }
    run.require_namespace(&Scope::of(&run.world.namespace), None);
    on_all_records(run, "create");
    run_hooks(run, objects, "pre-install")?;
    for target in &targets {
        let mut prior = run.prior(target, run.options.take_ownership);
        // With nothing to adopt, Helm posts every object without another look.
        if !adopts
            && !run.habits.applies
            && run.world.written(&target.key).flatten().is_some()
            && !target.key.name.is_empty()
        {
            let message = format!(
                "{} has been created already when Helm 3 comes to create it",
                target.key
            );
            run.fault(Finding::error(Code::ObjectExists, message).about(&target.object));
            prior = Prior::Absent;
        }
        run.put(target, &prior, Previous::Adopted, WRITES)?;
    }
    run.await_ready(&targets, run.release_waiter());
    run.launch_at_the_end(&targets, run.release_waiter().is_some());
    run_hooks(run, objects, "post-install")?;
    on_record(run, "update", Some(revision));
    Ok(())
}

/// The revision that an install writes. A refused list is no failure here, except under `upgrade --install`.
fn first_revision(run: &mut Run<'_>) -> u32 {
    let options = run.options;
    if options.via_upgrade {
        on_all_records(run, "list");
    }
    let history = run
        .install
        .storage
        .history(&run.world, run.install.actions.len() > 1);
    if matches!(history, Read::Forbidden) && !options.release.is_empty() && !options.assume_nothing
    {
        run.plan
            .skipped
            .insert(format!("the release name {} is free", options.release));
    }
    let Some(last) = history.found().and_then(|mut history| history.pop()) else {
        return 1;
    };
    if (options.replace || options.via_upgrade)
        && ["uninstalled", "failed"].contains(&last.status.as_str())
    {
        on_all_records(run, "list");
        if last.status != "failed" {
            on_record(run, "update", Some(last.number));
        }
        return last.number.saturating_add(1);
    }
    if !run.install.actions.contains(&Action::Upgrade) {
        let message = format!(
            "a release named {} exists already, and is {}",
            options.release, last.status
        );
        run.fault(
            Finding::error(Code::ReleaseState, message)
                .with_hint("upgrade it, or uninstall it first"),
        );
    }
    1
}

fn install_crds(run: &mut Run<'_>) -> Result<()> {
    const REASON: &str = "Helm writes each definition in crds/, even one that exists";
    let mut written = Vec::new();
    for target in run.place_all(&Stage::Crds.pick(&run.install.objects)) {
        let prior = run.prior(&target, false);
        let is_left_alone =
            !run.habits.applies && matches!(prior, Prior::Present(_) | Prior::Changed);
        run.put(
            &target,
            if run.habits.applies {
                &prior
            } else {
                &Prior::Absent
            },
            Previous::Unknown,
            REASON,
        )?;
        written.extend((!is_left_alone).then_some(target));
    }
    match run
        .waiter()
        .or((!run.habits.has_watcher).then_some(Wait::Legacy))
    {
        Some(Wait::Legacy) => {
            written.iter().for_each(|target| {
                run.request(&["get"], target, "Helm waits for each definition in crds/")
            });
        }
        waiter => run.await_ready(&written, waiter),
    }
    Ok(())
}

fn ordinary(run: &mut Run<'_>, objects: &[Arc<Object>]) -> Vec<Placed> {
    let mut objects = Stage::Ordinary.pick(objects);
    objects.sort_by(|a, b| install_rank(a).cmp(&install_rank(b)));
    run.place_all(&objects)
}

/// Helm reads every object before it writes any, and takes over only its own. Returns whether it found one.
fn check_existing(
    run: &mut Run<'_>,
    targets: &[Placed],
    is_in_release: &dyn Fn(&Key) -> bool,
) -> bool {
    let mut found = false;
    for target in targets.iter().filter(|target| !target.key.name.is_empty()) {
        run.request(&["get"], target, "Helm reads each object first");
        let Prior::Present(live) = run.prior(target, false) else {
            continue;
        };
        found = true;
        let is_own = is_in_release(&target.key)
            || has_helm_marks(&live, &run.options.release, &run.world.namespace);
        if !is_own && !run.options.take_ownership {
            let message = match live.annotation("meta.helm.sh/release-name") {
                Some(release) => {
                    let namespace = live
                        .annotation("meta.helm.sh/release-namespace")
                        .unwrap_or_default();
                    format!(
                        "{} exists and belongs to the release {release} in namespace {namespace}",
                        target.key
                    )
                }
                None => format!("{} exists and belongs to no release", target.key),
            };
            let finding = Finding::error(Code::ObjectExists, message)
                .with_hint("delete or rename it, or add --take-ownership");
            run.fault(finding.about(&target.object));
        }
    }
    found
}

pub fn upgrade(run: &mut Run<'_>) -> Result<()> {
    let objects = &run.install.objects;
    let history = stored_history(run, "objects that the upgrade removes are not known");
    let current = history
        .as_deref()
        .and_then(|history| upgraded_revision(run, history));
    let mut before = Vec::new();
    if let Some((current, last)) = current
        .as_ref()
        .zip(history.as_ref().and_then(|history| history.last()))
    {
        before = ordinary(run, &run.install.storage.contents(current)?.objects);
        // An upgrade keeps the method of the stored release.
        run.habits.applies &= run.options.server_side == Some(true)
            || run.install.storage.contents(last)?.server_side;
    }
    if run.habits.applies && run.options.force_replace {
        run.fault(Finding::error(
            Code::ReleaseState,
            "Helm 4 refuses --force-replace under server-side apply",
        ));
    }
    let previous: HashMap<&Key, &Object> =
        before.iter().map(|old| (&old.key, &*old.object)).collect();
    let targets = ordinary(run, objects);
    check_existing(run, &targets, &|key| previous.contains_key(key));
    prune_history(run, history.as_deref());
    on_all_records(run, "create");
    run_hooks(run, objects, "pre-upgrade")?;
    for target in &targets {
        let previous = match previous.get(&target.key) {
            Some(old) => Previous::Known(old),
            None if current.is_some() => Previous::Adopted,
            None => Previous::Unknown,
        };
        let prior = run.prior(
            target,
            run.options.take_ownership || !matches!(previous, Previous::Adopted),
        );
        run.put(target, &prior, previous, WRITES)?;
    }
    let kept: HashSet<&Key> = targets.iter().map(|target| &target.key).collect();
    before
        .iter()
        .filter(|old| !kept.contains(&old.key))
        .for_each(|old| remove(run, old));
    run.await_ready(&targets, run.release_waiter());
    run.launch_at_the_end(&targets, run.release_waiter().is_some());
    run_hooks(run, objects, "post-upgrade")?;
    on_record(run, "update", current.map(|current| current.number));
    on_record(
        run,
        "update",
        history.and_then(|history| history.last().map(|last| last.number.saturating_add(1))),
    );
    Ok(())
}

/// The revision that an upgrade starts from.
fn upgraded_revision(run: &mut Run<'_>, history: &[Revision]) -> Option<Revision> {
    let last = history.last()?;
    let deployed = history
        .iter()
        .rfind(|revision| revision.status == "deployed");
    let current = deployed
        .or(Some(last).filter(|last| ["failed", "superseded"].contains(&last.status.as_str())));
    if current.is_none() || last.status.starts_with("pending") {
        let message = format!(
            "the release {} is {}, so Helm will not upgrade it",
            run.options.release, last.status
        );
        run.fault(
            Finding::error(Code::ReleaseState, message).with_hint("roll it back, or uninstall it"),
        );
    }
    current.cloned()
}

/// An object that the new chart lacks. Refused either request, Helm would leave it behind in silence.
fn remove(run: &mut Run<'_>, old: &Placed) {
    let live = match run.prior(old, true) {
        Prior::Absent => return,
        Prior::Present(live) => live,
        Prior::Changed | Prior::Unseen => old.object.clone(),
    };
    if !live.is_kept_by_helm(Removal::Upgrade) {
        run.request(
            &["get", "delete"],
            old,
            "the upgrade removes objects that the chart no longer has",
        );
        run.forget(old, true);
    }
}

fn prune_history(run: &mut Run<'_>, history: Option<&[Revision]>) {
    let limit = run.options.history_max.unwrap_or(DEFAULT_HISTORY_MAX);
    let pruned: Vec<Option<u32>> = match history {
        _ if limit == 0 => Vec::new(),
        Some(history) => {
            let deployed = history
                .iter()
                .rfind(|revision| revision.status == "deployed")
                .map(|it| it.number);
            let others = history
                .iter()
                .map(|revision| Some(revision.number))
                .filter(|number| *number != deployed);
            others
                .take((history.len() + 1).saturating_sub(limit))
                .collect()
        }
        // An account that upgrades again and again reaches the limit.
        None if run.options.assume_nothing => vec![None],
        None => Vec::new(),
    };
    purge(run, pruned);
}

pub fn uninstall(run: &mut Run<'_>) -> Result<()> {
    let history = stored_history(run, "the manifests stand in for it");
    let last = history.as_ref().and_then(|history| history.last());
    let objects = match last {
        Some(last) if last.status == "uninstalled" => Vec::new(),
        Some(last) => run.install.storage.contents(last)?.objects.clone(),
        None if history.is_some() => return Ok(()),
        None => run.install.objects.clone(),
    };
    if history.is_none() && objects.is_empty() {
        let message = format!(
            "the release {} may not be read, so its objects are not known",
            run.options.release
        );
        run.fault(
            Finding::unknown(Code::ReadFailed, message)
                .with_hint("check again once list is granted"),
        );
    }
    run.world.expect(&objects);
    // Helm 4 applies delete hooks on the server side, however the release was installed.
    run.habits.applies = run.habits.has_watcher;
    run_hooks(run, &objects, "pre-delete")?;
    delete_objects(run, &objects);
    run_hooks(run, &objects, "post-delete")?;
    let only_the_first =
        run.start == Start::AfterInstall && !run.install.actions.contains(&Action::Upgrade);
    let revisions = match &history {
        Some(history) => history
            .iter()
            .map(|revision| Some(revision.number))
            .collect(),
        None => vec![only_the_first.then_some(1)],
    };
    match run.options.keep_history {
        true if last.is_some_and(|last| last.status == "uninstalled") => {
            run.fault(Finding::error(
                Code::ReleaseState,
                format!("the release {} is uninstalled already", run.options.release),
            ));
        }
        true => on_record(run, "update", revisions.last().copied().flatten()),
        false => purge(run, revisions),
    }
    Ok(())
}

fn delete_objects(run: &mut Run<'_>, objects: &[Arc<Object>]) {
    let mut objects = Stage::Ordinary.pick(objects);
    objects.retain(|object| !object.is_kept_by_helm(Removal::Uninstall));
    objects.sort_by(|a, b| uninstall_rank(a).cmp(&uninstall_rank(b)));
    let targets = run.place_all(&objects);
    if run.options.reads_before_deleting() {
        targets.iter().for_each(|target| {
            run.request(
                &["get"],
                target,
                "Helm checks who owns an object before it deletes it",
            )
        });
    }
    // Objects of one kind are deleted at once, so any of them may go first.
    for batch in targets.chunk_by(|a, b| a.key.kind == b.key.kind) {
        batch
            .iter()
            .filter(|_| batch.len() > 1)
            .for_each(|target| run.forget(target, true));
        batch
            .iter()
            .for_each(|target| run.request(&["delete"], target, "Helm deletes each object"));
        batch
            .iter()
            .filter(|_| batch.len() == 1)
            .for_each(|target| run.forget(target, true));
    }
    run.await_gone(&targets, run.waiter());
}

/// The revisions of the release that an upgrade or uninstall works on; none if they are not known.
fn stored_history(run: &mut Run<'_>, consequence: &str) -> Option<Vec<Revision>> {
    on_all_records(run, "list");
    if run.start == Start::AfterInstall {
        return None;
    }
    match run.install.storage.history(&run.world, true) {
        Read::Found(history) => Some(history),
        Read::Absent => {
            if !run.options.ignore_not_found {
                let message = format!(
                    "there is no release {} in namespace {}",
                    run.options.release, run.world.namespace
                );
                run.fault(Finding::error(Code::ReleaseState, message));
            }
            Some(Vec::new())
        }
        _ => {
            let cause = if run.options.release.is_empty() {
                "without --release the stored release is not read"
            } else {
                "the stored release was not read"
            };
            run.plan.notes.extend(
                (!run.install.objects.is_empty()).then(|| format!("{cause}, so {consequence}")),
            );
            None
        }
    }
}

fn purge(run: &mut Run<'_>, revisions: Vec<Option<u32>>) {
    for revision in revisions {
        on_record(run, "get", revision);
        on_record(run, "delete", revision);
    }
}

fn on_all_records(run: &mut Run<'_>, verb: &str) {
    let storage = &run.install.storage;
    run.need(
        Demand::new(
            Requirement::Allowed(storage.on_all(verb, &run.world.namespace)),
            storage.reason(),
        ),
        None,
    );
}

fn on_record(run: &mut Run<'_>, verb: &str, revision: Option<u32>) {
    let storage = &run.install.storage;
    run.need(
        Demand::new(
            storage.on_revision(verb, &run.world.namespace, revision),
            storage.reason(),
        ),
        None,
    );
}
