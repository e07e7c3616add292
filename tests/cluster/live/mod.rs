//! An author's whole path with a live kopf operator: record, learn, test, and grant exactly the fix.

use std::path::Path;
use std::process::Child;

use serde_json::{Value, json};

use crate::support::objects::open_crd;
use crate::support::{
    Cluster, Cmd, Folder, Identity, documents, eventually, preflight, repository, tool, unique,
    yaml_stream,
};

struct Operator(Child);

impl Drop for Operator {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Runs the operator until it has dealt with a new Widget, and gives that Widget's phase.
fn operate(cluster: &Cluster, account: &Identity, values: &Path, namespace: &str) -> Value {
    let widgets = format!("/apis/example.com/v1/namespaces/{namespace}/widgets");
    let name = unique("widget");
    cluster.create(
        &widgets,
        &json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": name}}),
    );
    let mut command = Cmd::new(tool("python/bin/python"))
        .arg(repository("tests/cluster/live/widgets.py"))
        .arg(values)
        .arg(&account.namespace)
        .env("KUBECONFIG", &account.kubeconfig);
    let mut operator = Operator(command.process().spawn().unwrap());
    let widget = format!("{widgets}/{name}");
    let phase = || cluster.get(&widget).unwrap()["status"]["phase"].take();
    eventually("the operator has set a phase", || {
        assert_eq!(operator.0.try_wait().unwrap(), None, "the operator ended");
        !phase().is_null()
    });
    drop(operator);
    let phase = phase();
    cluster.remove(&widget);
    phase
}

fn refusals(cluster: &Cluster, account: &Identity) -> Vec<String> {
    let requests = cluster.requests_by(&account.username).into_iter();
    let refused = requests.filter(|request| request.status == 403 && !request.is_the_checks());
    refused
        .map(|request| format!("{} {}", request.verb, request.resource))
        .collect()
}

/// The whole lines of the log so far.
fn audit_log(cluster: &Cluster) -> String {
    let log = std::fs::read_to_string(cluster.file("audit.log")).unwrap();
    log[..=log.rfind('\n').unwrap()].into()
}

fn values(name: &str, watch: &[&str], has_service: bool) -> String {
    json!({"name": name, "watch": watch, "service": {"enabled": has_service}}).to_string()
}

#[test]
#[ignore = "make test-full runs it"]
fn a_template_learnt_from_a_live_operator_grants_enough_and_finds_a_gap() {
    let (cluster, folder) = (Cluster::private().start(), Folder::new());
    cluster.apply(&yaml_stream([&open_crd(
        "example.com",
        "Widget",
        "widgets",
        "Namespaced",
    )]));
    let (shop, depot) = (cluster.namespace("shop"), cluster.namespace("depot"));

    let runs = [
        ("base", values("alpha", &[&shop], false)),
        ("service", values("alpha", &[&shop], true)),
        ("everywhere", values("alpha", &[], false)),
    ];
    for (run, values) in &runs {
        let account = cluster.new_account("recorded");
        cluster.bind(&account, "cluster-admin", None);
        let values = folder.write(&format!("runs/{run}/values.yaml"), values);
        assert_eq!(operate(&cluster, &account, &values, &shop), "Ready");
        assert_eq!(refusals(&cluster, &account), [""; 0]);
        folder.write(&format!("runs/{run}/life.jsonl"), audit_log(&cluster));
        folder.write(
            &format!("runs/{run}/run.yaml"),
            format!("user: {}", account.username),
        );
    }
    let folders = runs.map(|(run, _)| folder.path().join("runs").join(run));
    let draft = preflight("learn").args(folders).succeeds().stdout;
    folder.write("template.yaml.j2", &draft);
    preflight("test")
        .arg(folder.path())
        .succeeds()
        .never_says("no run used");

    // Values that no run had, for accounts that start with no rights.
    let unseen = folder.write("unseen.yaml", values("beta", &[&depot], true));
    let check = |account: &Identity| {
        account
            .preflight("check --template")
            .arg(folder.path())
            .arg("-f")
            .arg(&unseen)
    };
    let fix = |account: &Identity| documents(&check(account).words("-o fix").exits(1).stdout);

    let granted = cluster.new_account("granted");
    cluster.apply(&yaml_stream(&fix(&granted)));
    cluster.await_authorizer();
    check(&granted).succeeds();
    assert_eq!(
        operate(&cluster, &granted, &unseen, &depot),
        "Ready",
        "{draft}"
    );
    assert_eq!(refusals(&cluster, &granted), [""; 0]);

    let replay = format!("check --as {} --audit-log -", granted.username);
    cluster
        .admin
        .preflight(&replay)
        .stdin(audit_log(&cluster))
        .succeeds();

    let lacking = cluster.new_account("lacking");
    let mut grant = fix(&lacking);
    for rules in grant
        .iter_mut()
        .filter_map(|object| object.get_mut("rules")?.as_array_mut())
    {
        for rule in rules
            .iter_mut()
            .filter(|rule| rule["verbs"] == json!(["create"]))
        {
            rule["resources"]
                .as_array_mut()
                .unwrap()
                .retain(|resource| resource != "services");
        }
    }
    cluster.apply(&yaml_stream(&grant));
    cluster.await_authorizer();
    assert_eq!(
        check(&lacking).report(1).missing(),
        [format!("create services in {}", lacking.namespace)]
    );
    assert_eq!(
        operate(&cluster, &lacking, &unseen, &depot),
        "Failed with 403"
    );
    assert_eq!(refusals(&cluster, &lacking), ["create services"]);
    let replay = format!("check --as {} --audit-log -", lacking.username);
    let report = cluster
        .admin
        .preflight(&replay)
        .stdin(audit_log(&cluster))
        .report(1);
    assert_eq!(
        report.missing(),
        [format!("create services in {}", lacking.namespace)]
    );
}
