//! The authorizer learns of a change to RBAC a moment after it is written, so a command that changes its own rights
//! races with it. Such a run says nothing about the check. It is recognised by its evidence, never by its verdict.

use serde_json::json;

use crate::support::objects::RBAC;
use crate::support::{Cluster, Identity, Request};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuthorizerRace {
    /// The command was refused a right that its own role or binding had just given.
    Gained,
    /// The command was still allowed a right whose role or binding it had just deleted.
    Lost,
}

/// The race that `requests`, all that one command sent as `account`, show.
pub fn find(cluster: &Cluster, account: &Identity, requests: &[Request]) -> Option<AuthorizerRace> {
    let changes: Vec<_> = requests.iter().filter(|r| changes_rbac(r)).collect();
    if changes.is_empty() {
        return None;
    }
    cluster.await_authorizer();
    for change in changes {
        for later in requests.iter().filter(|r| r.received > change.received) {
            let allowed_now_by = || reason_now(cluster, account, later);
            if change.verb == "delete" {
                if names(later.allowed_by.as_deref(), change) && allowed_now_by().is_none() {
                    return Some(AuthorizerRace::Lost);
                }
            } else if later.status == 403 && names(allowed_now_by().as_deref(), change) {
                return Some(AuthorizerRace::Gained);
            }
        }
    }
    None
}

fn changes_rbac(request: &Request) -> bool {
    request.group == RBAC
        && ["create", "update", "patch", "delete"].contains(&request.verb.as_str())
        && matches!(request.status, 200 | 201)
}

/// Whether the authorizer's reason names the object that `change` wrote or deleted.
fn names(reason: Option<&str>, change: &Request) -> bool {
    let Request {
        name, namespace, ..
    } = change;
    let object = match change.resource.as_str() {
        "roles" => format!(" Role \"{name}\""),
        "clusterroles" => format!(" ClusterRole \"{name}\""),
        "rolebindings" => format!(" RoleBinding \"{name}/{namespace}\""),
        "clusterrolebindings" => format!(" ClusterRoleBinding \"{name}\""),
        other => panic!("{RBAC} has no resource {other}"),
    };
    reason.is_some_and(|reason| reason.contains(&object))
}

/// Why the authorizer would allow `request` now, if it would.
fn reason_now(cluster: &Cluster, account: &Identity, request: &Request) -> Option<String> {
    // An apply that creates is authorized twice, and the log has only the decision on its patch.
    let was_refused_create =
        request.verb == "patch" && request.status == 403 && request.allowed_by.is_some();
    let verb = if was_refused_create {
        "create"
    } else {
        &request.verb
    };
    // The log names what a POST made, which the authorizer does not know.
    let is_post = request.verb == "create" && request.subresource.is_empty();
    let name = if is_post { "" } else { &request.name };
    let attributes = json!({
        "verb": verb, "group": request.group, "resource": request.resource, "subresource": request.subresource,
        "namespace": request.namespace, "name": name,
    });
    cluster.allowed_by(&account.review("resourceAttributes", &attributes))
}

/// A race cannot be had on demand, so these take real requests and change only their order.
mod tests {
    use super::*;
    use crate::support::objects::{account_subject, role, role_binding, rule};
    use crate::support::yaml_stream;

    /// An account that may bind itself to a role that lists Services.
    fn account_and_binding() -> (Identity, String) {
        let cluster = Cluster::shared();
        let account = cluster.new_account("racer");
        let lister = role("own", &[rule("list", "", "services")]);
        cluster.apply_in(&account.namespace, &yaml_stream([&lister]));
        let rules = json!([rule("create delete bind", RBAC, "roles rolebindings")]);
        cluster.grant(&account, &account.namespace, &rules.to_string());
        let subject = account_subject(&account.namespace, &account.name);
        let binding = yaml_stream([&role_binding("own", &lister, &subject)]);
        (account, binding)
    }

    /// What `find` makes of the account's requests as they were, and with that for `resource` as the last.
    fn in_both_orders(account: &Identity, resource: &str) -> [Option<AuthorizerRace>; 2] {
        let cluster = Cluster::shared();
        let mut requests = cluster.requests_by(&account.username);
        let as_they_were = find(cluster, account, &requests);
        let moved = requests.iter_mut().find(|r| r.resource == resource);
        moved.unwrap().received = "9999".into();
        [as_they_were, find(cluster, account, &requests)]
    }

    #[test]
    fn a_refusal_is_a_race_only_after_the_binding_that_lifts_it() {
        let (account, binding) = account_and_binding();
        account.kubectl("get services").exits(1);
        account.kubectl("get secrets").exits(1);
        let create = account.kubectl("create --validate=false -f -");
        create.stdin(binding).succeeds();

        let gained = Some(AuthorizerRace::Gained);
        assert_eq!(in_both_orders(&account, "services"), [None, gained]);
        assert_eq!(in_both_orders(&account, "secrets"), [None, None]);
    }

    #[test]
    fn a_success_is_a_race_only_after_its_last_binding_is_deleted() {
        let cluster = Cluster::shared();
        let (account, binding) = account_and_binding();
        cluster.apply_in(&account.namespace, &binding);
        account.kubectl("get services").succeeds();
        let delete = account.kubectl("delete --wait=false rolebinding own");
        delete.succeeds();

        let lost = Some(AuthorizerRace::Lost);
        assert_eq!(in_both_orders(&account, "services"), [None, lost]);
        cluster.bind(&account, "view", Some(&account.namespace));
        assert_eq!(in_both_orders(&account, "services"), [None, None]);
    }
}
