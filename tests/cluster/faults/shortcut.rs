//! Confirming permissions in groups gives the same report as one review for each, on random grants and needs.

use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{ACCESS_REVIEWS, webhook};
use crate::support::oversized::names;
use crate::support::proxy::{Action, Proxy};
use crate::support::webhook::{DENIED, GRANTED};
use crate::support::{Cluster, Cmd, file, preflight};

const VERBS: &[&str] = &["get", "list", "create", "patch", "delete", "*"];
const NAMES: &[&str] = &["a", "b", "*", ""];
const RESOURCES: &[(&str, &[&str])] = &[
    (
        "",
        &[
            "pods",
            "pods/log",
            "pods/*",
            "secrets",
            "nodes",
            "namespaces",
            "*",
        ],
    ),
    (
        "apps",
        &["deployments", "deployments/scale", "*/scale", "*"],
    ),
    ("*", &["pods", "deployments", "*"]),
];

fn some<T: Clone>(random: &mut Rng, pool: &[T], at_most: usize) -> Vec<T> {
    let count = random.usize(1..=at_most);
    random.choose_multiple(pool.iter().cloned(), count)
}

fn rule(random: &mut Rng, cluster_wide: bool) -> Value {
    if cluster_wide && random.u8(..8) == 0 {
        return json!({"nonResourceURLs": some(random, &["/metrics", "/logs/*", "/logs/a", "*"], 2), "verbs": ["get"]});
    }
    let (group, resources) = random.choice(RESOURCES).unwrap();
    let names = if random.u8(..3) == 0 {
        some(random, NAMES, 2)
    } else {
        Vec::new()
    };
    let (resources, verbs) = (some(random, resources, 2), some(random, VERBS, 3));
    json!({"apiGroups": [group], "resources": resources, "verbs": verbs, "resourceNames": names})
}

fn rules(random: &mut Rng, count: usize, cluster_wide: bool) -> Value {
    (0..count).map(|_| rule(random, cluster_wide)).collect()
}

/// Runs one seed both ways, and returns how many access reviews each way took.
fn compare(cluster: &Cluster, namespaces: &[String], seed: u64) -> [usize; 2] {
    let random = &mut Rng::with_seed(seed);
    let account = cluster.new_account("random");
    cluster.create_grant(&account.username, None, &rules(random, 2, true));
    for namespace in some(random, namespaces, namespaces.len()) {
        cluster.create_grant(
            &account.username,
            Some(&namespace),
            &rules(random, 3, false),
        );
    }
    cluster.await_authorizer();
    let needs = json!({"needs": [
        {"because": "everywhere", "requireServed": false, "clusterWide": true, "rules": rules(random, 4, true)},
        {"because": "in each", "requireServed": false, "namespaces": namespaces, "rules": rules(random, 12, false)},
    ]});
    let template = file(format!("{needs:#}"));

    let [(grouped, few), (each, many)] = ["--review-each=false", ""].map(|flag| {
        let proxy = Proxy::start(&account.kubeconfig, |_| Action::Forward);
        let check = preflight("check -o json --timeout 5m --template")
            .arg(template.path())
            .words(flag);
        (
            check.env("KUBECONFIG", proxy.kubeconfig()).run(),
            proxy.count(ACCESS_REVIEWS),
        )
    });
    assert!(matches!(each.code, 0 | 1), "seed {seed}: {each}");
    assert!(
        many > 64,
        "seed {seed} asks too little for the shortcut to apply"
    );
    assert_eq!(
        (grouped.code, grouped.report().findings()),
        (each.code, each.report().findings()),
        "seed {seed}"
    );
    [few, many]
}

fn namespaces(cluster: &Cluster) -> Vec<String> {
    (0..8).map(|_| cluster.namespace("random")).collect()
}

fn agree(seeds: Range<u64>) {
    let cluster = Cluster::shared();
    let namespaces = namespaces(cluster);
    for seed in seeds {
        let [few, many] = compare(cluster, &namespaces, seed);
        assert!(few < many, "seed {seed} took no shortcut");
    }
}

fn agree_behind_a_webhook(seeds: Range<u64>) {
    let cluster = webhook::cluster();
    let mut namespaces = namespaces(cluster);
    namespaces.extend([DENIED.into(), GRANTED.into()]);
    for seed in seeds {
        compare(cluster, &namespaces, seed);
    }
}

#[test]
fn shared_reviews_agree_with_single_ones() {
    agree(0..3);
}

#[test]
fn shared_reviews_agree_with_single_ones_behind_a_webhook() {
    agree_behind_a_webhook(100..101);
}

#[test]
#[ignore = "make test-full runs it"]
fn shared_reviews_agree_with_single_ones_on_many_seeds() {
    agree(3..20);
    agree_behind_a_webhook(101..106);
}

#[test]
fn a_gateway_that_closes_one_namespace_is_found_unless_reviews_are_shared() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("gated");
    cluster.grant_cluster_wide(
        &account,
        "[{apiGroups: [''], resources: [pods], verbs: [get]}]",
    );
    // A shared review is sent for the first in order.
    let (open, closed) = (cluster.namespace("a-open"), cluster.namespace("z-closed"));
    let rule = json!({"apiGroups": [""], "resources": ["pods"], "verbs": ["get"], "resourceNames": names(40)});
    let needs = json!({"needs": [{"because": "it reads pods", "namespaces": [open, closed], "rules": [rule]}]});
    let template = file(format!("{needs:#}"));
    let gateway = Proxy::start(&account.kubeconfig, move |call| {
        if call.is(ACCESS_REVIEWS)
            && call.json()["spec"]["resourceAttributes"]["namespace"] == closed
        {
            return Action::edit(|review| review["status"] = json!({"allowed": false}));
        }
        Action::Forward
    });
    let check = || {
        preflight("check --template")
            .arg(template.path())
            .env("KUBECONFIG", gateway.kubeconfig())
    };

    assert_eq!(check().report(1).missing().len(), 40);
    check().arg("--review-each").exits(1);
    check().env("RBAC_PREFLIGHT_REVIEW_EACH", "true").exits(1);
    check().arg("--review-each=false").exits(0);
    check().env("RBAC_PREFLIGHT_REVIEW_EACH", "false").exits(0);
}

#[test]
fn many_reviews_show_their_progress_on_a_terminal_only() {
    let account = Cluster::shared().new_account("patient");
    let rule = json!({"apiGroups": [""], "resources": ["pods"], "verbs": ["get"], "resourceNames": names(600)});
    let template = file(format!(
        "{:#}",
        json!({"needs": [{"because": "it reads pods", "rules": [rule]}]})
    ));
    let words = format!(
        "check --timeout 5m --template {}",
        template.path().display()
    );
    account.preflight(&words).exits(1).never_says("/600");

    let line = format!(
        "stty cols 100 rows 24; exec {} {words}",
        env!("CARGO_BIN_EXE_rbac-preflight")
    );
    let on_a_terminal =
        Cmd::new("script").args(["--quiet", "--return", "--command", &line, "/dev/null"]);
    on_a_terminal
        .env("TERM", "xterm")
        .env("KUBECONFIG", &account.kubeconfig)
        .exits(1)
        .says("/600");
}
