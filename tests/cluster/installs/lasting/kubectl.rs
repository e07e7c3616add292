//! Under real kubectl.

use serde_json::json;

use super::{assert_nothing_was_refused, roles};
use crate::installs::operation::{Action, Installer, Operation, PATIENT};
use crate::installs::package::Package;
use crate::support::objects::{self, Edit, RBAC};
use crate::support::proxy::{self, Proxy};
use crate::support::{Cluster, documents, items, unique, yaml_stream};

#[test]
fn the_grant_of_any_command_serves_the_others() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("life");
    let first = [
        objects::config_map("a"),
        objects::role("reader", &[objects::rule("get", "", "pods")]),
    ];
    let next = first.clone().map(Edit::changed);
    let print = |verb: &str| {
        let check = account.preflight(&format!("-o rbac kubectl {verb} -f -"));
        check
            .stdin(yaml_stream(&first))
            .exits(1)
            .says("give each a --grant-name")
            .stdout
    };
    let of_create = print("create");
    for verb in ["apply", "delete"] {
        assert_eq!(documents(&print(verb)), documents(&of_create), "{verb}");
    }

    cluster.apply(&of_create);
    for (verb, objects) in [("create", &first), ("apply", &next), ("delete", &next)] {
        account
            .kubectl(verb)
            .words("-f -")
            .stdin(yaml_stream(objects))
            .succeeds();
    }
    assert_nothing_was_refused(cluster, &account);
}

#[test]
#[ignore = "make test-full runs it"]
fn the_grant_of_a_pruning_apply_covers_what_has_left_the_files() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("life");
    let first = [objects::config_map("a"), objects::service("old")]
        .map(|object| object.labelled("app", "web"));
    let command = "apply --prune -l app=web --prune-allowlist core/v1/ConfigMap --prune-allowlist core/v1/Service -f -";
    for objects in [&first[..], &first[..1]] {
        let print = account
            .preflight("--advisory -o rbac kubectl")
            .words(command);
        cluster.apply(&print.stdin(yaml_stream(objects)).succeeds().stdout);
        account
            .kubectl(command)
            .stdin(yaml_stream(objects))
            .succeeds();
    }
    let old = format!("/api/v1/namespaces/{}/services/old", account.namespace);
    assert!(cluster.get(&old).is_none());
    assert_nothing_was_refused(cluster, &account);
}

#[test]
fn kubectl_keeps_a_role_in_a_namespace_of_its_manifests_that_exists() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("life");
    let group = unique("team");
    let package = Package::of(
        &[],
        &[
            objects::config_map("a").within(&account.namespace),
            objects::namespace(&account.namespace),
        ],
    );
    let operation = |action, package| Operation::new(Installer::KubectlSsa, action, package);
    let admin = cluster.in_namespace(&cluster.admin, &account.namespace);
    let check = operation(Action::Install, &package).check(&admin);
    let printed = check
        .words(&format!(
            "-o rbac --grant-name web --grant-to group:{group}"
        ))
        .succeeds()
        .says("Pod Security");
    assert_eq!(
        roles(&printed),
        [format!("{}/web", account.namespace)].into()
    );
    let binding = documents(&printed.stdout).pop().unwrap();
    assert_eq!(
        items(&binding["subjects"]),
        [json!({"apiGroup": RBAC, "kind": "Group", "name": group})]
    );

    cluster.apply(&printed.stdout.replace(
        &group,
        &format!("system:serviceaccounts:{}", account.namespace),
    ));
    let next = package.bumped();
    for (action, package) in [(Action::Install, &package), (Action::Upgrade, &next)] {
        operation(action, package)
            .run(cluster, &account, PATIENT)
            .exits(0);
    }
}

#[test]
fn a_given_name_empties_no_role_of_another_and_overwrites_one_only_with_a_warning() {
    let cluster = Cluster::shared();
    let (home, name) = (cluster.namespace("life"), unique("taken"));
    let others = objects::cluster_role(&name, &[objects::rule("get", "", "nodes")]);
    cluster.apply(&yaml_stream([&others]));
    let print = |object| {
        let check = cluster.admin.preflight(&format!(
            "-o rbac --grant-name {name} kubectl apply -n {home} -f -"
        ));
        check.stdin(yaml_stream([&object])).succeeds()
    };
    let namespaced = print(objects::config_map("a")).never_says("overwrites");
    assert_eq!(roles(&namespaced), [format!("{home}/{name}")].into());
    print(objects::cluster_role(&home, &[])).says(&format!("overwrites ClusterRole {name}"));
}

#[test]
fn after_a_failed_read_there_is_no_grant_and_no_pass() {
    let cluster = Cluster::shared();
    let proxy = Proxy::start(&cluster.admin.kubeconfig, |call| {
        if call.is("unread") {
            proxy::Action::status(400)
        } else {
            proxy::Action::Forward
        }
    });
    let print = cluster
        .admin
        .preflight("-o rbac --grant-name unread kubectl apply -f -");
    print
        .env("KUBECONFIG", proxy.kubeconfig())
        .stdin(yaml_stream([&objects::config_map("a")]))
        .exits(3)
        .says("There is no grant")
        .never_says("kind: Role");
}
