//! Objects that are given more than once. Only one copy lasts, and no installer says so.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use super::compare;
use crate::limits;
use crate::model::{Code, Detail, Finding, Key, Object, Role, Rule, RuleSet};
use crate::rbac::rules::{self, Test};

/// Which copy is in the cluster afterwards.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Survivor {
    First,
    Last,
    /// They are written at the same time.
    Any,
}

/// What one copy has that the surviving one lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Loss {
    Nothing,
    /// Labels, annotations, or parts of a CRD that still serves the same APIs.
    Details,
    Contents,
}

/// A finding for each object of which something is lost. The copies come in the order in which they are written.
pub fn losses<'a>(
    copies: impl IntoIterator<Item = (&'a Key, &'a Object)>,
    survivor: Survivor,
) -> Vec<Finding> {
    let mut by_key: HashMap<&Key, Vec<&Object>> = HashMap::new();
    for (key, object) in copies.into_iter().filter(|(key, _)| !key.name.is_empty()) {
        by_key.entry(key).or_default().push(object);
    }
    let repeated: BTreeMap<_, _> = by_key
        .into_iter()
        .filter(|(_, copies)| copies.len() > 1)
        .collect();
    repeated
        .iter()
        .filter_map(|(key, copies)| judge(key, copies, survivor))
        .collect()
}

fn judge(key: &Key, copies: &[&Object], survivor: Survivor) -> Option<Finding> {
    let (first, last) = (*copies.first()?, *copies.last()?);
    let (kept, outcome) = match survivor {
        Survivor::First => (first, "only the first counts"),
        Survivor::Last => (last, "the last replaces the others"),
        Survivor::Any => (last, "any one of them replaces the others"),
    };
    let lost = |copy: &Object| match survivor {
        Survivor::First | Survivor::Last => loss(copy, kept),
        Survivor::Any => loss(copy, kept).max(loss(kept, copy)),
    };
    let (worst, copy) = copies
        .iter()
        .map(|copy| (lost(copy), *copy))
        .max_by_key(|(loss, _)| *loss)?;
    let finding = match worst {
        Loss::Nothing => return None,
        Loss::Details => Finding::warning(
            Code::DuplicateObject,
            format!("{key} is given more than once, with different details"),
        ),
        Loss::Contents => Finding::error(
            Code::DuplicateObject,
            format!("{key} is given more than once, with different contents"),
        ),
    };
    Some(
        finding
            .with_hint(format!("{outcome}; rename one, or remove it"))
            .about(copy)
            .about(kept),
    )
}

fn loss(copy: &Object, kept: &Object) -> Loss {
    if copy.has_same_body(kept) {
        return Loss::Nothing;
    }
    let has_the_same_body = || compare::is_within(&contents(copy), &contents(kept));
    let keeps_contents = match (&copy.detail, &kept.detail) {
        (Detail::Role(role), Detail::Role(kept)) => grants_all_of(kept, role),
        (Detail::Binding(binding), Detail::Binding(kept)) => {
            let subjects = compare::subjects(kept);
            (&binding.role_ref.kind, &binding.role_ref.name)
                == (&kept.role_ref.kind, &kept.role_ref.name)
                && compare::subjects(binding)
                    .iter()
                    .all(|subject| subjects.contains(subject))
        }
        (Detail::Crd(apis), Detail::Crd(kept)) => apis.iter().all(|api| kept.contains(api)),
        _ => has_the_same_body(),
    };
    let labels = lost_keys(&copy.metadata.labels, &kept.metadata.labels);
    let annotations = lost_keys(&copy.metadata.annotations, &kept.metadata.annotations);
    let leaves_an_aggregate =
        copy.kind == "ClusterRole" && labels.iter().any(|label| label.contains("aggregate"));
    let is_another_crd = matches!(copy.detail, Detail::Crd(_)) && !has_the_same_body();
    if !keeps_contents || leaves_an_aggregate {
        Loss::Contents
    } else if is_another_crd || !labels.is_empty() || !annotations.is_empty() {
        Loss::Details
    } else {
        Loss::Nothing
    }
}

fn grants_all_of(kept: &Role, role: &Role) -> bool {
    let same: HashSet<&Rule> = kept.rules.iter().collect();
    let held = RuleSet::from(kept.rules.clone());
    let is_granted = |rule: &Rule| {
        same.contains(rule)
            || rules::size(std::slice::from_ref(rule)) <= limits::PERMISSIONS
                && rules::accesses(rule)
                    .iter()
                    .all(|access| held.covers(access, Test::Escalation))
    };
    kept.aggregates == role.aggregates && role.rules.iter().all(is_granted)
}

fn contents(object: &Object) -> Value {
    let mut body = object.body();
    if let Some(fields) = body.as_object_mut() {
        fields.retain(|key, _| !["apiVersion", "metadata", "status"].contains(&key.as_str()));
    }
    compare::drop_nulls(&mut body);
    body
}

/// Helm's own keys say which chart or hook a copy came from, and do nothing in the cluster.
fn lost_keys<'a>(
    own: &'a BTreeMap<String, String>,
    kept: &BTreeMap<String, String>,
) -> Vec<&'a String> {
    let is_inert = |key: &str| key == "helm.sh/chart" || key.starts_with("helm.sh/hook");
    own.iter()
        .filter(|(key, value)| kept.get(*key) != Some(value) && !is_inert(key))
        .map(|(key, _)| key)
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{Scope, Severity};

    fn role(verbs: &[&str], labels: Value) -> Object {
        Object::new(&json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole",
            "metadata": {"name": "a", "labels": labels},
            "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": verbs}],
        }))
        .unwrap()
    }

    fn settings(data: Value) -> Object {
        Object::new(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": data})).unwrap()
    }

    fn severity(copies: &[Object], survivor: Survivor) -> Option<Severity> {
        let key = copies[0].key(&Scope::Cluster);
        losses(copies.iter().map(|copy| (&key, copy)), survivor)
            .first()
            .map(|finding| finding.severity)
    }

    #[test]
    fn the_same_rules_in_another_order_lose_nothing() {
        let copies = [
            role(&["get", "list"], json!({})),
            role(&["list", "get"], json!({})),
        ];
        assert_eq!(severity(&copies, Survivor::Any), None);
    }

    #[test]
    fn a_wider_role_is_harmless_only_if_it_is_sure_to_survive() {
        let copies = [role(&["get"], json!({})), role(&["get", "list"], json!({}))];
        assert_eq!(severity(&copies, Survivor::Last), None);
        assert_eq!(severity(&copies, Survivor::First), Some(Severity::Error));
        assert_eq!(severity(&copies, Survivor::Any), Some(Severity::Error));
    }

    #[test]
    fn a_lost_label_is_a_warning_unless_it_aggregates() {
        let copies = |label: &str| {
            [
                role(&["get"], json!({label: "true"})),
                role(&["get"], json!({})),
            ]
        };
        assert_eq!(
            severity(&copies("team"), Survivor::Last),
            Some(Severity::Warning)
        );
        assert_eq!(
            severity(&copies("example.com/aggregate-to-a"), Survivor::Last),
            Some(Severity::Error)
        );
    }

    #[test]
    fn lost_data_is_an_error() {
        let copies = [settings(json!({"a": "1"})), settings(json!({"b": "2"}))];
        assert_eq!(severity(&copies, Survivor::Last), Some(Severity::Error));
    }
}
