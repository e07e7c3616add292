//! What the roles of a lasting grant are called. No name depends on a rule, and no two releases share one.

use std::collections::BTreeMap;

use crate::model::{Identity, Key, RBAC_GROUP, Scope, Text, Who};
use crate::rbac::binding::role_kind;
use crate::rbac::grant::{ROLE_PREFIX, Subject, hashed_name, is_dns_name, is_label_value};

/// Whose grant it is.
#[derive(Clone)]
pub struct Owner {
    /// That of the installer's roles. The others begin with it.
    pub name: Text,
    pub namespace: Text,
    pub release: Option<Text>,
    /// Neither a release nor the user has given the name, so other inputs may get the same.
    pub is_unnamed: bool,
}

/// One role of a grant, and its binding.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// What follows the grant's name: nothing for the installer, and else a colon and whose role it is.
    pub suffix: Text,
    pub scope: Scope,
}

impl Owner {
    /// A namespace has no dot and no colon, so the first of those ends it.
    pub fn new(
        given: Option<&Text>,
        namespace: &Text,
        release: Option<&Text>,
        subject: &Subject,
        template: &str,
    ) -> Self {
        let name = match (given, release) {
            (Some(given), _) => given.to_string(),
            (None, Some(release)) if is_dns_name(release) => {
                format!("{ROLE_PREFIX}{namespace}.{release}")
            }
            (None, Some(release)) => {
                format!("{ROLE_PREFIX}{namespace}:{}", hashed_name(release, release))
            }
            (None, None) => {
                let whose = hashed_name(
                    &format!("{template} {}", subject.name()),
                    &(template, subject.to_string()),
                );
                format!("{ROLE_PREFIX}{namespace}:{whose}")
            }
        };
        Self {
            name: name.into(),
            namespace: namespace.clone(),
            release: release.cloned(),
            is_unnamed: given.is_none() && release.is_none(),
        }
    }

    /// Not `app.kubernetes.io/instance`, by which Argo CD would take the roles for the release's own.
    pub fn labels(&self) -> BTreeMap<String, String> {
        let labels = [
            ("namespace", Some(&self.namespace)),
            ("release", self.release.as_ref()),
        ];
        let valid = labels
            .into_iter()
            .filter_map(|(key, value)| Some((key, value.filter(|value| is_label_value(value))?)));
        valid
            .map(|(key, value)| (format!("rbac-preflight/{key}"), value.to_string()))
            .collect()
    }

    pub fn role(&self, place: &Place) -> Key {
        Key::new(
            RBAC_GROUP,
            role_kind(&place.scope),
            &place.scope,
            &format!("{}{}", self.name, place.suffix),
        )
    }
}

impl Place {
    pub fn new(who: &Who, scope: &Scope) -> Self {
        let suffix = match who
            .username()
            .map(|name| Subject::from(&Identity::impersonated(name, &[])))
        {
            None => String::new(),
            Some(Subject::ServiceAccount { namespace, name })
                if is_dns_name(&namespace) && is_dns_name(&name) =>
            {
                format!(":{namespace}:{name}")
            }
            Some(other) => format!(":{}", hashed_name(other.name(), &other.to_string())),
        };
        Self {
            suffix: suffix.into(),
            scope: scope.clone(),
        }
    }
}
