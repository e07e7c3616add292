//! Seeded objects and rules: the check refuses just what a dry run does, and for the same reason.

use fastrand::Rng;
use serde_json::{Value, json};

use super::judge::{Tally, Trial, compare};
use super::{Tenant, check, draw, with};
use crate::support::objects::*;
use crate::support::{Cluster, eventually, text, unique};

/// On both sides of each version at which a check changes.
const VERSIONS: &str = "latest v1.0 v1.7 v1.8 v1.18 v1.19 v1.21 v1.22 v1.23 v1.24 v1.25 v1.26 v1.27 v1.28 v1.29 v1.30 \
                        v1.31 v1.32 v1.33 v1.34 v1.35 v1.99";

fn name(index: usize) -> String {
    format!("drawn-{index:05}")
}

fn trial<'a>(tenant: &'a Tenant<'a>, object: Value) -> Trial<'a> {
    Trial {
        tenant,
        manifest: object.clone(),
        sent: object,
    }
}

#[track_caller]
fn assert_seen(tally: &Tally, kinds: &[&str]) {
    for kind in kinds {
        assert!(tally.get(kind) >= Some(&2), "too few of {kind}: {tally:?}");
    }
}

fn security(cluster: &Cluster, seed: u64, pods: usize) {
    let mut rng = Rng::with_seed(seed);
    let mut standards = vec![
        "privileged".to_owned(),
        "baseline".into(),
        "restricted".into(),
    ];
    for version in VERSIONS.split(' ') {
        standards.extend([
            format!("baseline:{version}"),
            format!("restricted:{version}"),
        ]);
    }
    let tenants: Vec<Tenant<'_>> = standards
        .iter()
        .map(|standard| Tenant::on(cluster, standard))
        .collect();
    let trials: Vec<Trial<'_>> = (0..pods)
        .map(|index| {
            trial(
                &tenants[index % tenants.len()],
                draw::secured_pod(&mut rng, &name(index)),
            )
        })
        .collect();
    assert_seen(&compare(cluster, &trials), &["admitted", "Pod Security"]);
}

/// A quota adds up, so each object has a namespace to itself.
fn resources(cluster: &Cluster, seed: u64, count: usize) {
    let mut rng = Rng::with_seed(seed);
    let priority = object(
        "scheduling.k8s.io/v1",
        "PriorityClass",
        draw::CLASS,
        json!({"value": 5}),
    );
    cluster.create("/apis/scheduling.k8s.io/v1/priorityclasses", &priority);
    let runtime =
        json!({"handler": "a", "overhead": {"podFixed": {"cpu": "250m", "memory": "64Mi"}}});
    cluster.create(
        "/apis/node.k8s.io/v1/runtimeclasses",
        &object("node.k8s.io/v1", "RuntimeClass", draw::CLASS, runtime),
    );
    let tenants: Vec<Tenant<'_>> = (0..count).map(|_| Tenant::on(cluster, "")).collect();
    let classed = with(
        pod("a"),
        "/spec",
        json!({"priorityClassName": draw::CLASS, "runtimeClassName": draw::CLASS}),
    );
    eventually("admission knows the classes", || {
        tenants[0].dry_run("pods", &classed).0 == 201
    });

    let mut trials = Vec::new();
    for (index, tenant) in tenants.iter().enumerate() {
        if index % 5 == 0 {
            let (object, quota, range) = draw::other(&mut rng, &name(index));
            tenant.quota("team", quota, json!({}));
            tenant.range(range);
            trials.push(trial(tenant, object));
            continue;
        }
        if rng.u8(..3) > 0 {
            tenant.range(draw::range(&mut rng));
        }
        for quota in &["team", "other"][..rng.usize(..=2)] {
            let (spec, used) = draw::pod_quota(&mut rng);
            tenant.quota(quota, spec, used);
        }
        trials.push(trial(tenant, draw::sized_pod(&mut rng, &name(index))));
    }
    assert_seen(
        &compare(cluster, &trials),
        &[
            "admitted",
            "LimitRange",
            "quota exceeded",
            "unset for a quota",
        ],
    );
}

#[test]
fn pod_security_agrees_with_the_server() {
    security(Cluster::shared(), 1, 280);
}

#[test]
fn quotas_and_ranges_agree_with_the_server() {
    resources(Cluster::shared(), 1, 80);
}

#[test]
#[ignore = "make test-full runs it"]
fn many_more_agree_where_classes_have_defaults() {
    let cluster = Cluster::private().without_audit().start();
    let priority = object(
        "scheduling.k8s.io/v1",
        "PriorityClass",
        "usual",
        json!({"value": 1, "globalDefault": true}),
    );
    cluster.create("/apis/scheduling.k8s.io/v1/priorityclasses", &priority);
    let storage = object(
        "storage.k8s.io/v1",
        "StorageClass",
        "fast",
        json!({"provisioner": "example.com/a"}),
    )
    .annotated("storageclass.kubernetes.io/is-default-class", "true");
    cluster.create("/apis/storage.k8s.io/v1/storageclasses", &storage);
    security(&cluster, 2, 2000);
    resources(&cluster, 2, 400);
}

#[test]
#[ignore = "make test-full runs it"]
fn the_oldest_server_agrees_too() {
    let cluster = Cluster::private().old().without_audit().start();
    security(&cluster, 3, 1000);
    resources(&cluster, 3, 120);
}

/// The check prints an amount in its own way, so the server is asked whether the two spellings are one amount.
#[test]
fn a_quantity_is_read_as_the_server_reads_it() {
    let tenant = Tenant::new("");
    tenant.limit(json!({"requests.memory": "0"}), json!({}));
    let asking = |memory: &Value| {
        with(
            pod(&unique("amount")),
            "/spec/containers/0",
            json!({"resources": {"requests": {"memory": memory}}}),
        )
    };
    let canonical = |memory: &Value| {
        let range = super::limit_range(json!([{"type": "Pod", "max": {"memory": memory}}]));
        let (status, body) =
            tenant
                .cluster
                .request("POST", &tenant.path("limitranges?dryRun=All"), &range);
        (status == 201).then(|| body["spec"]["limits"][0]["max"]["memory"].clone())
    };
    let is_at_most = |low: &Value, high: &Value| {
        let range = super::limit_range(
            json!([{"type": "Pod", "min": {"memory": low}, "max": {"memory": high}}]),
        );
        tenant.dry_run("limitranges", &range).0 == 201
    };
    let spellings = json!([
        "1.1Gi",
        "0.0001",
        "1n",
        "1500u",
        "+.5Ki",
        "1.",
        "12e3",
        "1E-2",
        "1E",
        "3k",
        " 1Mi ",
        0.25,
        1e15,
        "9007199254740993",
        "0.333333333333333333333333Ti",
        "9Ei",
        "1GB",
        "1K",
        "1mi",
        "1e",
        "1.2.3",
        "",
        "1 Gi",
        "1e1.5",
        "0x10",
    ]);
    for spelling in spellings.as_array().unwrap() {
        let report = check(&tenant.admin(), "--installer kubectl", &[asking(spelling)]).report(1);
        if canonical(spelling).is_none() {
            report.mentions("requests.memory of container main is not a quantity");
            continue;
        }
        let message = text(&report.finding("quota-exceeded")["message"]);
        let printed = json!(message.rsplit(": ").next().unwrap().split(' ').next());
        assert!(
            is_at_most(spelling, &printed) && is_at_most(&printed, spelling),
            "{spelling} is not {printed}"
        );
    }
}
