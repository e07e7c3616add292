//! An installer's "force": where the server refuses to change a field, the object is deleted and created again.

use serde_json::Value;

use super::compare::is_within;
use super::run::Run;
use super::write::Prior;
use crate::derive::server::Demand;
use crate::derive::world::Placed;
use crate::model::Requirement::{self, Either};
use crate::model::{Object, RBAC_GROUP, Read};

/// Whether an update changes a field that is immutable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Conflict {
    None,
    Certain,
    Possible,
}

impl Run<'_> {
    /// Deletes what cannot be updated, and returns what is then in the target's place. `create` is the request that
    /// would bring the object back.
    pub fn make_way(
        &mut self,
        target: &Placed,
        prior: Prior,
        create: Requirement,
        reason: &str,
    ) -> Prior {
        let conflict = match &prior {
            Prior::Absent => Conflict::None,
            Prior::Present(live) => conflict(&target.object, live),
            Prior::Changed | Prior::Unseen if is_all_mutable(&target.object) => Conflict::None,
            Prior::Changed | Prior::Unseen => Conflict::Possible,
        };
        let removal = Requirement::all_allowed(["delete", "get"].map(|verb| target.by_name(verb)));
        match (conflict, prior) {
            (Conflict::None, prior) => prior,
            (Conflict::Certain, Prior::Present(live)) => {
                // The refused update is authorized first.
                self.request(&["patch"], target, reason);
                self.need(Demand::new(removal, reason), Some(&target.object));
                self.journal_delete(target);
                self.record(&target.key, None, Read::Found(live));
                Prior::Absent
            }
            (Conflict::Certain | Conflict::Possible, prior) => {
                let replacement = Requirement::All(vec![removal, create]);
                let requirement = Either(vec![replacement, Requirement::NOTHING]);
                self.need(Demand::new(requirement, reason), Some(&target.object));
                prior
            }
        }
    }
}

fn is_all_mutable(object: &Object) -> bool {
    matches!(
        (object.group(), object.kind.as_str()),
        ("", "Namespace" | "ServiceAccount")
            | (RBAC_GROUP, "Role" | "ClusterRole")
            | ("batch", "CronJob")
            | ("networking.k8s.io", "Ingress" | "NetworkPolicy")
            | ("autoscaling", "HorizontalPodAutoscaler")
            | ("policy", "PodDisruptionBudget")
    )
}

fn conflict(wanted: &Object, live: &Object) -> Conflict {
    let (new, old) = (wanted.body(), live.body());
    let changes = |pointer: &str| match (new.pointer(pointer), old.pointer(pointer)) {
        (None | Some(Value::Null), _) => false,
        (Some(new), Some(old)) => !is_within(new, old),
        (Some(_), None) => true,
    };
    let certain_if = |is_so: bool| {
        if is_so {
            Conflict::Certain
        } else {
            Conflict::None
        }
    };
    let fields = new.as_object().into_iter().flatten();
    let mut content = fields.filter(|(name, _)| !["metadata", "status"].contains(&name.as_str()));
    let changes_content = content.any(|(name, _)| changes(&format!("/{name}")));
    match (wanted.group(), wanted.kind.as_str()) {
        _ if is_all_mutable(wanted) => Conflict::None,
        (RBAC_GROUP, _) => certain_if(changes("/roleRef/kind") || changes("/roleRef/name")),
        ("apps", "Deployment" | "DaemonSet" | "ReplicaSet") => certain_if(
            new.pointer("/spec/selector")
                .is_some_and(|selector| *selector != old["spec"]["selector"]),
        ),
        ("", "Secret") if changes("/type") => Conflict::Certain,
        ("", "ConfigMap" | "Secret") if old["immutable"] != true => Conflict::None,
        ("", "ConfigMap" | "Secret") if changes("/data") => Conflict::Certain,
        ("", "ConfigMap" | "Secret") if new["data"] != old["data"] => Conflict::Possible,
        ("batch", "Job") if changes("/spec/template/spec/containers/0/image") => Conflict::Certain,
        _ if changes_content => Conflict::Possible,
        _ => Conflict::None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn between(api_version: &str, kind: &str, old: Value, new: Value) -> Conflict {
        let object = |mut body: Value| {
            body["apiVersion"] = api_version.into();
            body["kind"] = kind.into();
            Object::new(&body).unwrap()
        };
        conflict(&object(new), &object(old))
    }

    #[test]
    fn data_is_fixed_only_once_it_is_marked_so() {
        let data =
            |value: &str, immutable: bool| json!({"data": {"a": value}, "immutable": immutable});
        let change = |old, new| between("v1", "ConfigMap", old, new);
        assert_eq!(change(data("1", false), data("2", true)), Conflict::None);
        assert_eq!(change(data("1", true), data("2", true)), Conflict::Certain);
        assert_eq!(change(data("1", true), data("1", true)), Conflict::None);
    }

    #[test]
    fn any_change_to_an_unknown_kind_may_be_refused() {
        let size = |size: u8| json!({"spec": {"size": size}});
        assert_eq!(
            between("a.io/v1", "Disk", size(1), size(2)),
            Conflict::Possible
        );
        assert_eq!(between("a.io/v1", "Disk", size(1), size(1)), Conflict::None);
    }
}
