//! `kubectl apply -f` and `kubectl delete -f`. Both resolve every kind first, and then go in the order of the file.

mod apply_set;
mod delete;
mod invocation;
mod listing;
mod prune;

use std::collections::HashMap;

use anyhow::Result;

pub use apply_set::ApplySet;
pub use delete::{Delete, Waiting, stand_in};
pub use invocation::{Invocation, Verb};
pub use listing::Selection;
pub use prune::Prune;

use super::compare::{self, LAST_APPLIED, normal};
use super::duplicates::{self, Survivor};
use super::fields::Validation;
use super::helm::Stage;
use super::installer::{Action, Tool};
use super::knowledge::Cluster;
use super::run::Run;
use super::write::{Difference, Method, Patch, Prior};
use crate::derive::server::Demand;
use crate::derive::world::Placed;
use crate::model::Requirement::Allowed;
use crate::model::{Awaited, Code, Finding, Key, Object, RBAC_GROUP, Severity};

/// The server's limit on all of an object's annotations.
const ANNOTATION_BYTES: usize = 256 * 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kubectl {
    ClientSide,
    ServerSide,
}

/// The value of `--validate`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FieldValidation {
    Strict,
    Warn,
    Ignore,
}

#[derive(Clone, Copy)]
struct ApplyFlags {
    validation: FieldValidation,
    forces: bool,
    /// What is taken to be in an object's place.
    prior: fn(&Run<'_>, &Placed) -> Prior,
}

impl ApplyFlags {
    const NONE: Self = Self {
        validation: FieldValidation::Strict,
        forces: false,
        prior: |run, target| match run.prior(target, run.action != Action::Install) {
            Prior::Absent if is_existing_namespace(run, target) => Prior::Changed,
            prior => prior,
        },
    };
}

impl Tool for Kubectl {
    fn name(&self) -> &'static str {
        "kubectl"
    }

    fn play(&self, run: &mut Run<'_>) -> Result<()> {
        let targets = run.place_all(&run.install.objects);
        match run.action {
            // To roll back is to apply the earlier manifests.
            Action::Install | Action::Upgrade | Action::Rollback => {
                self.apply(run, &targets, ApplyFlags::NONE)?
            }
            Action::Uninstall => self.delete(run, &targets),
        }
        Ok(())
    }

    fn kind_not_ready(&self, run: &Run<'_>, crd: Option<&Object>, finding: Finding) -> Finding {
        let is_in_a_chart = crd.is_some_and(|crd| Stage::of(crd) == Stage::Crds);
        excused_in_a_chart(run, finding, is_in_a_chart)
    }
}

impl Kubectl {
    fn apply(self, run: &mut Run<'_>, targets: &[Placed], flags: ApplyFlags) -> Result<()> {
        let method = match self {
            Self::ClientSide => Method::Patch,
            Self::ServerSide => Method::Apply,
        };
        if run.install.options.create_namespace && run.action == Action::Install {
            create_namespace(run);
        }
        refuse_duplicates(run, targets);
        let mut applied: HashMap<&Key, &Object> = HashMap::new();
        for target in targets {
            if target.key.name.is_empty() {
                run.refuse_nameless(target);
            }
            self.validate(run, target, flags.validation);
            // The same object once more takes no request that the first did not.
            if applied
                .insert(&target.key, &target.object)
                .is_some_and(|last| last.has_same_body(&target.object))
            {
                continue;
            }
            if self == Self::ClientSide {
                run.request(&["get"], target, "kubectl apply reads each object first");
                refuse_oversized(run, target);
            }
            let mut prior = (flags.prior)(run, target);
            if flags.forces {
                let reason = "--force deletes and creates an object whose immutable field changes";
                prior = run.make_way(target, prior, Allowed(target.by_kind("create")), reason);
            }
            run.put(
                target,
                &prior,
                method,
                "kubectl writes each object",
                |live| self.compare(&target.object, live),
            )?;
            run.launch(&target.key, &target.object, None, Awaited::Nothing);
        }
        Ok(())
    }

    fn validate(self, run: &mut Run<'_>, target: &Placed, flag: FieldValidation) {
        let validation = match (self, flag) {
            (Self::ServerSide, _) => Validation::RefusesKeys,
            (Self::ClientSide, FieldValidation::Strict) => Validation::RefusesValues,
            (Self::ClientSide, FieldValidation::Warn | FieldValidation::Ignore) => {
                Validation::Drops
            }
        };
        run.validate(target, validation);
        if flag != FieldValidation::Ignore {
            run.look_up_list_kind(target);
        }
    }

