//! `kubectl apply -f` and `kubectl delete -f`. Both resolve every kind first, and then go in the order of the file.

use anyhow::Result;

use super::compare::Previous;
use super::installer::Action;
use super::run::{Prior, Run};
use crate::derive::world::Placed;
use crate::model::{Code, Finding, Read, Who};

/// The server's limit on all of an object's annotations.
const ANNOTATION_BYTES: usize = 256 * 1024;

pub fn apply(run: &mut Run<'_>) -> Result<()> {
    let targets = run.place_all(&run.install.objects);
    if run.options.create_namespace && run.action == Action::Install {
        run.create_namespace();
    }
    for target in &targets {
        let prior = match run.prior(target, run.action == Action::Upgrade) {
            Prior::Absent if is_existing_namespace(run, target) => Prior::Changed,
            prior => prior,
        };
        if target.key.name.is_empty() {
            run.refuse_nameless(target);
        }
        if run.habits.reads_before_writing {
            run.request(&["get"], target, "kubectl apply reads each object first");
            refuse_oversized(run, target);
        }
        run.put(
            target,
            &prior,
            Previous::Unknown,
            "kubectl writes each object",
        )?;
    }
    run.launch_at_the_end(&targets, false);
    Ok(())
}

fn is_existing_namespace(run: &Run<'_>, target: &Placed) -> bool {
    target.object.is("", "Namespace")
        && !run.world.facts.offline
        && !run.options.assume_nothing
        && matches!(run.world.has_namespace(&target.key.name), Read::Found(()))
}

fn refuse_oversized(run: &mut Run<'_>, target: &Placed) {
    if target.object.json().len() > ANNOTATION_BYTES {
        let message = format!(
            "{} is too large for the annotation in which kubectl apply keeps a copy of it",
            target.key
        );
        let finding = Finding::error(Code::InvalidObject, message)
            .with_hint("use kubectl apply --server-side");
        run.fault_of_this_installer(
            finding.about(&target.object),
            target.object.chart_file.is_some(),
        );
    }
}

pub fn delete(run: &mut Run<'_>) {
    let targets = run.place_all(&run.install.objects);
    for target in &targets {
        run.request(&["delete"], target, "kubectl deletes each object");
        run.forget(target, true);
    }
    // kubectl gives up waiting if it may not read the object, so being allowed `get` brings this need.
    for target in targets.iter().filter(|target| lingers(target)) {
        let may_get = run
            .world
            .facts
            .review(&Who::Own, &target.by_name("get"))
            .found()
            .is_some_and(|it| it.allowed);
        let will_get =
            run.habits.reads_before_writing && run.install.actions != [Action::Uninstall];
        if may_get || will_get {
            run.request(
                &["list"],
                target,
                "kubectl delete waits for an object that has a finalizer",
            );
        }
    }
}

fn lingers(target: &Placed) -> bool {
    let kind = target.key.kind.as_str();
    [
        "CustomResourceDefinition",
        "Namespace",
        "PersistentVolume",
        "PersistentVolumeClaim",
        "Pod",
    ]
    .contains(&kind)
        || !target.object.metadata.finalizers.is_empty()
}
