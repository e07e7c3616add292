//! How Helm checks, compares and writes the ordinary objects of a release.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::Command;
use super::document::Stage;
use super::order::install_rank;
use crate::derive::install::compare::{self, normal};
use crate::derive::install::duplicates::{self, Survivor};
use crate::derive::install::fields::Validation;
use crate::derive::install::write::{Difference, Patch, Prior};
use crate::derive::world::Placed;
use crate::model::{Code, Finding, Key, Object, RBAC_GROUP};

pub const WRITES: &str = "Helm writes each object";

/// What Helm wrote last time.
#[derive(Clone, Copy)]
pub enum Previous<'a> {
    Known(&'a Object),
    /// The object was not the release's until now.
    Adopted,
    Unknown,
}

/// An object that the command adds to the cluster.
pub struct Created {
    pub target: Placed,
    /// Otherwise it could not be read, and may have been there before.
    pub is_certain: bool,
}

impl Created {
    pub fn of(target: &Placed, prior: &Prior) -> Option<Self> {
        let is_certain = match prior {
            Prior::Absent => true,
            Prior::Unseen => false,
            Prior::Present(_) | Prior::Changed => return None,
        };
        let target = target.clone();
        Some(Self { target, is_certain })
    }
}

impl Command<'_, '_> {
    /// The ordinary objects, in the order of an install.
    pub fn place_ordinary(&mut self, objects: &[Arc<Object>]) -> Vec<Placed> {
        let mut objects = Stage::Ordinary.pick(objects);
        objects.sort_by_cached_key(|object| install_rank(object));
        self.run.place_all(&objects)
    }

    /// Helm leaves unknown fields to the server, which drops them from a POST. Only a list is validated by the client.
    pub fn validate(&mut self, target: &Placed, by_the_client: bool) {
        let validation = if self.is_server_side {
            Validation::RefusesKeys
        } else if by_the_client && target.object.list.is_some() {
            Validation::RefusesValues
        } else {
            Validation::Drops
        };
        self.run.validate(target, validation);
        if by_the_client {
            self.run.look_up_list_kind(target);
        }
    }

    /// Helm validates and reads every object before it writes any, and takes over only its own. Returns those it found.
    pub fn check_existing<'t>(
        &mut self,
        targets: &'t [Placed],
        is_in_release: impl Fn(&Key) -> bool,
    ) -> HashSet<&'t Key> {
        let mut found = HashSet::new();
        for target in targets {
            self.validate(target, !self.options.disable_openapi_validation);
            if target.key.name.is_empty() {
                continue;
            }
            self.run
                .request(&["get"], target, "Helm reads each object first");
            let Prior::Present(live) = self.run.prior(target, false) else {
                continue;
            };
            found.insert(&target.key);
            if !is_in_release(&target.key) && !self.is_marked(&live) && !self.options.take_ownership
            {
                let hint = format!("delete or rename it, or {}", self.caller.take_ownership);
                self.run
                    .fault(belongs_elsewhere(target, &live).with_hint(hint));
            }
        }
        found
    }

    pub fn refuse_losses<'t>(
        &mut self,
        targets: impl IntoIterator<Item = &'t Placed>,
        survivor: Survivor,
    ) {
        let copies = targets
            .into_iter()
            .map(|target| (&target.key, &*target.object));
        for finding in duplicates::losses(copies, survivor) {
            self.run.fault(finding);
        }
    }

    pub fn refuse_repeat(&mut self, target: &Placed) {
        let message = format!(
            "{} is given more than once, and Helm stops at the second",
            target.key
        );
        let finding =
            Finding::error(Code::DuplicateObject, message).with_hint("rename one, or remove it");
        self.run.fault(finding.about(&target.object));
    }

    pub fn refuse_replacing_server_side(&mut self) {
        if self.is_server_side && self.options.force_replace && !self.caller.drops_force {
            self.run.fault(Finding::error(
                Code::ReleaseState,
                "Helm 4 refuses --force-replace under server-side apply",
            ));
        }
    }

    pub fn put(
        &mut self,
        target: &Placed,
        prior: &Prior,
        previous: Previous<'_>,
        reason: &str,
    ) -> Result<()> {
        let wanted = &*target.object;
        let gains_marks = matches!(prior, Prior::Present(live) if Stage::of(wanted) == Stage::Ordinary && !self.is_marked(live));
        self.run.put(target, prior, self.method(), reason, |live| {
            if gains_marks {
                return Difference {
                    patch: Patch::Sent,
                    alters_rbac: wanted.group() == RBAC_GROUP,
                };
            }
            let before = if let Previous::Known(before) = previous {
                before
            } else {
                live
            };
            Difference {
                patch: patch(wanted, live, previous),
                alters_rbac: compare::alters_rbac(wanted, live, before),
            }
        })
    }

    /// Whether the object has the label and annotations by which Helm knows this release's own.
    pub fn is_marked(&self, object: &Object) -> bool {
        object.belongs_to(&self.options.release, &self.run.world.namespace)
            && object
                .metadata
                .labels
                .get("app.kubernetes.io/managed-by")
                .is_some_and(|tool| tool == "Helm")
    }
}

