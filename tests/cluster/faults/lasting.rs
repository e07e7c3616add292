//! Faults that stay give exit 3 by the deadline, with their cause: never a pass, never a refusal.

use std::net::TcpListener;
use std::path::Path;

use serde_json::json;

use super::{ACCESS_REVIEWS, RULES_REVIEWS, Scene, only};
use crate::support::proxy::{Action, Call, self_signed};
use crate::support::{Cluster, Cmd, Folder, Report, documents, file, text};

#[track_caller]
fn is_unknown(check: Cmd, cause: &str) -> Report {
    let report = check.words("--timeout 4s").report(3);
    assert_eq!(report["verdict"], "unknown");
    report.mentions(cause);
    for finding in report.findings() {
        assert_eq!(finding["severity"], "unknown", "{report}");
        let message = text(&finding["message"]);
        assert!(
            message.len() < 400 && !message.contains(['\n', '{', '<']),
            "not one plain sentence: {message}"
        );
    }
    report
}

#[track_caller]
fn is_unknown_behind(hook: impl Fn(&mut Call) -> Action + Send + Sync + 'static, cause: &str) {
    let scene = Scene::shared();
    let proxy = scene.proxy(hook);
    is_unknown(scene.check_allowed(&proxy.kubeconfig()), cause);
}

/// The scene's check, with `from` replaced by `to` in its kubeconfig.
#[track_caller]
fn is_unknown_with(kubeconfig: &Path, (from, to): (&str, &str), cause: &str) {
    let changed = file(
        std::fs::read_to_string(kubeconfig)
            .unwrap()
            .replace(from, to),
    );
    is_unknown(Scene::shared().check_allowed(changed.path()), cause);
}

#[test]
fn no_server() {
    // Bound and not listening: the port refuses connections, and no one else can take it meanwhile.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let nobody = format!("https://{}", socket.local_addr().unwrap());
    is_unknown_with(
        &Scene::shared().account.kubeconfig,
        (&Cluster::shared().server, &nobody),
        "refused",
    );
}

#[test]
fn a_server_that_never_shakes_hands() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mute = format!("https://{}", listener.local_addr().unwrap());
    is_unknown_with(
        &Scene::shared().account.kubeconfig,
        (&Cluster::shared().server, &mute),
        "before the timeout",
    );
}

#[test]
fn a_server_that_never_answers() {
    is_unknown_behind(|_| Action::Hang, "before the timeout");
}

#[test]
fn reviews_that_never_return_name_the_flag_that_sends_fewer() {
    let scene = Scene::shared();
    let proxy = scene.proxy(only(ACCESS_REVIEWS, || Action::Hang));
    let report = is_unknown(
        scene.check_allowed(&proxy.kubeconfig()),
        "before the timeout",
    );
    assert!(
        report["notes"].to_string().contains("--review-each=false"),
        "{report}"
    );
}

/// A request is repeated once a second at most, so the count shows when the run ended. Load can only lower it.
#[test]
fn endless_throttling_ends_at_the_deadline() {
    let scene = Scene::shared();
    let proxy = scene.proxy(|_| Action::status(429).with_header("retry-after", "1"));
    is_unknown(scene.check_allowed(&proxy.kubeconfig()), "429");
    let attempts = proxy.count("apis");
    assert!(
        (1..=4).contains(&attempts),
        "{attempts} attempts within --timeout 4s"
    );
}

#[test]
fn a_retry_after_beyond_the_deadline() {
    is_unknown_behind(
        |_| Action::status(429).with_header("retry-after", "18446744073709551615"),
        "429",
    );
}

#[test]
fn endless_server_errors_on_reviews() {
    is_unknown_behind(only(ACCESS_REVIEWS, || Action::status(500)), "500");
}

#[test]
fn connections_that_always_drop() {
    is_unknown_behind(|_| Action::Disconnect, "cannot reach");
}

#[test]
fn a_token_that_the_server_rejects() {
    let account = &Scene::shared().account;
    is_unknown_with(&account.kubeconfig, (&account.token, "expired"), "401");
}

#[test]
fn a_certificate_from_another_authority() {
    let proxy = Scene::shared().proxy(|_| Action::Forward);
    let folder = Folder::new();
    let (stranger, _) = self_signed(folder.path(), "stranger");
    let trusted = proxy.kubeconfig().with_file_name("proxy.crt");
    is_unknown_with(
        &proxy.kubeconfig(),
        (trusted.to_str().unwrap(), stranger.to_str().unwrap()),
        "certificate",
    );
    assert!(
        proxy.calls().is_empty(),
        "the token went to a server that was not trusted"
    );
}

