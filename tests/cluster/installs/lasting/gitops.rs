//! No GitOps controller runs here, so its requests are replayed as the ServiceAccount.

use serde_json::{Value, json};

use super::{assert_nothing_was_refused, roles};
use crate::installs::grant;
use crate::installs::package::Package;
use crate::support::objects::{self, Edit};
use crate::support::{Cluster, Helm, Identity, Run, argocd, file, text, yaml_stream};

const FLUX: &str = "kustomize.toolkit.fluxcd.io";

/// An admin prints the grant of the account that `resources` name, and applies it.
fn apply_grant(resources: &[Value], objects: &[Value]) -> Run {
    let cluster = Cluster::shared();
    let from = file(yaml_stream(resources));
    let print = cluster
        .admin
        .preflight("check --advisory -o rbac --manifests - --from");
    let print = print.arg(from.path()).stdin(yaml_stream(objects));
    let printed = print.succeeds().never_says("Not covered");
    cluster.apply(&printed.stdout);
    printed
}

fn replay(account: &Identity, commands: &[&str], objects: &[Value]) {
    for command in commands {
        let kubectl = account.kubectl(command).words("-f -");
        kubectl.stdin(yaml_stream(objects)).succeeds();
    }
}

/// The Service leaves git after the first sync. `resources` gives what `--from` reads, for the objects of the last sync.
fn syncs_prunes_and_deletes(
    account: &Identity,
    resources: impl Fn(&[Value]) -> Vec<Value>,
    [sync, delete]: [&[&str]; 2],
) -> Run {
    let home = &account.namespace;
    let reader = objects::role("reader", &[objects::rule("get", "", "pods")]);
    let first = [objects::service("old"), objects::config_map("a"), reader].map(|object| {
        let named = object.within(home).labelled(&format!("{FLUX}/name"), "web");
        named.labelled(&format!("{FLUX}/namespace"), home)
    });
    let next: Vec<Value> = first[1..].iter().cloned().map(Edit::changed).collect();

    apply_grant(&resources(&[]), &first);
    replay(account, sync, &first);
    apply_grant(&resources(&first), &next).says("Service/old (earlier revision)");
    replay(account, sync, &next);
    replay(account, delete, &first[..1]);
    let last = apply_grant(&resources(&next), &next);
    assert!(
        grant::in_fix(&last.stdout)
            .iter()
            .all(|one| one.resource != "services"),
        "{last}"
    );
    replay(account, delete, &next);
    assert_nothing_was_refused(Cluster::shared(), account);
    last
}

#[test]
fn argo_cd_lives_on_its_grant() {
    let account = Cluster::shared().new_account("life");
    let home = &account.namespace;
    let resources = |tracked: &[Value]| {
        // Only the deletion of the Application removes what has left git.
        let mut application = argocd::application(home, json!({"automated": {}}));
        application["status"] = argocd::status(home, tracked);
        vec![application, argocd::project(&account.name)]
    };
    let sync = ["apply --dry-run=client", "auth reconcile", "apply"];
    let last = syncs_prunes_and_deletes(&account, resources, [&sync, &["delete --wait=false"]]);
    let name = format!("{home}/rbac-preflight-{home}:application.argocd.web");
    assert_eq!(roles(&last), [name].into());
}

#[test]
fn a_kustomization_lives_on_its_grant() {
    let account = Cluster::shared().new_account("life");
    let home = &account.namespace;
    let entry = |object: &Value| {
        let group = text(&object["apiVersion"])
            .split_once('/')
            .map_or("", |(group, _)| group);
        let id = [
            home,
            text(&object["metadata"]["name"]),
            group,
            text(&object["kind"]),
        ];
        json!({"id": id.join("_"), "v": "v1"})
    };
    let resources = |applied: &[Value]| {
        let body = json!({
            "spec": {"prune": true, "serviceAccountName": account.name},
            "status": {"inventory": {"entries": Value::from_iter(applied.iter().map(entry))}},
        });
        vec![objects::object(&format!("{FLUX}/v1"), "Kustomization", "web", body).within(home)]
    };
    let sync = [
        "apply --server-side --dry-run=server",
        "apply --server-side",
    ];
    let last = syncs_prunes_and_deletes(
        &account,
        resources,
        [&sync, &["get", "delete --wait=false"]],
    );
    let name = format!("{home}/rbac-preflight-{home}:kustomization.{home}.web");
    assert_eq!(roles(&last), [name].into());
}

#[test]
fn a_helm_release_lives_on_its_grant() {
    let cluster = Cluster::shared();
    let (account, target) = (cluster.new_account("life"), cluster.namespace("target"));
    let spec = json!({"releaseName": "demo", "serviceAccountName": account.name, "targetNamespace": target});
    let resource = objects::object(
        "helm.toolkit.fluxcd.io/v2",
        "HelmRelease",
        "web",
        json!({"spec": spec}),
    );
    let resources = [resource.within(&account.namespace)];
    let first =
        [objects::config_map("a"), objects::service("old")].map(|object| object.within(&target));
    let next = [first[0].clone().changed()];

    for (command, objects) in [("install", &first[..]), ("upgrade", &next)] {
        apply_grant(&resources, objects);
        let package = Package::of(&[], objects);
        let helm = account
            .helm(Helm::V4, command)
            .words("demo --take-ownership");
        helm.arg(package.chart()).succeeds();
        replay(&account, &["get"], objects);
    }
    account
        .helm(Helm::V4, "rollback demo --history-max 2")
        .succeeds();
    replay(&account, &["get"], &first);
    account.helm(Helm::V4, "uninstall demo").succeeds();
    assert_nothing_was_refused(cluster, &account);
}