pub fn belongs_elsewhere(target: &Placed, live: &Object) -> Finding {
    let owner = match live.annotation("meta.helm.sh/release-name") {
        Some(release) => {
            let namespace = live
                .annotation("meta.helm.sh/release-namespace")
                .unwrap_or_default();
            format!("the release {release} in namespace {namespace}")
        }
        None => "no release".into(),
    };
    Finding::error(
        Code::ObjectExists,
        format!("{} exists and belongs to {owner}", target.key),
    )
    .about(&target.object)
}

/// Helm's client-side patch, from the previous manifest, the new one and the live object.
fn patch(wanted: &Object, live: &Object, previous: Previous<'_>) -> Patch {
    if !compare::has_merge_strategy(wanted) {
        // Helm compares the two manifests, and has put its ownership marks on the new one only.
        return Patch::sent_if(!matches!(previous, Previous::Adopted));
    }
    let mut body = normal(wanted.body());
    if let Some(tool) = body.pointer_mut("/metadata/labels/app.kubernetes.io~1managed-by") {
        *tool = "Helm".into();
    }
    if !compare::is_within(&body, &live.body()) {
        return Patch::Sent;
    }
    match previous {
        Previous::Known(before) => Patch::sent_if(drops_something(&normal(before.body()), &body)),
        Previous::Adopted => Patch::Empty,
        Previous::Unknown => Patch::Unknown,
    }
}

fn drops_something(before: &Value, wanted: &Value) -> bool {
    match (before, wanted) {
        (Value::Object(before), Value::Object(wanted)) => before.iter().any(|(key, value)| {
            wanted
                .get(key)
                .is_none_or(|wanted| drops_something(value, wanted))
        }),
        (Value::Array(_), _) => before != wanted,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn settings(data: Value) -> Object {
        Object::new(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": data})).unwrap()
    }

    #[test]
    fn a_key_that_only_the_live_object_has_is_removed_if_helm_wrote_it() {
        let (wanted, live) = (
            settings(json!({"a": "1"})),
            settings(json!({"a": "1", "b": "2"})),
        );
        assert_eq!(patch(&wanted, &live, Previous::Known(&live)), Patch::Sent);
        assert_eq!(
            patch(&wanted, &live, Previous::Known(&wanted)),
            Patch::Empty
        );
        assert_eq!(patch(&wanted, &live, Previous::Unknown), Patch::Unknown);
    }

    #[test]
    fn a_changed_value_is_patched_whatever_helm_wrote() {
        let (wanted, live) = (settings(json!({"a": "1"})), settings(json!({"a": "2"})));
        assert_eq!(patch(&wanted, &live, Previous::Unknown), Patch::Sent);
    }
}
