//! Never pass on the strength of a grant that the upgrade takes away.

use serde_json::{Value, json};

use super::{need, with_inputs};
use crate::support::objects::*;
use crate::support::{Cluster, Cmd, Folder, Identity, Report, yaml_stream};

/// An operator that may list and watch Pods, by the RBAC of the release `demo`.
struct Installed {
    operator: Identity,
    role: Value,
    binding: Value,
}

impl Installed {
    fn new() -> Self {
        let operator = Cluster::shared().new_account("operator");
        let namespace = &operator.namespace;
        let role = role("operator", &[rule("list watch", "", "pods")]);
        let binding = role_binding("operator", &role, &account_subject(namespace, "operator"));
        let of_release = |object: &Value| {
            let object = object
                .clone()
                .labelled("app.kubernetes.io/managed-by", "Helm");
            object
                .annotated("meta.helm.sh/release-name", "demo")
                .annotated("meta.helm.sh/release-namespace", namespace)
        };
        Cluster::shared().apply_in(
            namespace,
            &yaml_stream(&[of_release(&role), of_release(&binding)]),
        );
        Self {
            operator,
            role,
            binding,
        }
    }

    fn asked_by(&self, caller: &Identity) -> Cmd {
        caller.preflight(&format!(
            "check --as {} -n {}",
            self.operator.username, self.operator.namespace
        ))
    }

    fn by_admin(&self) -> Cmd {
        self.asked_by(&Cluster::shared().admin)
    }

    #[track_caller]
    fn judge(&self, command: Cmd, pending: &[Value], code: i32) -> Report {
        let needs = [need(
            &self.operator.namespace,
            rule("list watch", "", "pods"),
        )];
        with_inputs(command, &Folder::new(), &needs, pending).report(code)
    }
}

fn narrowed() -> Value {
    role("operator", &[rule("list", "", "pods")])
}

#[test]
fn a_narrowed_role_fails_though_the_live_one_allows() {
    let it = Installed::new();
    it.judge(it.by_admin(), &[it.role.clone(), it.binding.clone()], 0);
    for pending in [&[narrowed(), it.binding.clone()][..], &[narrowed()]] {
        let report = it.judge(it.by_admin(), pending, 1);
        assert_eq!(
            report.missing(),
            [format!("watch pods in {}", it.operator.namespace)]
        );
    }
}

#[test]
fn a_binding_that_drops_the_account_fails() {
    let it = Installed::new();
    let report = it.judge(
        it.by_admin(),
        &[role_binding(
            "operator",
            &it.role,
            &subject("User", "other"),
        )],
        1,
    );
    assert_eq!(report.missing().len(), 2);
}

#[test]
fn a_grant_from_elsewhere_survives_the_narrowing() {
    let it = Installed::new();
    Cluster::shared().bind(&it.operator, "view", Some(&it.operator.namespace));
    it.judge(
        it.by_admin().words("--release demo"),
        &[narrowed(), it.binding.clone()],
        0,
    );
}

#[test]
fn a_binding_that_the_release_drops_counts_as_removed() {
    let it = Installed::new();
    let pending = std::slice::from_ref(&it.role);
    it.judge(it.by_admin(), pending, 0);
    it.judge(it.by_admin().words("--release other"), pending, 0);
    assert_eq!(
        it.judge(it.by_admin().words("--release demo"), pending, 1)
            .missing()
            .len(),
        2
    );
}

#[test]
fn a_caller_that_cannot_read_rbac_never_passes_a_narrowing() {
    let it = Installed::new();
    let hook = Cluster::shared().account(&it.operator.namespace, "hook");
    Cluster::shared().grant(
        &hook,
        &hook.namespace,
        &Value::from([rule("impersonate", "", "serviceaccounts")]).to_string(),
    );
    for (caller, code) in [(it.asked_by(&hook), 1), (it.operator.preflight("check"), 1)] {
        let needs = [need(&it.operator.namespace, rule("watch", "", "pods"))];
        let run = with_inputs(
            caller,
            &Folder::new(),
            &needs,
            &[narrowed(), it.binding.clone()],
        )
        .run();
        run.exits(code);
    }
    // What the pending objects grant by themselves needs no read.
    it.judge(
        it.asked_by(&hook).words("--release demo"),
        &[it.role.clone(), it.binding.clone()],
        0,
    );
}

#[test]
fn a_pending_definition_counts_as_served() {
    let it = Installed::new();
    let group = format!("{}.example.com", it.operator.namespace);
    let needs = [need(
        &it.operator.namespace,
        rule("list", &group, "kettles"),
    )];
    let mut pending = vec![role("operator", &[rule("list", &group, "kettles")])];
    with_inputs(it.by_admin(), &Folder::new(), &needs, &pending)
        .report(1)
        .finding("api-not-served");
    pending.push(kettle_definition(&group));
    with_inputs(it.by_admin(), &Folder::new(), &needs, &pending).succeeds();
}

#[test]
fn a_csv_does_not_change_the_scope_of_a_live_crd() {
    let cluster = Cluster::shared();
    let operator = cluster.new_account("operator");
    let group = format!("{}.example.com", operator.namespace);
    let mut crd = kettle_definition(&group);
    crd["spec"]["scope"] = "Cluster".into();
    let kettles = rule("list", &group, "kettles");
    let spec = json!({
        "installModes": [{"type": "OwnNamespace", "supported": true}],
        "customresourcedefinitions": {"owned": [{"name": crd["metadata"]["name"], "kind": "Kettle", "version": "v1"}]},
        "install": {"spec": {"permissions": [{"serviceAccountName": operator.name, "rules": [kettles]}]}},
    });
    let csv = [object(
        "operators.coreos.com/v1alpha1",
        "ClusterServiceVersion",
        "kettle.v1",
        json!({"spec": spec}),
    )];
    let needs = [need(&operator.namespace, kettles)];
    let flags = format!(
        "check --as {} -n {1} --target-namespaces {1}",
        operator.username, operator.namespace
    );
    let folder = Folder::new();
    let check = || with_inputs(cluster.admin.preflight(&flags), &folder, &needs, &csv);
    check().succeeds().says("taken as namespaced");
    cluster.apply(&yaml_stream([&crd]));
    assert_eq!(
        check().report(1).missing(),
        [format!("list kettles.{group}")]
    );
    cluster.delete(&yaml_stream([&crd]));
}
