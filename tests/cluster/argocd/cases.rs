//! Each modelled request, with each permission of its fix taken away in turn.

use std::slice::from_ref;

use serde_json::{Value, json};

use super::recipe::{self, binding_to, reader};
use super::replay::*;
use crate::support::argocd::ForArgoCd;
use crate::support::objects::*;

macro_rules! each_permission_counts {
    ($($name:ident: $case:expr;)*) => {$(
        #[test]
        #[ignore = "make test-full runs it"]
        fn $name() {
            $case.assert_agreement(|_| true);
        }
    )*};
}

fn viewer(subject: Value) -> Value {
    role_binding("reader", &cluster_role("view", &[]), &subject)
}

fn budget() -> Value {
    object(
        "policy/v1",
        "PodDisruptionBudget",
        "web",
        json!({"spec": {"minAvailable": 1}}),
    )
}

fn frozen(value: &str) -> Value {
    object(
        "v1",
        "ConfigMap",
        "a",
        json!({"immutable": true, "data": {"mode": value}}),
    )
    .options("Force=true")
}

/// A hook that an earlier sync has completed.
fn again(hook: &Value) -> Case {
    Case {
        before: [apply(hook), complete(hook)].concat(),
        ..Case::first(from_ref(hook))
    }
}

fn replaced(old: &[Value], new: Value, words: &'static str) -> Case {
    Case {
        options: &["Replace=true"],
        steps: run(words, &new),
        ..Case::after(old, &[new])
    }
}

