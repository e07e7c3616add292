//! The `josdk` template, against RBAC shaped as the Quarkus extension generates it.

use serde_json::json;

use super::{check, definition, fix_until_it_passes, missing_with};
use crate::support::{Cluster, Cmd, Identity, file, unique};

struct Operator {
    account: Identity,
    group: String,
    role: String,
}

impl Operator {
    /// Its CRD and ClusterRoles are installed, and it may validate CRDs. Its own role is not bound yet.
    fn new() -> Self {
        let cluster = Cluster::shared();
        let account = cluster.new_account("josdk");
        let (group, role) = (
            format!("{}.example.com", unique("josdk")),
            unique("widget-cluster-role"),
        );
        cluster.apply(&definition(&group, "Widget", "widgets", "Namespaced"));
        cluster.apply(&format!(
            "apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{name: {role}}}
rules:
  - apiGroups: [{group}]
    resources: [widgets, widgets/status, widgets/finalizers]
    verbs: [get, list, watch, patch, update, create, delete]
  - {{apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, patch, update, create, delete]}}"
        ));
        let validation = "[{apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list]}]";
        cluster.grant_cluster_wide(&account, validation);
        Self {
            account,
            group,
            role,
        }
    }

    fn values(&self) -> String {
        format!(
            "primary: {{group: {}, resource: widgets}}\ndependents: [{{group: apps, resource: deployments}}]\n",
            self.group
        )
    }

    fn check(&self) -> Cmd {
        check(&self.account, "josdk", &self.values())
    }

    fn binding(&self, kind: &str, role: &str) -> String {
        let Identity {
            name, namespace, ..
        } = &self.account;
        let binding = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": kind,
            "metadata": {"name": self.role, "namespace": (kind == "RoleBinding").then_some(namespace)},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
        });
        binding.to_string()
    }

    /// The admin asks about the role and a binding, as if neither were installed yet.
    fn check_pending(&self, binding: &str) -> crate::support::Report {
        let role = Cluster::shared().get(&format!(
            "/apis/rbac.authorization.k8s.io/v1/clusterroles/{}",
            self.role
        ));
        let pending = file(format!("{}\n---\n{binding}", role.unwrap()));
        let run = check(&Cluster::shared().admin, "josdk", &self.values());
        run.args(["--as", &self.account.username, "--pending"])
            .arg(pending.path())
            .report(1)
    }
}

#[test]
fn the_generated_rbac_passes_with_a_cluster_role_binding() {
    let operator = Operator::new();
    Cluster::shared().apply(&operator.binding("ClusterRoleBinding", &operator.role));
    operator.check().succeeds();
}

#[test]
fn a_role_binding_fails_a_cluster_wide_watch_and_passes_a_watch_of_its_namespace() {
    let operator = Operator::new();
    let (cluster, home) = (Cluster::shared(), &operator.account.namespace);
    let binding = operator.binding("RoleBinding", &operator.role);
    operator
        .check_pending(&binding)
        .mentions("ClusterRoleBinding");

    cluster.apply(&binding);
    operator
        .account
        .kubectl(&format!("get widgets.{} -A", operator.group))
        .exits(1)
        .says("forbidden");
    assert_eq!(
        missing_with(&operator.check().report(1), "watch widgets"),
        [format!("watch widgets.{}", operator.group)]
    );
    operator.check().exits(1).says("needs a ClusterRoleBinding");
    operator
        .check()
        .args(["--target-namespaces", home])
        .succeeds();
    operator
        .check()
        .words("--set namespaces={JOSDK_WATCH_CURRENT}")
        .succeeds();

    let other = cluster.namespace("watched");
    let missing = operator
        .check()
        .args(["--target-namespaces", &format!("{home},{other}")])
        .report(1)
        .missing();
    assert!(
        !missing.is_empty()
            && missing
                .iter()
                .all(|permission| permission.ends_with(&format!(" in {other}"))),
        "{missing:?}"
    );
}

#[test]
fn a_role_ref_with_the_wrong_name_is_named() {
    let operator = Operator::new();
    let wrong = format!("{}-typo", operator.role);
    let binding = operator.binding("ClusterRoleBinding", &wrong);
    assert!(
        operator
            .check_pending(&binding)
            .finding("role-missing")
            .to_string()
            .contains(&wrong)
    );

    Cluster::shared().apply(&binding);
    operator.check().exits(1).says(&wrong);
}

#[test]
fn the_primary_its_subresources_the_dependents_and_the_crd_are_all_asked() {
    let cluster = Cluster::shared();
    let (operator, account) = (Operator::new(), cluster.new_account("bare"));
    let run = || check(&account, "josdk", &operator.values());
    let missing = run()
        .report(1)
        .missing()
        .join(", ")
        .replace(&operator.group, "g");
    assert_eq!(
        missing,
        "create deployments.apps, delete deployments.apps, get customresourcedefinitions.apiextensions.k8s.io widgets.g, \
         get deployments.apps, get widgets.g, list deployments.apps, list widgets.g, patch deployments.apps, \
         patch widgets.g, patch widgets.g/status, update widgets.g/finalizers, watch deployments.apps, watch widgets.g"
    );
    fix_until_it_passes(cluster, run);
    assert_eq!(
        missing_with(
            &run().words("--set leaderElection=true").report(1),
            "leases"
        )
        .len(),
        4
    );
}

#[test]
fn an_optional_dependent_is_a_feature() {
    let operator = Operator::new();
    Cluster::shared().apply(&operator.binding("ClusterRoleBinding", &operator.role));
    let values = operator.values().replace(
        "[{",
        "[{group: route.example.com, resource: routes, feature: routes}, {",
    );
    assert_eq!(
        check(&operator.account, "josdk", &values).report(0)["features"],
        json!({"routes": false})
    );
}
