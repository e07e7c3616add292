//! The labels and annotations by which one object is treated differently.

use crate::derive::install::gitops::FLUX_KUSTOMIZE_GROUP;
use crate::model::{Key, Object};

pub const OWNER_NAME: &str = "kustomize.toolkit.fluxcd.io/name";
pub const OWNER_NAMESPACE: &str = "kustomize.toolkit.fluxcd.io/namespace";

/// A label serves as well as an annotation, and capitals do not matter.
fn has(object: &Object, name: &str, value: &str) -> bool {
    let key = format!("{FLUX_KUSTOMIZE_GROUP}/{name}");
    [&object.metadata.labels, &object.metadata.annotations]
        .iter()
        .any(|entries| {
            entries
                .get(&key)
                .is_some_and(|own| own.eq_ignore_ascii_case(value))
        })
}

pub fn is_ignored(object: &Object) -> bool {
    has(object, "reconcile", "disabled") || has(object, "ssa", "Ignore")
}

pub fn is_only_created(object: &Object) -> bool {
    has(object, "ssa", "IfNotPresent")
}

pub fn is_forced(object: &Object) -> bool {
    has(object, "force", "enabled")
}

pub fn is_encrypted(object: &Object) -> bool {
    object.is("", "Secret")
        && object.body().get("sops").is_some()
        && !has(object, "decrypt", "disabled")
}

pub fn is_kept(object: &Object) -> bool {
    has(object, "prune", "disabled") || is_ignored(object)
}

pub fn owner_labels(owner: &Key) -> [(&'static str, &str); 2] {
    [
        (OWNER_NAME, &owner.name),
        (OWNER_NAMESPACE, owner.scope.as_field()),
    ]
}

pub fn is_owned_by(object: &Object, owner: &Key) -> bool {
    let labels = &object.metadata.labels;
    owner_labels(owner)
        .iter()
        .all(|(key, value)| labels.get(*key).is_some_and(|own| own == value))
}