each_permission_counts! {
    new_role: recipe::a_new_role();
    role_gains_a_verb: recipe::a_role_gains_a_verb();
    hook: recipe::a_hook();
    server_side_apply: recipe::server_side_apply();
    pruning: recipe::a_service_leaves_git();
    resource_beside_its_crd: recipe::a_resource_beside_its_crd();
    generated_name: recipe::a_hook_with_a_generated_name();
    changed_role_ref: recipe::a_changed_role_ref();

    unchanged_rbac: {
        let rbac = [reader("get"), binding_to(&reader("get"))];
        Case::after(&rbac, &rbac).needing(&[
            "get namespaces HOME",
            "get rolebindings.rbac.authorization.k8s.io reader",
            "get roles.rbac.authorization.k8s.io reader",
        ])
    };
    role_loses_a_verb: Case::after(&[reader("get list")], &[reader("get")]).needing(&[
        "get namespaces HOME",
        "get pods",
        "get roles.rbac.authorization.k8s.io reader",
        "patch roles.rbac.authorization.k8s.io reader",
    ]);
    role_swaps_a_verb: Case::after(&[reader("list")], &[reader("get")]).needing(recipe::a_role_gains_a_verb().needs);
    protected_role: {
        let protected = |verbs| reader(verbs).annotated("rbac.authorization.kubernetes.io/autoupdate", "false");
        Case::after(&[protected("list")], &[protected("get")]).needing(&[
            "get namespaces HOME",
            "get pods",
            "get roles.rbac.authorization.k8s.io reader",
            "patch roles.rbac.authorization.k8s.io reader",
        ])
    };
    adopted_cluster_role: {
        let role = cluster_role(HOME, &[]).metadata(|metadata| metadata["labels"] = json!({"a": "b"}));
        Case { before: vec![Step::Kubectl("apply", role.clone())], ..Case::first(&[role]) }.needing(&[
            "get clusterroles.rbac.authorization.k8s.io HOME",
            "patch clusterroles.rbac.authorization.k8s.io HOME",
            "update clusterroles.rbac.authorization.k8s.io HOME",
        ])
    };
    binding_gains_a_subject: Case::after(&[viewer(subject("User", "a"))], &[viewer(subject("User", "b"))]).needing(&[
        "bind clusterroles.rbac.authorization.k8s.io view",
        "get namespaces HOME",
        "get rolebindings.rbac.authorization.k8s.io reader",
        "patch rolebindings.rbac.authorization.k8s.io reader",
        "update rolebindings.rbac.authorization.k8s.io reader",
    ]);
    role_ref_without_its_group: {
        let mut binding = viewer(subject("User", "a"));
        binding["roleRef"] = json!({"kind": "ClusterRole", "name": "view"});
        Case::after(from_ref(&binding), from_ref(&binding)).needing(recipe::a_changed_role_ref().needs)
    };
    role_on_the_server: {
        let role = reader("get").options("ServerSideApply=true");
        let steps = [run("auth reconcile --dry-run=client", &role), dry_run(&role), apply_on_the_server(&role)].concat();
        Case { steps, ..Case::first(&[role]) }.needing(&[
            "create roles.rbac.authorization.k8s.io reader",
            "get pods",
            "get roles.rbac.authorization.k8s.io reader",
            "patch roles.rbac.authorization.k8s.io reader",
        ])
    };

    hook_of_an_earlier_sync: {
        let hook = config_map("a").phase("PostSync");
        let steps = [dry_run(&hook), delete(&hook), apply(&hook), complete(&hook)].concat();
        Case { steps, ..again(&hook) }
            .needing(&["create configmaps", "delete configmaps a", "get configmaps a", "update configmaps a"])
    };
    hook_that_is_kept: {
        let hook = config_map("a").phase("Sync").policy("HookFailed");
        again(&hook).then(complete(&hook)).needing(&["get configmaps a", "patch configmaps a", "update configmaps a"])
    };
    hook_that_is_deleted_on_success: {
        let hook = config_map("a").hook("post-upgrade").deleted_on("hook-succeeded");
        Case::first(from_ref(&hook)).then(complete(&hook)).then(delete(&hook))
            .needing(&["create configmaps", "delete configmaps a", "get configmaps a", "update configmaps a"])
    };

    replace_what_is_new: replaced(&[], config_map("a"), "create").needing(&["create configmaps"]);
    replace: replaced(&[config_map("a")], config_map("a"), "replace").needing(&["update configmaps a"]);
    replace_with_a_version: replaced(&[budget()], budget(), "replace")
        .needing(&["get poddisruptionbudgets.policy web", "update poddisruptionbudgets.policy web"]);
    replace_by_force: replaced(&[config_map("a")], config_map("a").options("Force=true"), "replace --force")
        .needing(&["create configmaps", "delete configmaps a", "get configmaps a"]);
    apply_by_force: Case { steps: run("apply --force --wait=false", &frozen("b")), ..Case::after(&[frozen("a")], &[frozen("b")]) }
        .needing(&["create configmaps", "delete configmaps a", "get configmaps a", "patch configmaps a"]);

    namespace_that_exists: Case {
        options: &["CreateNamespace=true"],
        steps: [read_namespace(), sync(&[config_map("a")])].concat(),
        ..Case::first(&[config_map("a")])
    }
    .needing(&["create configmaps", "get configmaps a", "get namespaces HOME"]);
    only_what_is_out_of_sync: Case {
        options: &["ApplyOutOfSyncOnly=true"],
        steps: sync(&[secret("b").changed()]),
        ..Case::after(&[config_map("a"), secret("b")], &[config_map("a"), secret("b").changed()])
    }
    .needing(&["get secrets b", "patch secrets b"]);
    diff_on_the_server: Case { compare_options: "ServerSideDiff=true", ..Case::after(&[config_map("a")], &[config_map("a")]) }
        .then(run("apply --server-side --force-conflicts --dry-run=server", &config_map("a")))
        .needing(&["get configmaps a", "patch configmaps a"]);

    deletion: {
        let left = [config_map("a"), secret("kept").kept(), service("spared").options("Delete=false"), kettle_definition("HOME.example")];
        let (early, late) = (service_account("early").phase("PreDelete"), secret("late").hook("post-delete"));
        let create = |hook: &Value| vec![Step::Kubectl("create", hook.clone())];
        Case {
            flags: "--action uninstall",
            steps: [create(&early), delete(&early), delete(&left[0]), create(&late)].concat(),
            ..Case::after(&left, &[early, late])
        }
        .needing(&["create secrets", "create serviceaccounts", "delete configmaps a", "delete serviceaccounts early"])
    };
}
