//! Faults that go away do not change the verdict.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::discovery::legacy;
use super::{ACCESS_REVIEWS, Scene};
use crate::support::proxy::{Action, Call, Proxy};
use crate::support::{Cluster, file};

fn every_fourth(fault: fn() -> Action) -> impl Fn(&mut Call) -> Action {
    move |call| {
        if call.number.is_multiple_of(4) {
            fault()
        } else {
            Action::Forward
        }
    }
}

#[track_caller]
fn is_survived(protocol: &str, hook: impl Fn(&mut Call) -> Action + Send + Sync + 'static) {
    let scene = Scene::shared();
    let faults = Arc::new(AtomicUsize::new(0));
    let struck = faults.clone();
    let proxy = Proxy::speaking(&[protocol], &scene.account.kubeconfig, move |call| {
        let action = hook(call);
        if !matches!(action, Action::Forward) {
            struck.fetch_add(1, Ordering::Relaxed);
        }
        action
    });
    scene.is_judged_rightly_through(&proxy.kubeconfig());
    assert!(faults.load(Ordering::Relaxed) > 0, "no fault struck");
}

#[test]
fn throttling_of_a_quarter_of_requests_changes_nothing() {
    is_survived(
        "h2",
        every_fourth(|| Action::status(429).with_header("retry-after", "1")),
    );
}

#[test]
fn server_errors_on_a_quarter_of_requests_change_nothing() {
    is_survived("h2", every_fourth(|| Action::status(500)));
    is_survived(
        "h2",
        every_fourth(|| Action::reply(502, "text/html", "<h1>Bad Gateway</h1>")),
    );
    is_survived("h2", every_fourth(|| Action::status(503)));
    is_survived("h2", every_fourth(|| Action::status(504)));
}

#[test]
fn dropping_a_quarter_of_requests_changes_nothing() {
    is_survived("h2", every_fourth(|| Action::Drop));
    is_survived("http/1.1", every_fourth(|| Action::Drop));
}

#[test]
fn closing_the_shared_connection_at_every_fourth_request_changes_nothing() {
    let disconnect = || every_fourth(|| Action::Disconnect);
    is_survived("h2", disconnect());
    // Legacy discovery puts some twenty requests on the connection at once.
    is_survived("h2", move |call| {
        legacy(call);
        disconnect()(call)
    });
}

#[test]
#[ignore = "make test-full runs it"]
fn a_random_mix_of_faults_changes_nothing() {
    for seed in 0..4 {
        let random = Mutex::new(fastrand::Rng::with_seed(seed));
        is_survived("h2", move |_| match random.lock().unwrap().u8(..20) {
            0 => Action::status(429),
            1 => Action::status(500),
            2 => Action::status(502),
            3 => Action::status(503),
            4 => Action::Drop,
            _ => Action::Forward,
        });
    }
}

#[test]
fn retry_after_is_waited_out() {
    let scene = Scene::shared();
    let (times, asked) = std::sync::mpsc::channel();
    let refusals = AtomicUsize::new(0);
    let proxy = scene.proxy(move |call| {
        if call.path != "/apis" {
            return Action::Forward;
        }
        times.send(Instant::now()).unwrap();
        match refusals.fetch_add(1, Ordering::Relaxed) {
            0 => Action::status(429).with_header("retry-after", "2"),
            _ => Action::Forward,
        }
    });
    scene.check_allowed(&proxy.kubeconfig()).succeeds();
    let asked: Vec<_> = asked.try_iter().collect();
    assert!(asked[1] - asked[0] >= Duration::from_secs(2));
}

#[test]
#[ignore = "make test-full runs it"]
fn a_server_with_tiny_in_flight_limits_is_not_flooded() {
    const REVIEWS: usize = 600;
    let cluster = Cluster::private()
        .flag("--enable-priority-and-fairness=false")
        .flag("--max-requests-inflight=4")
        .flag("--max-mutating-requests-inflight=2")
        .start();
    let account = cluster.new_account("throttled");
    cluster.grant_cluster_wide(
        &account,
        "[{apiGroups: [''], resources: [pods], verbs: [get]}]",
    );
    let names: Vec<_> = (0..REVIEWS).map(|number| format!("pod-{number}")).collect();
    let rule =
        format!("{{apiGroups: [''], resources: [pods], verbs: [get], resourceNames: {names:?}}}");
    let template = file(format!(
        "needs: [{{because: it reads pods, rules: [{rule}]}}]"
    ));

    account
        .preflight("check --timeout 5m --template")
        .arg(template.path())
        .succeeds();

    let mut requests = cluster.requests_by(&account.username);
    requests.retain(|request| request.resource == ACCESS_REVIEWS);
    assert!(
        requests.iter().any(|request| request.status == 429),
        "the server never pushed back"
    );
    let sent = requests.len();
    assert!(
        (REVIEWS..2 * REVIEWS).contains(&sent),
        "{sent} requests for {REVIEWS} reviews"
    );
}
