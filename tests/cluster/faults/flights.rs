//! Which requests leave together.

use super::{ACCESS_REVIEWS, Scene};
use crate::support::file;
use crate::support::proxy::{Action, Call, Proxy};

fn sent(proxy: &Proxy) -> Vec<(String, Vec<u8>)> {
    let request = |call: Call| (call.path, call.body.to_vec());
    let mut all: Vec<_> = proxy.calls().into_iter().map(request).collect();
    all.sort();
    all
}

#[test]
fn every_request_of_a_passing_install_leaves_before_any_answer_and_only_once() {
    let scene = Scene::shared();
    let answering = scene.proxy(|_| Action::Forward);
    scene.check_allowed(&answering.kubeconfig()).succeeds();
    let mut distinct = sent(&answering);
    distinct.dedup();
    // The rules reviews differ in their bodies, so nothing is a repeat.
    assert_eq!(distinct, sent(&answering));

    let silent = scene.proxy(|_| Action::Hang);
    let check = scene.check_allowed(&silent.kubeconfig());
    check.words("--timeout 4s").exits(3);
    assert_eq!(sent(&silent), distinct);
}

#[test]
fn three_hundred_requests_are_in_flight_over_http2_and_a_third_of_them_without_it() {
    let scene = Scene::shared();
    let names: Vec<_> = (0..400).map(|number| format!("pod-{number}")).collect();
    let template = file(format!(
        "needs: [{{because: it reads pods, rules: [{{apiGroups: [''], resources: [pods], verbs: [get], \
         resourceNames: {names:?}}}]}}]"
    ));
    for (protocol, in_flight) in [("h2", 250..=300), ("http/1.1", 90..=103)] {
        let proxy = Proxy::speaking(&[protocol], &scene.account.kubeconfig, |call| {
            if call.is(ACCESS_REVIEWS) {
                Action::Hang
            } else {
                Action::Forward
            }
        });
        let check = scene.account.preflight("check --timeout 5s --template");
        let check = check
            .arg(template.path())
            .env("KUBECONFIG", proxy.kubeconfig());
        check.exits(3);
        let count = proxy.count(ACCESS_REVIEWS);
        assert!(in_flight.contains(&count), "{protocol}: {count}");
    }
}