    pub(super) fn compare(self, wanted: &Object, live: &Object) -> Difference {
        let alters_rbac = compare::alters_rbac(wanted, live, live);
        if self == Self::ServerSide {
            return Difference {
                patch: Patch::Sent,
                alters_rbac,
            };
        }
        let mut body = normal(wanted.body());
        // kubectl rewrites its record of the manifest, which is itself a change.
        let last_applied = live
            .annotation(LAST_APPLIED)
            .and_then(|text| serde_json::from_str(text).ok());
        if last_applied.map(normal).as_ref() != Some(&body) {
            return Difference {
                patch: Patch::Sent,
                alters_rbac: wanted.group() == RBAC_GROUP,
            };
        }
        if !compare::has_merge_strategy(wanted) {
            compare::drop_nulls(&mut body);
        }
        Difference {
            patch: Patch::sent_if(!compare::is_within(&body, &live.body())),
            alters_rbac,
        }
    }

    fn delete(self, run: &mut Run<'_>, targets: &[Placed]) {
        for target in targets {
            run.request(&["delete"], target, delete::DELETES);
            run.forget(target, true);
        }
        let will_be_granted_get =
            self == Self::ClientSide && run.install.actions != [Action::Uninstall];
        Waiting::default().wait(run, targets, will_be_granted_get);
    }
}

/// No grant cures what kubectl cannot do with a chart's output. That fails a run only if kubectl was named.
fn excused_in_a_chart(run: &Run<'_>, mut finding: Finding, is_in_a_chart: bool) -> Finding {
    if is_in_a_chart && run.install.installer.is_none() {
        finding.severity = Severity::Warning;
    }
    finding
}

/// `--create-namespace` stands for a `kubectl create namespace` where there is none.
fn create_namespace(run: &mut Run<'_>) {
    let home = run.home();
    if !run
        .knowledge
        .is_sure_of_namespace(&run.world, &home.key.name)
    {
        let reason = "--create-namespace creates the namespace";
        run.need(Demand::new(Allowed(home.by_kind("create")), reason), None);
    }
    run.ensure_home();
}

fn refuse_duplicates(run: &mut Run<'_>, targets: &[Placed]) {
    // Helm keeps a hook apart from its namesakes.
    let is_counted = |target: &&Placed| {
        run.install.installer.is_some() || Stage::of(&target.object) == Stage::Ordinary
    };
    let copies = targets
        .iter()
        .filter(is_counted)
        .map(|target| (&target.key, &*target.object));
    for finding in duplicates::losses(copies, Survivor::Last) {
        run.fault(finding);
    }
}

fn is_existing_namespace(run: &Run<'_>, target: &Placed) -> bool {
    target.object.is("", "Namespace")
        && run.knowledge.cluster == Cluster::Live
        && run
            .knowledge
            .is_sure_of_namespace(&run.world, &target.key.name)
}

pub(super) fn is_too_large_to_record(object: &Object) -> bool {
    object.json_length() > ANNOTATION_BYTES
}

fn refuse_oversized(run: &mut Run<'_>, target: &Placed) {
    if is_too_large_to_record(&target.object) {
        let message = format!(
            "{} is too large for the annotation in which kubectl apply keeps a copy of it",
            target.key
        );
        let finding = Finding::error(Code::InvalidObject, message)
            .with_hint("use kubectl apply --server-side")
            .about(&target.object);
        run.fault(excused_in_a_chart(
            run,
            finding,
            target.object.chart_file.is_some(),
        ));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn settings(mode: &str) -> Value {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"mode": mode}})
    }

    fn patch(wanted: &Value, mut live: Value, last_applied: Option<&Value>) -> Patch {
        if let Some(manifest) = last_applied {
            live["metadata"]["annotations"] = json!({LAST_APPLIED: manifest.to_string()});
        }
        Kubectl::ClientSide
            .compare(&Object::new(wanted).unwrap(), &Object::new(&live).unwrap())
            .patch
    }

    #[test]
    fn what_was_applied_and_left_alone_is_not_patched() {
        assert_eq!(
            patch(&settings("a"), settings("a"), Some(&settings("a"))),
            Patch::Empty
        );
    }

    #[test]
    fn what_has_drifted_or_was_never_applied_is_patched() {
        assert_eq!(
            patch(&settings("a"), settings("b"), Some(&settings("a"))),
            Patch::Sent
        );
        assert_eq!(patch(&settings("a"), settings("a"), None), Patch::Sent);
    }
}
