//! Who is being checked.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Key, Text};

/// Whose rights a need or a question is about.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Who {
    /// The identity that the run checks.
    #[default]
    Own,
    /// Another user, who is impersonated.
    User(Text),
}

impl Who {
    pub fn username(&self) -> Option<&Text> {
        match self {
            Self::Own => None,
            Self::User(name) => Some(name),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    /// Empty if the server could not say.
    pub username: Text,
    #[serde(default)]
    pub groups: Vec<Text>,
}

impl Identity {
    /// The identity that the server makes of an impersonation.
    pub fn impersonated(username: &str, groups: &[Text]) -> Self {
        let mut identity = Self {
            username: username.into(),
            groups: groups.to_vec(),
        };
        if let Some((namespace, _)) = identity.account().filter(|_| groups.is_empty()) {
            identity.groups = vec![
                "system:serviceaccounts".into(),
                format!("system:serviceaccounts:{namespace}").into(),
            ];
        }
        let implied = if username == "system:anonymous" {
            "system:unauthenticated"
        } else {
            "system:authenticated"
        };
        if !identity
            .groups
            .iter()
            .any(|group| group == implied || group == "system:unauthenticated")
        {
            identity.groups.push(implied.into());
        }
        identity
    }

    pub fn of_service_account(account: &Key) -> Self {
        let username = format!(
            "system:serviceaccount:{}:{}",
            account.scope.as_field(),
            account.name
        );
        Self::impersonated(&username, &[])
    }

    /// The namespace and name, if this is a ServiceAccount.
    pub fn account(&self) -> Option<(&str, &str)> {
        self.username
            .strip_prefix("system:serviceaccount:")?
            .split_once(':')
    }

    /// The server lets this group do anything, whatever RBAC says.
    pub fn is_superuser(&self) -> bool {
        self.groups.iter().any(|group| group == "system:masters")
    }

    pub fn label(&self) -> &str {
        if self.username.is_empty() {
            "this identity"
        } else {
            &self.username
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_account_gets_its_groups() {
        let groups = Identity::impersonated("system:serviceaccount:a:b", &[]).groups;
        assert_eq!(
            groups,
            [
                "system:serviceaccounts",
                "system:serviceaccounts:a",
                "system:authenticated"
            ]
        );
    }

    #[test]
    fn any_given_group_drops_an_accounts_own() {
        let groups = Identity::impersonated("system:serviceaccount:a:b", &["dev".into()]).groups;
        assert_eq!(groups, ["dev", "system:authenticated"]);
    }
}
