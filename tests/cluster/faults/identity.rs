//! The answer is for the identity that was named, or it is unknown.
//!
//! These require SelfSubjectReview. The old server, which lacks it, has its own test in `discovery`.

use serde_json::json;

use super::{ACCESS_REVIEWS, Scene};
use crate::support::proxy::{Action, Call, Proxy};
use crate::support::{Cluster, Cmd, Helm, documents, file, preflight, text};

const SELF_REVIEWS: &str = "selfsubjectreviews";

pub fn drop_impersonation(call: &mut Call) -> Action {
    call.headers.remove("impersonate-user");
    call.headers.remove("impersonate-group");
    Action::Forward
}

fn gateway(hook: impl Fn(&mut Call) -> Action + Send + Sync + 'static) -> Proxy {
    Proxy::start(&Cluster::current().admin.kubeconfig, hook)
}

/// The install that the scene's account may not do.
fn check_through(gateway: &Proxy) -> Cmd {
    let scene = Scene::current();
    scene
        .check(&scene.refused)
        .env("KUBECONFIG", gateway.kubeconfig())
}

fn as_the_account() -> [&'static str; 2] {
    ["--as", &Scene::current().account.username]
}

#[test]
fn a_gateway_that_drops_impersonation_gives_no_pass_for_the_admin() {
    let gateway = gateway(drop_impersonation);
    let report = check_through(&gateway).args(as_the_account()).report(3);
    assert_eq!(report.codes(), ["identity-mismatch"]);
    assert_eq!(report["identity"]["username"], as_the_account()[1]);

    // The caller's own name, without the caller's groups.
    let admin = &Cluster::current().admin.username;
    check_through(&gateway)
        .args(["--as", admin])
        .report(3)
        .mentions("system:masters");

    let mut config = documents(&std::fs::read_to_string(gateway.kubeconfig()).unwrap()).remove(0);
    config["users"][0]["user"]["as"] = as_the_account()[1].into();
    let config = file(config.to_string());
    check_through(&gateway)
        .env("KUBECONFIG", config.path())
        .report(3)
        .finding("identity-mismatch");
}

#[test]
fn a_gateway_that_drops_a_group_is_found() {
    let gateway = gateway(|call| {
        call.headers.remove("impersonate-group");
        Action::Forward
    });
    let report = check_through(&gateway)
        .words("--as bob --as-group dev")
        .report(3);
    assert!(
        text(&report.finding("identity-mismatch")["message"]).contains("without the group dev")
    );
}

#[test]
fn an_accepted_mismatch_is_judged_for_whoever_answered() {
    let scene = Scene::current();
    let gateway = scene.proxy(drop_impersonation);
    let report = check_through(&gateway)
        .words("--as bob --ignore identity-mismatch")
        .report(1);
    assert_eq!(
        report["identity"]["username"],
        scene.account.username.as_str()
    );
    assert_eq!(report.missing().len(), 2, "{report}");
}

#[test]
fn the_flag_takes_the_place_of_the_kubeconfigs_own_impersonation() {
    let kubeconfig = std::fs::read_to_string(&Scene::current().account.kubeconfig);
    let mut config = documents(&kubeconfig.unwrap()).remove(0);
    config["users"][0]["user"] = json!({"token": Cluster::current().admin.token, "as": "root", "as-groups": ["system:masters"]});
    let config = file(config.to_string());
    let scene = Scene::current();
    let check = || scene.check(&scene.refused).env("KUBECONFIG", config.path());
    check().succeeds();
    assert_eq!(check().args(as_the_account()).report(1).missing().len(), 2);
}

#[test]
fn without_self_subject_review_a_refusal_tells_or_a_note_says_that_nothing_did() {
    let old_gateway = |call: &mut Call| {
        if call.is(SELF_REVIEWS) {
            return Action::status(404);
        }
        drop_impersonation(call)
    };
    let of_the_account = Scene::current().proxy(old_gateway);
    check_through(&of_the_account)
        .words("--as bob")
        .report(3)
        .finding("identity-mismatch");
    check_through(&gateway(old_gateway))
        .words("--as bob")
        .exits(0)
        .says("nothing confirmed that it answered for bob");
}

fn check_need_of_another_user(proxy: &Proxy) -> Cmd {
    let rule = json!({"apiGroups": [""], "resources": ["nodes"], "verbs": ["list"]});
    let needs = json!({"needs": [{"because": "it lists nodes", "as": "worker", "clusterWide": true, "rules": [rule]}]});
    preflight("check --template /dev/stdin")
        .stdin(format!("{needs:#}"))
        .env("KUBECONFIG", proxy.kubeconfig())
}

#[test]
fn another_users_answers_are_confirmed_too() {
    let faithful = gateway(|_| Action::Forward);
    assert_eq!(
        check_need_of_another_user(&faithful).report(1).missing(),
        ["list nodes"]
    );
    assert_eq!(
        faithful.count(SELF_REVIEWS),
        2,
        "one for the caller, and one for the other user"
    );

    let report = check_need_of_another_user(&gateway(drop_impersonation)).report(3);
    report.mentions("the run asked as worker, but the API server answered for");
}

#[test]
fn another_user_is_confirmed_in_the_flight_of_the_first_questions() {
    let gateway = gateway(|call| {
        let is_about_the_user = call.headers.contains_key("impersonate-user");
        if is_about_the_user {
            Action::Hang
        } else {
            Action::Forward
        }
    });
    check_need_of_another_user(&gateway)
        .words("--timeout 4s")
        .exits(3);
    assert_eq!(
        (gateway.count(SELF_REVIEWS), gateway.count(ACCESS_REVIEWS)),
        (2, 1)
    );
}

#[test]
fn a_user_whom_the_caller_may_not_impersonate_is_neither_passed_nor_refused() {
    let report = check_need_of_another_user(&Scene::current().proxy(|_| Action::Forward)).report(3);
    assert!(report.missing().is_empty(), "{report}");
    report.mentions("impersonate");
}

#[test]
fn helm_with_an_empty_user_says_that_it_checked_the_caller() {
    let account = Cluster::current().new_account("caller");
    let uninstall = || {
        account
            .preflight("helm uninstall web")
            .env("HELM_BIN", Helm::V3.path())
    };
    uninstall()
        .args(["--kube-as-user", ""])
        .exits(1)
        .says("--kube-as-user is empty")
        .says(&account.username);
    // Helm gives its plugins this variable even when it is not set.
    uninstall()
        .env("HELM_KUBEASUSER", "")
        .exits(1)
        .never_says("--kube-as-user");
}
