//! Which grants are dangerous.

use super::rules::{self, Test};
use crate::model::{Access, Permission, RBAC_GROUP, Rule, Text};

/// Why a rule gives more than it seems to, if it does.
pub fn of_rule(rule: &Rule) -> Option<&'static str> {
    let has =
        |list: &[Text], wanted: &[&str]| list.iter().any(|item| wanted.contains(&item.as_str()));
    let mut words = [&rule.api_groups, &rule.resources, &rule.verbs, &rule.urls]
        .into_iter()
        .flatten();
    let writes = has(
        &rule.verbs,
        &["create", "update", "patch", "delete", "deletecollection"],
    );
    if words.any(|word| word.contains('*')) {
        Some("a wildcard covers whatever is added later too")
    } else if has(&rule.verbs, &["escalate"]) {
        Some("escalate lets it write roles with rules that it does not hold")
    } else if has(&rule.verbs, &["bind"]) {
        Some("bind lets it give the role to anyone, itself included")
    } else if has(&rule.verbs, &["impersonate"]) {
        Some("impersonate lets it act as others")
    } else if has(&rule.api_groups, &[""]) && has(&rule.resources, &["secrets"]) {
        Some("Secrets hold credentials, and one can be made to hold an account's token")
    } else if has(&rule.api_groups, &[RBAC_GROUP]) && writes {
        Some("it can change who has which rights")
    } else if has(
        &rule.resources,
        &["serviceaccounts/token", "pods/exec", "nodes/proxy"],
    ) {
        Some("it can take over other accounts")
    } else {
        None
    }
}

/// Whether it is one of the well-known ways from one permission to all of them.
pub fn leads_to_cluster_admin(permission: &Permission) -> bool {
    let is_cluster_wide = permission.scope.is_cluster();
    if !is_cluster_wide && permission.scope.as_field() != "kube-system" {
        return false;
    }
    // Named or not, escalate on a ClusterRole lets its holder write any rule into one.
    if permission.verb == "escalate" && permission.resource == "clusterroles" {
        return true;
    }
    let mut ways = vec![
        Access::new("escalate", RBAC_GROUP, "clusterroles"),
        Access::new("impersonate", "", "groups").named("system:masters"),
        Access::new("impersonate", "", "users"),
        Access::new("impersonate", "", "serviceaccounts"),
        Access::new("create", "", "serviceaccounts/token"),
        Access::new("create", "", "pods"),
        Access::new("create", "apps", "deployments"),
        Access::new("create", "apps", "daemonsets"),
        Access::new("create", "apps", "statefulsets"),
        Access::new("create", "batch", "jobs"),
        Access::new("list", "", "secrets"),
        Access::new("get", "", "secrets"),
    ];
    if is_cluster_wide {
        ways.push(Access::new("bind", RBAC_GROUP, "clusterroles").named("cluster-admin"));
    }
    let rule = rules::fold([&*permission.access]).remove(0);
    ways.iter()
        .any(|way| rules::covers(&rule, way, Test::Authorizer))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn danger(verb: &str, group: &str, resource: &str) -> Option<&'static str> {
        of_rule(&rules::fold([&Access::new(verb, group, resource)])[0])
    }

    #[test]
    fn writing_roles_is_dangerous_and_reading_them_is_not() {
        assert!(danger("patch", RBAC_GROUP, "roles").is_some());
        assert_eq!(danger("get", RBAC_GROUP, "roles"), None);
    }

    #[test]
    fn only_the_core_groups_secrets_hold_credentials() {
        assert!(danger("get", "", "secrets").is_some());
        assert_eq!(danger("get", "example.com", "secrets"), None);
    }
}
