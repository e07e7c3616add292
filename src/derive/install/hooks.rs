//! Helm's hooks. They get no ownership check, and each is resolved only when its turn comes.

use std::slice;
use std::sync::Arc;

use anyhow::Result;

use super::compare::Previous;
use super::installer::{Action, Wait};
use super::order::{Stage, install_rank};
use super::run::{Prior, Run};
use crate::derive::world::Placed;
use crate::model::{Code, Finding, Key, Object, Read};

const EVENTS: [&str; 10] = [
    "pre-install",
    "post-install",
    "pre-upgrade",
    "post-upgrade",
    "pre-delete",
    "post-delete",
    "pre-rollback",
    "post-rollback",
    "test",
    "test-success",
];

fn words(object: &Object, annotation: &str) -> Vec<String> {
    let text = object
        .annotation(annotation)
        .into_iter()
        .flat_map(|text| text.split(','));
    text.map(|word| word.trim().to_lowercase()).collect()
}

pub fn is_only_a_test(hook: &Object) -> bool {
    words(hook, "helm.sh/hook")
        .iter()
        .all(|event| event.starts_with("test"))
}

/// Helm drops a hook altogether if it does not know one of its events.
fn runs_at(hook: &Object, event: &str) -> bool {
    let events = words(hook, "helm.sh/hook");
    events.iter().any(|own| own == event) && events.iter().all(|own| EVENTS.contains(&own.as_str()))
}

fn is_deleted(hook: &Object, policy: &str) -> bool {
    let policies = words(hook, "helm.sh/hook-delete-policy");
    hook.kind != "CustomResourceDefinition"
        && (policies.iter().any(|own| own == policy)
            || policies.is_empty() && policy == "before-hook-creation")
}

pub fn run_hooks(run: &mut Run<'_>, objects: &[Arc<Object>], event: &str) -> Result<()> {
    let mut hooks = Stage::Hook.pick(objects);
    hooks.retain(|hook| !run.options.no_hooks && runs_at(hook, event));
    let weight = |hook: &Object| {
        hook.annotation("helm.sh/hook-weight")
            .and_then(|it| it.parse::<i64>().ok())
            .unwrap_or(0)
    };
    hooks.sort_by(|a, b| {
        (weight(a), &a.metadata.name, install_rank(a)).cmp(&(
            weight(b),
            &b.metadata.name,
            install_rank(b),
        ))
    });
    let mut done = Vec::new();
    for hook in &hooks {
        let Some(target) = run.place(hook) else {
            continue;
        };
        if is_deleted(hook, "before-hook-creation") {
            delete(
                run,
                &target,
                "Helm deletes a hook before it creates it, on a first install too",
            );
        }
        create(run, &target)?;
        run.launch_hook(&target, event);
        done.push(target);
    }
    for target in done
        .iter()
        .rev()
        .filter(|target| is_deleted(&target.object, "hook-succeeded"))
    {
        delete(run, target, "Helm deletes a hook that has succeeded");
    }
    Ok(())
}

fn create(run: &mut Run<'_>, target: &Placed) -> Result<()> {
    let mut prior = run.prior(target, false);
    if !run.habits.applies && matches!(prior, Prior::Present(_)) {
        let finding = Finding::error(
            Code::ObjectExists,
            format!("the hook {} exists already", target.key),
        )
        .with_hint("add before-hook-creation to its helm.sh/hook-delete-policy");
        run.fault(finding.about(&target.object));
    }
    if !run.habits.applies {
        prior = Prior::Absent;
    }
    run.put(target, &prior, Previous::Unknown, "Helm creates each hook")?;
    let is_run_to_its_end = target.object.is("batch", "Job") || target.object.is("", "Pod");
    if is_run_to_its_end {
        require_account(run, target);
    }
    match run.hook_waiter() {
        Wait::Watcher => run.watch(
            slice::from_ref(target),
            "Helm 4 lists and watches the kind of each hook",
        ),
        Wait::Legacy if is_run_to_its_end => {
            run.request(&["list"], target, "Helm waits for a hook to finish")
        }
        Wait::Legacy => {}
    }
    Ok(())
}

/// Helm waits until its timeout for a hook whose account the chart creates only later.
fn require_account(run: &mut Run<'_>, hook: &Placed) {
    let Some(pod) = hook.object.pod_template() else {
        return;
    };
    let account = Key::service_account(&hook.key.scope, &pod.account);
    let is_missing = run.world.coming(&account).is_some()
        && match run.world.find(&account) {
            Read::Absent => true,
            Read::Forbidden => run.action == Action::Install,
            _ => false,
        };
    if is_missing {
        let finding = Finding::error(
            Code::AccountMissing,
            format!(
                "the hook {} runs as {account}, which does not exist then",
                hook.key
            ),
        )
        .with_hint("make the account a hook of the same event, with a lower weight");
        run.fault(finding.about(&hook.object));
    }
}

fn delete(run: &mut Run<'_>, target: &Placed, reason: &str) {
    if target.key.name.is_empty() {
        return run.refuse_nameless(target);
    }
    run.request(&["delete"], target, reason);
    run.forget(target, false);
    run.await_gone(
        slice::from_ref(target),
        run.release_waiter()
            .or((!run.habits.has_watcher).then_some(Wait::Legacy)),
    );
}