fn login_page() -> Action {
    Action::reply(200, "text/html", "<!doctype html>\n<title>Sign in</title>")
}

#[test]
fn a_login_page_with_status_200() {
    is_unknown_behind(|_| login_page(), "login page");
    is_unknown_behind(only(ACCESS_REVIEWS, login_page), "login page");
}

#[test]
fn a_redirect_to_a_login_page() {
    is_unknown_behind(
        |_| Action::reply(302, "text/html", "").with_header("location", "/login"),
        "302",
    );
}

#[test]
fn a_server_that_answers_everything_with_an_empty_object() {
    is_unknown_behind(
        |_| Action::json(200, &json!({})),
        "not that of a Kubernetes API",
    );
}

#[test]
fn a_review_with_no_status() {
    let without_status =
        || Action::edit(|review| drop(review.as_object_mut().unwrap().remove("status")));
    is_unknown_behind(only(ACCESS_REVIEWS, without_status), "no status");
    let with_an_empty_one = || Action::edit(|review| review["status"] = json!({}));
    is_unknown_behind(only(ACCESS_REVIEWS, with_an_empty_one), "no status");
}

#[test]
fn a_review_with_an_evaluation_error() {
    let status = || json!({"allowed": false, "evaluationError": "the webhook is down"});
    let failed = move || Action::edit(move |review| review["status"] = status());
    is_unknown_behind(only(ACCESS_REVIEWS, failed), "the webhook is down");
}

#[test]
fn reviews_that_are_forbidden() {
    is_unknown_behind(only(ACCESS_REVIEWS, || Action::status(403)), "403");
}

#[test]
fn a_failed_rules_review_leaves_the_escalation_test_open() {
    is_unknown_behind(only(RULES_REVIEWS, || Action::status(500)), "500");
}

#[test]
fn refused_impersonation() {
    let scene = Scene::shared();
    is_unknown(
        scene
            .check_allowed(&scene.account.kubeconfig)
            .words("--as somebody"),
        "impersonate",
    );
}

#[test]
fn a_certain_refusal_stands_beside_reviews_that_never_return() {
    let scene = Scene::shared();
    let about_secrets =
        |call: &Call| call.json()["spec"]["resourceAttributes"]["resource"] == "secrets";
    let proxy = scene.proxy(move |call| {
        if about_secrets(call) {
            Action::Hang
        } else {
            Action::Forward
        }
    });
    let report = scene
        .check(&scene.refused)
        .env("KUBECONFIG", proxy.kubeconfig())
        .words("--timeout 8s")
        .report(1);
    let namespace = &scene.account.namespace;
    assert_eq!(
        report.missing(),
        [
            format!("create serviceaccounts in {namespace}"),
            format!("get serviceaccounts worker in {namespace}")
        ]
    );
    assert!(
        report
            .findings()
            .iter()
            .any(|finding| finding["severity"] == "unknown"),
        "{report}"
    );
}

#[test]
fn every_format_stays_valid() {
    let scene = Scene::shared();
    let proxy = scene.proxy(|_| Action::status(401));
    let output = |format: &str| {
        scene
            .check_allowed(&proxy.kubeconfig())
            .args(["-o", format])
            .exits(3)
    };

    assert!(output("text").says("401").stdout.starts_with("UNKNOWN"));
    output("sentences").says("401");
    assert_eq!(output("json").json()["verdict"], "unknown");
    assert_eq!(output("sarif").says("401").json()["version"], "2.1.0");
    assert_eq!(output("features").json(), json!({}));
    let fix = output("fix");
    assert!(fix.stderr.contains("-o fix has no object"), "{fix}");
    assert!(
        documents(&fix.stdout).is_empty(),
        "a failed review is no reason to grant anything"
    );
    assert!(
        documents(&output("conditions").stdout)[0]
            .to_string()
            .contains(r#""status":"Unknown""#)
    );
    assert!(
        output("junit")
            .says("401")
            .stdout
            .trim_end()
            .ends_with("</testsuites>")
    );
}

#[test]
fn an_accepted_unreachable_cluster_exits_0_and_says_that_it_was_not_checked() {
    let scene = Scene::shared();
    let proxy = scene.proxy(|_| Action::status(401));
    let check = || scene.check_allowed(&proxy.kubeconfig());
    check().words("--ignore read-failed").exits(3);
    let run = check().words("--ignore cluster-unreachable").succeeds();
    run.says("could not be fully checked").says("401");
}
