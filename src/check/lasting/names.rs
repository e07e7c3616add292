//! What the roles of a lasting grant are called. No name depends on a rule, and no two releases share one.

use std::collections::BTreeMap;

use crate::model::{Identity, Key, Object, RBAC_GROUP, Scope, Text, Who};
use crate::rbac::binding::role_kind;
use crate::rbac::grant::{ROLE_PREFIX, Subject, hashed_name, is_dns_name, is_label_value};

/// Whose grant it is.
#[derive(Clone)]
pub struct Owner {
    /// That of the installer's roles. The others begin with it.
    pub name: Text,
    pub is_name_given: bool,
    pub namespace: Text,
    pub installed: Installed,
}

/// What the grant is for.
#[derive(Clone)]
pub enum Installed {
    Release(Text),
    /// An Application or a Kustomization. It may well install a release of its own name, which has another grant.
    Declared(Key),
    /// Plain manifests or a template. Only this little tells them from others.
    Unnamed {
        subject: Subject,
        template: Text,
    },
}

impl Installed {
    /// What follows the namespace in a default name. A namespace has no dot and no colon, so the first of those ends
    /// it.
    fn in_a_name(&self) -> String {
        match self {
            Self::Release(name) if is_dns_name(name) => format!(".{name}"),
            Self::Release(name) => format!(":{}", hashed_name(name, name)),
            Self::Declared(key) => {
                let kind = key.kind.to_ascii_lowercase();
                let whole = format!("{kind}.{}.{}", key.scope.as_field(), key.name);
                if is_dns_name(&whole) {
                    format!(":{whole}")
                } else {
                    format!(":{}", hashed_name(&whole, &whole))
                }
            }
            Self::Unnamed { subject, template } => {
                let label = format!("{template} {}", subject.name());
                format!(":{}", hashed_name(&label, &(template, subject.to_string())))
            }
        }
    }
}

/// One role of a grant, and its binding.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// What follows the grant's name: nothing for the installer, and else a colon and whose role it is.
    pub suffix: Text,
    pub scope: Scope,
}

impl Owner {
    pub fn new(given: Option<&Text>, namespace: &Text, installed: Installed) -> Self {
        let default = || format!("{ROLE_PREFIX}{namespace}{}", installed.in_a_name()).into();
        Self {
            name: given.cloned().unwrap_or_else(default),
            is_name_given: given.is_some(),
            namespace: namespace.clone(),
            installed,
        }
    }

    /// Not `app.kubernetes.io/instance`, by which Argo CD would take the roles for the release's own.
    pub fn labels(&self) -> BTreeMap<String, String> {
        let release = match &self.installed {
            Installed::Release(name) | Installed::Declared(Key { name, .. }) => name.as_str(),
            Installed::Unnamed { .. } => "",
        };
        [("namespace", self.namespace.as_str()), ("release", release)]
            .into_iter()
            .filter(|(_, value)| is_label_value(value))
            .map(|(key, value)| (format!("rbac-preflight/{key}"), value.to_string()))
            .collect()
    }

    /// Whether a live role is of an earlier version of this grant. A name that the user gave may be anybody's.
    pub fn owns(&self, role: &Object) -> bool {
        let own = self.labels();
        let mut labels = own.iter();
        !own.is_empty() && labels.all(|(key, value)| role.metadata.labels.get(key) == Some(value))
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
