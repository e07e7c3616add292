//! Where Argo CD differs from `kubectl apply`: five installs that only kubectl gets through, and three that only it does.

use serde_json::Value;

use super::replay::{Case, HOME, apply, apply_on_the_server, complete, delete, dry_run};
use crate::support::argocd::ForArgoCd;
use crate::support::objects::*;

pub fn reader(verbs: &str) -> Value {
    role("reader", &[rule(verbs, "", "pods")])
}

pub fn binding_to(role: &Value) -> Value {
    role_binding("reader", role, &account_subject(HOME, "default"))
}

pub fn a_new_role() -> Case {
    Case::first(&[reader("get")]).needing(&[
        "create roles.rbac.authorization.k8s.io",
        "get namespaces HOME",
        "get pods",
        "get roles.rbac.authorization.k8s.io reader",
        "patch roles.rbac.authorization.k8s.io reader",
    ])
}

pub fn a_role_gains_a_verb() -> Case {
    Case::after(&[reader("get")], &[reader("get list")]).needing(&[
        "get namespaces HOME",
        "get pods",
        "get roles.rbac.authorization.k8s.io reader",
        "list pods",
        "patch roles.rbac.authorization.k8s.io reader",
        "update roles.rbac.authorization.k8s.io reader",
    ])
}

pub fn a_hook() -> Case {
    let hook = job("migrate").hook("pre-install");
    let case = Case::first(std::slice::from_ref(&hook)).then(complete(&hook));
    case.needing(&[
        "create jobs.batch",
        "get jobs.batch migrate",
        "update jobs.batch migrate",
    ])
}

pub fn server_side_apply() -> Case {
    let settings = config_map("a");
    Case {
        options: &["ServerSideApply=true"],
        steps: [dry_run(&settings), apply_on_the_server(&settings)].concat(),
        needs: &[
            "create configmaps a",
            "get configmaps a",
            "patch configmaps a",
        ],
        ..Case::first(&[settings])
    }
}

pub fn a_service_leaves_git() -> Case {
    Case::after(&[config_map("a"), service("old")], &[config_map("a")])
        .then(delete(&service("old")))
        .needing(&["delete services old", "get configmaps a"])
}

pub fn a_resource_beside_its_crd() -> Case {
    let (crd, kettle) = (
        kettle_definition("HOME.example"),
        kettle("HOME.example", "k"),
    );
    Case {
        steps: [dry_run(&crd), apply(&crd), apply(&kettle)].concat(),
        needs: &[
            "create customresourcedefinitions.apiextensions.k8s.io",
            "create kettles.HOME.example",
            "get customresourcedefinitions.apiextensions.k8s.io kettles.HOME.example",
            "get kettles.HOME.example k",
        ],
        ..Case::first(&[kettle.wave(-1), crd])
    }
}

pub fn a_hook_with_a_generated_name() -> Case {
    let hook = config_map("")
        .metadata(|metadata| *metadata = serde_json::json!({"generateName": "seed-"}));
    let hook = hook.phase("PreSync");
    let case = Case::first(std::slice::from_ref(&hook)).then(complete(&hook));
    case.needing(&["create configmaps", "get configmaps", "update configmaps"])
}

pub fn a_changed_role_ref() -> Case {
    let to = |name| binding_to(&cluster_role(name, &[]));
    Case::after(&[to("edit")], &[to("view")]).needing(&[
        "bind clusterroles.rbac.authorization.k8s.io view",
        "create rolebindings.rbac.authorization.k8s.io",
        "delete rolebindings.rbac.authorization.k8s.io reader",
        "get namespaces HOME",
        "get rolebindings.rbac.authorization.k8s.io reader",
        "patch rolebindings.rbac.authorization.k8s.io reader",
    ])
}

#[test]
fn a_role_requires_reading_its_namespace() {
    a_new_role().assert_agreement(|permission| permission.starts_with("get namespaces"));
}

#[test]
fn a_role_that_gains_a_verb_is_updated() {
    a_role_gains_a_verb().assert_agreement(|permission| permission.starts_with("update"));
}

#[test]
fn a_hook_is_updated_to_drop_its_finalizer() {
    a_hook().assert_agreement(|permission| permission.starts_with("update"));
}

#[test]
fn server_side_apply_still_reads_each_object() {
    server_side_apply().assert_agreement(|permission| permission.starts_with("get"));
}

#[test]
fn what_leaves_git_is_pruned() {
    a_service_leaves_git().assert_agreement(|permission| permission.starts_with("delete"));
}

#[test]
fn a_resource_may_sit_beside_its_crd() {
    a_resource_beside_its_crd().assert_the_fix_suffices();
}

#[test]
fn a_hook_may_have_only_a_generated_name() {
    a_hook_with_a_generated_name().assert_the_fix_suffices();
}

#[test]
fn a_role_ref_may_change() {
    a_changed_role_ref().assert_the_fix_suffices();
}
