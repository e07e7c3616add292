//! Whom a binding names, and what an aggregated role gathers.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use regex::Regex;

use crate::model::{Binding, Identity, Key, Object, RBAC_GROUP, Rule, Subject};

/// The namespace of a ServiceAccount subject. In a RoleBinding it defaults to the binding's own.
pub fn subject_namespace<'a>(subject: &'a Subject, binding_namespace: &'a str) -> &'a str {
    if subject.namespace.is_empty() {
        binding_namespace
    } else {
        &subject.namespace
    }
}

pub fn names(binding: &Binding, namespace: &str, identity: &Identity) -> bool {
    binding
        .subjects
        .iter()
        .any(|subject| match subject.kind.as_str() {
            "User" => subject.name == identity.username,
            "Group" => identity.groups.contains(&subject.name),
            "ServiceAccount" => {
                identity.account() == Some((subject_namespace(subject, namespace), &subject.name))
            }
            _ => false,
        })
}

/// The key of a role or binding that is applied in `default_namespace`.
pub fn rbac_key(object: &Object, default_namespace: &str) -> Key {
    object.key(if object.kind.starts_with("Cluster") {
        ""
    } else {
        object.namespace_or(default_namespace)
    })
}

pub fn binding_kind(namespace: &str) -> &'static str {
    if namespace.is_empty() {
        "ClusterRoleBinding"
    } else {
        "RoleBinding"
    }
}

pub fn selects(selectors: &[LabelSelector], role: &Object) -> bool {
    let matches = |selector: &LabelSelector| {
        Selector::try_from(selector.clone())
            .is_ok_and(|selector| selector.matches(&role.metadata.labels))
    };
    selectors.iter().any(matches)
}

/// The rules that the aggregation controller gathers for `role` from `cluster_roles`, through any depth.
pub fn aggregated_rules(role: &Object, cluster_roles: &[Arc<Object>]) -> Vec<Rule> {
    let mut seen: BTreeSet<&str> = BTreeSet::from([role.metadata.name.as_str()]);
    let (mut open, mut rules) = (vec![role], BTreeSet::new());
    while let Some(gatherer) = open.pop() {
        let selectors = gatherer
            .role()
            .and_then(|role| role.aggregates.as_deref())
            .unwrap_or_default();
        for member in cluster_roles {
            let Some(member_role) = member.role() else {
                continue;
            };
            if selects(selectors, member) && seen.insert(&member.metadata.name) {
                match member_role.aggregates {
                    Some(_) => open.push(member),
                    None => rules.extend(member_role.rules.iter().cloned()),
                }
            }
        }
    }
    rules.into_iter().collect()
}

/// The binding and the role that a review's reason names.
pub fn grantor(reason: &str) -> Option<(Key, Key)> {
    static REASON: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"RBAC: allowed by ([A-Za-z]+) "([^"/]+)/?([^"]*)" of ([A-Za-z]+) "([^"]+)""#)
            .expect("a valid regex")
    });
    let (_, [kind, name, namespace, role_kind, role_name]) = REASON.captures(reason)?.extract();
    let role_namespace = if role_kind == "Role" { namespace } else { "" };
    Some((
        Key::new(RBAC_GROUP, kind, namespace, name),
        Key::new(RBAC_GROUP, role_kind, role_namespace, role_name),
    ))
}

/// Why the server would reject a binding in `namespace`.
pub fn invalidity(binding: &Binding, namespace: &str) -> Option<String> {
    let role = &binding.role_ref;
    if role.name.is_empty() {
        return Some("roleRef has no name".into());
    } else if !["", RBAC_GROUP].contains(&role.api_group.as_str()) {
        return Some(format!("roleRef.apiGroup must be {RBAC_GROUP}"));
    } else if role.kind != "ClusterRole" && (namespace.is_empty() || role.kind != "Role") {
        return Some(format!(
            "roleRef of a {} cannot be of kind \"{}\"",
            binding_kind(namespace),
            role.kind
        ));
    }
    binding
        .subjects
        .iter()
        .find_map(|subject| subject_invalidity(subject, namespace))
}

fn subject_invalidity(subject: &Subject, namespace: &str) -> Option<String> {
    let Subject {
        kind,
        name,
        api_group,
        ..
    } = subject;
    let is_label = |label: &str| {
        !(label.is_empty() || label.starts_with('-') || label.ends_with('-'))
            && label
                .chars()
                .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
    };
    let fault = match kind.as_str() {
        _ if name.is_empty() => "has no name",
        "ServiceAccount" if !api_group.is_empty() => "must have no apiGroup",
        "ServiceAccount" if !name.split('.').all(is_label) => {
            "has a name that no ServiceAccount can have"
        }
        "ServiceAccount" if subject_namespace(subject, namespace).is_empty() => "has no namespace",
        "ServiceAccount" => return None,
        "User" | "Group" if ["", RBAC_GROUP].contains(&api_group.as_str()) => return None,
        "User" | "Group" => "must have the apiGroup rbac.authorization.k8s.io",
        _ => "must be of kind ServiceAccount, User or Group",
    };
    Some(format!("the subject {kind} {name} {fault}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_names_its_binding_and_role() {
        let (binding, role) =
            grantor(r#"RBAC: allowed by RoleBinding "b/ns" of Role "r" to User "u""#).unwrap();
        assert_eq!(binding, Key::new(RBAC_GROUP, "RoleBinding", "ns", "b"));
        assert_eq!(role, Key::new(RBAC_GROUP, "Role", "ns", "r"));
        assert_eq!(grantor("allowed by the webhook"), None);
    }

    #[test]
    fn a_subject_without_a_namespace_is_in_the_bindings() {
        let subject = Subject {
            kind: "ServiceAccount".into(),
            name: "a".into(),
            ..Subject::default()
        };
        let binding = Binding {
            subjects: vec![subject],
            ..Binding::default()
        };
        let identity = Identity::impersonated("system:serviceaccount:x:a", &[]);
        assert!(names(&binding, "x", &identity));
        assert!(!names(&binding, "y", &identity));
    }
}
