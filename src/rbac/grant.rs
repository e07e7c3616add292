//! Makes the objects that grant rules, and says whom they bind.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::binding::{binding_kind, role_kind};
use crate::model::{Identity, RBAC_GROUP, Scope, Text};

/// Starts the name of every role and binding that this program names.
pub const ROLE_PREFIX: &str = "rbac-preflight-";

/// Whom a binding names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    User(Text),
    Group(Text),
    ServiceAccount { namespace: Text, name: Text },
}

impl From<&Identity> for Subject {
    fn from(identity: &Identity) -> Self {
        match identity.account() {
            Some((namespace, name)) => Self::ServiceAccount {
                namespace: namespace.into(),
                name: name.into(),
            },
            None => Self::User(identity.username.clone()),
        }
    }
}

/// Reads a value of `--grant-to`.
impl FromStr for Subject {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORMS: &str = "write user:NAME, group:NAME or serviceaccount:NAMESPACE:NAME";
        let (kind, name) = text
            .split_once(':')
            .filter(|(_, name)| !name.trim().is_empty())
            .ok_or(FORMS)?;
        match (kind.to_ascii_lowercase().as_str(), name.split_once(':')) {
            ("user", _) => Ok(Self::User(name.into())),
            ("group", _) => Ok(Self::Group(name.into())),
            ("serviceaccount", Some((namespace, name)))
                if is_label_value(namespace) && is_dns_name(namespace) && is_dns_name(name) =>
            {
                Ok(Self::ServiceAccount {
                    namespace: namespace.into(),
                    name: name.into(),
                })
            }
            _ => Err(FORMS),
        }
    }
}

/// A user or a ServiceAccount as the server names it.
impl fmt::Display for Subject {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User(name) => write!(out, "{name}"),
            Self::Group(name) => write!(out, "group {name}"),
            Self::ServiceAccount { namespace, name } => {
                write!(out, "system:serviceaccount:{namespace}:{name}")
            }
        }
    }
}

impl Subject {
    /// Without its kind or namespace.
    pub fn name(&self) -> &str {
        let (Self::User(name) | Self::Group(name) | Self::ServiceAccount { name, .. }) = self;
        name
    }

    /// Why a binding to it will not serve whom its author has in mind.
    pub fn warning(&self) -> Option<String> {
        const EVERYONE: [&str; 3] = [
            "system:authenticated",
            "system:unauthenticated",
            "system:serviceaccounts",
        ];
        match self {
            Self::User(name) if has_eks_session_name(name) => Some(format!(
                "{name} ends in an AWS session name, which may differ at the next login; bind a group of the IAM \
                 role with --grant-to group:NAME"
            )),
            Self::Group(name) if EVERYONE.contains(&name.as_str()) => Some(format!(
                "the group {name} spans the whole cluster, and all of its members get these rights"
            )),
            Self::User(_) | Self::Group(_) | Self::ServiceAccount { .. } => None,
        }
    }
}

/// An access entry names a role's user by the session's ARN. `aws-auth` puts `{{SessionName}}` in a name of its own,
/// which shows only if an SDK or the CLI has chosen it.
fn has_eks_session_name(username: &str) -> bool {
    const OF_TOOLS: [&str; 4] = [
        "EKSGetTokenAuth",
        "botocore-session-",
        "aws-go-sdk-",
        "aws-sdk-",
    ];
    let is_session_arn = username.starts_with("arn:aws") && username.contains(":assumed-role/");
    is_session_arn || OF_TOOLS.iter().any(|session| username.contains(session))
}

pub fn is_dns_name(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c);
    has_alphanumeric_ends(text) && text.chars().all(is_allowed)
}

pub fn is_label_value(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    text.len() <= 63 && has_alphanumeric_ends(text) && text.chars().all(is_allowed)
}

fn has_alphanumeric_ends(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.ends_with(|c: char| c.is_ascii_alphanumeric())
}

/// A part of a role's name: the first words of `label` for a reader, and a hash of `identity` to keep it apart.
pub fn hashed_name(label: &str, identity: &impl Serialize) -> String {
    let digest =
        Sha256::digest(serde_json::to_vec(identity).expect("names and rules are plain data"));
    let hash: String = digest
        .iter()
        .take(5)
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let label = label.to_ascii_lowercase();
    let words = label.split(|c: char| !c.is_ascii_alphanumeric());
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).take(4).collect();
    format!("{:.36}-{hash}", words.join("-"))
}

/// A Role or ClusterRole, and the binding of the same name that gives it to `subject`.
pub fn role_with_binding(
    name: &str,
    scope: &Scope,
    rules: &[impl Serialize],
    subject: impl Into<Subject>,
) -> [Value; 2] {
    let api_version = format!("{RBAC_GROUP}/v1");
    let mut metadata = json!({"name": name});
    if let Some(namespace) = scope.namespace() {
        metadata["namespace"] = namespace.as_str().into();
    }
    let subject = match subject.into() {
        Subject::User(name) => json!({"apiGroup": RBAC_GROUP, "kind": "User", "name": name}),
        Subject::Group(name) => json!({"apiGroup": RBAC_GROUP, "kind": "Group", "name": name}),
        Subject::ServiceAccount { namespace, name } => {
            json!({"kind": "ServiceAccount", "namespace": namespace, "name": name})
        }
    };
    let role = json!({"apiVersion": api_version, "kind": role_kind(scope), "metadata": metadata, "rules": rules});
    let binding = json!({
        "apiVersion": api_version,
        "kind": binding_kind(scope),
        "metadata": metadata,
        "roleRef": {"apiGroup": RBAC_GROUP, "kind": role_kind(scope), "name": name},
        "subjects": [subject],
    });
    [role, binding]
}
