//! Whom a binding names.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::{Binding, Identity, Key, Object, RBAC_GROUP, Scope, Subject, pattern};

/// The namespace of a ServiceAccount subject. In a RoleBinding it defaults to the binding's own.
pub fn subject_namespace<'a>(subject: &'a Subject, binding_scope: &'a Scope) -> Option<&'a str> {
    if subject.namespace.is_empty() {
        binding_scope.namespace().map(AsRef::as_ref)
    } else {
        Some(&subject.namespace)
    }
}

/// The ServiceAccounts that a binding in `scope` names.
pub fn service_accounts(binding: &Binding, scope: &Scope) -> BTreeSet<Key> {
    let subjects = binding
        .subjects
        .iter()
        .filter(|subject| subject.kind == "ServiceAccount");
    let key = |subject: &Subject| {
        let namespace = subject_namespace(subject, scope)?;
        Some(Key::service_account(&Scope::of(namespace), &subject.name))
    };
    subjects.filter_map(key).collect()
}

/// Whether a binding in `scope` applies to the identity.
pub fn names(binding: &Binding, scope: &Scope, identity: &Identity) -> bool {
    binding
        .subjects
        .iter()
        .any(|subject| match subject.kind.as_str() {
            "User" => subject.name == identity.username,
            "Group" => identity.groups.contains(&subject.name),
            "ServiceAccount" => identity.account().is_some_and(|(namespace, name)| {
                subject.name == name && subject_namespace(subject, scope) == Some(namespace)
            }),
            _ => false,
        })
}

/// The role that `object` gives to the identity, if it is a binding in `scope` that applies to it.
pub fn role_given(object: &Object, scope: &Scope, identity: &Identity) -> Option<Key> {
    let binding = object.binding()?;
    names(binding, scope, identity).then(|| binding.role(scope))
}

/// The key of a role or binding that is applied in `default_namespace`.
pub fn rbac_key(object: &Object, default_namespace: &str) -> Key {
    if object.kind.starts_with("Cluster") {
        object.key(&Scope::Cluster)
    } else {
        object.key(&Scope::of(object.namespace_or(default_namespace)))
    }
}

pub fn role_kind(scope: &Scope) -> &'static str {
    if scope.is_cluster() {
        "ClusterRole"
    } else {
        "Role"
    }
}

pub fn binding_kind(scope: &Scope) -> &'static str {
    if scope.is_cluster() {
        "ClusterRoleBinding"
    } else {
        "RoleBinding"
    }
}

/// The binding and the role that a review's reason names.
pub fn grantor(reason: &str) -> Option<(Key, Key)> {
    static REASON: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"RBAC: allowed by ([A-Za-z]+) "([^"/]+)/?([^"]*)" of ([A-Za-z]+) "([^"]+)""#)
    });
    let (_, [kind, name, namespace, role_kind, role_name]) = REASON.captures(reason)?.extract();
    let scope = Scope::from_field(namespace);
    let binding = Binding {
        role_ref: Subject {
            kind: role_kind.into(),
            name: role_name.into(),
            ..Subject::default()
        },
        ..Binding::default()
    };
    Some((
        Key::new(RBAC_GROUP, kind, &scope, name),
        binding.role(&scope),
    ))
}

/// The kind and name of each role that a rules review's `evaluationError` reports as missing.
pub fn missing_roles(error: &str) -> impl Iterator<Item = (&'static str, &str)> {
    let mentions = error.match_indices(r#"role.rbac.authorization.k8s.io ""#);
    mentions.filter_map(|(start, mention)| {
        let (name, rest) = error[start + mention.len()..].split_once('"')?;
        let is_cluster_role = error[..start].ends_with("cluster");
        let kind = if is_cluster_role {
            "ClusterRole"
        } else {
            "Role"
        };
        rest.starts_with(" not found").then_some((kind, name))
    })
}

/// Why the server would reject a binding in `scope`.
pub fn invalidity(binding: &Binding, scope: &Scope) -> Option<String> {
    let role = &binding.role_ref;
    if role.name.is_empty() {
        return Some("roleRef has no name".into());
    } else if !["", RBAC_GROUP].contains(&role.api_group.as_str()) {
        return Some(format!("roleRef.apiGroup must be {RBAC_GROUP}"));
    } else if role.kind != "ClusterRole" && (scope.is_cluster() || role.kind != "Role") {
        return Some(format!(
            "roleRef of a {} cannot be of kind \"{}\"",
            binding_kind(scope),
            role.kind
        ));
    }
    binding
        .subjects
        .iter()
        .find_map(|subject| subject_invalidity(subject, scope))
}

fn subject_invalidity(subject: &Subject, scope: &Scope) -> Option<String> {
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
        "ServiceAccount" if subject_namespace(subject, scope).is_none() => "has no namespace",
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
        assert_eq!(
            binding,
            Key::new(RBAC_GROUP, "RoleBinding", &Scope::of("ns"), "b")
        );
        assert_eq!(role, Key::new(RBAC_GROUP, "Role", &Scope::of("ns"), "r"));
        assert_eq!(grantor("allowed by the webhook"), None);
    }

    #[test]
    fn an_evaluation_error_names_each_missing_role() {
        let error = r#"[clusterrole.rbac.authorization.k8s.io "a:b" not found, role.rbac.authorization.k8s.io "c" not found, role.rbac.authorization.k8s.io "d" is forbidden]"#;
        assert_eq!(
            Vec::from_iter(missing_roles(error)),
            [("ClusterRole", "a:b"), ("Role", "c")]
        );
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
        assert!(names(&binding, &Scope::of("x"), &identity));
        assert!(!names(&binding, &Scope::of("y"), &identity));
    }
}
