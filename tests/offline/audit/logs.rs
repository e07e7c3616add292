//! Which needs a log gives, and when it cannot be trusted.

use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::{BINDINGS, OPERATOR, ROLES, event, log, on_log, read, with, write};
use crate::support::objects::{account_subject, role, role_binding, rule};
use crate::support::{Report, file, preflight};

const INCOMPLETE: &str = "audit-log-incomplete";

fn check(events: &[Value]) -> Report {
    on_log("check", &[events, &[read()]].concat()).report(1)
}

/// What an identity with no rights lacks, but for the read that every log has.
#[track_caller]
fn assert_needs(events: &[Value], expected: &[&str]) {
    let report = check(events);
    let mut missing = report.missing();
    missing.retain(|permission| !permission.starts_with("list nodes"));
    missing.sort();
    assert_eq!(missing, expected);
    assert!(!report.codes().contains(&INCOMPLETE));
}

fn reader(resource: &str) -> Value {
    role("r", &[rule("get", "", resource)])
}

fn binding() -> Value {
    role_binding("b", &reader("pods"), &account_subject("a", "x"))
}

fn as_admin(events: &[Value], code: i32) -> Report {
    let words = format!("check --as {OPERATOR} --as-group system:masters");
    on_log(&words, events).report(code)
}

#[test]
fn discovery_and_self_reviews_are_no_needs_and_a_404_is_one() {
    let events = [
        event("get /apis/apps/v1 200"),
        with(
            event("list /api/v1/secrets 403"),
            "userAgent",
            json!("rbac-preflight/0.1.0"),
        ),
        event("create /apis/authorization.k8s.io/v1/selfsubjectaccessreviews 201"),
        event("get /api/v1/namespaces/a/pods/p 404"),
    ];
    assert_needs(&events, &["get pods p in a"]);
}

#[test]
fn an_apply_that_creates_needs_create_also_as_a_dry_run() {
    let events = [
        event("patch /api/v1/namespaces/a/pods/new?dryRun=All 201"),
        event("patch /api/v1/namespaces/a/pods/old 200"),
    ];
    assert_needs(
        &events,
        &[
            "create pods new in a",
            "patch pods new in a",
            "patch pods old in a",
        ],
    );
}

#[test]
fn a_generated_name_is_needed_for_any_name() {
    let events = [
        event("create /api/v1/namespaces/a/secrets 201"),
        event("get /api/v1/namespaces/a/secrets/key-x7k2p 200"),
        event("get /api/v1/namespaces/a/services/db-pgsql 200"),
    ];
    assert_needs(
        &events,
        &[
            "create secrets in a",
            "get secrets in a",
            "get services db-pgsql in a",
        ],
    );
}

#[test]
fn a_pods_name_is_generated_only_on_more_than_its_last_letters() {
    for (names, expected) in [
        ("db-pgsql", "get pods db-pgsql in a"),
        ("job-x7k2p", "get pods in a"),
        ("web-5d8f7c9b4-pgsql", "get pods in a"),
        ("agent-bcdfg agent-xwvts", "get pods in a"),
    ] {
        let get = |name| event(&format!("get /api/v1/namespaces/a/pods/{name} 200"));
        assert_needs(&names.split(' ').map(get).collect::<Vec<_>>(), &[expected]);
    }
}

#[test]
fn very_many_names_become_one_need() {
    let get = |number| event(&format!("get /api/v1/namespaces/a/pods/p{number} 200"));
    assert_needs(&(0..2000).map(get).collect::<Vec<_>>(), &["get pods in a"]);
}

#[test]
fn an_impersonated_request_is_the_impersonated_users() {
    let by_admin = |event| {
        with(
            with(event, "user", json!({"username": "admin"})),
            "auditID",
            json!("1"),
        )
    };
    let request = by_admin(event("get /api/v1/namespaces/a/pods/p 200"));
    let events = [
        with(request.clone(), "stage", json!("RequestReceived")),
        with(request, "impersonatedUser", json!({"username": OPERATOR})),
    ];
    assert_needs(&events, &["get pods p in a"]);
    let missing = on_log("check --as admin", &events).report(1).missing();
    assert_eq!(missing, ["impersonate serviceaccounts op in ops"]);
}

#[test]
fn a_request_that_was_only_received_counts() {
    let received = with(
        event("get /api/v1/namespaces/a/pods/p 200"),
        "stage",
        json!("RequestReceived"),
    );
    assert_needs(&[received], &["get pods p in a"]);
}

#[test]
fn one_of_several_identities_must_be_named() {
    let events = [read(), with(read(), "user", json!({"username": "eve"}))];
    on_log("check", &events)
        .exits(2)
        .says("eve")
        .says(OPERATOR)
        .says("--as");
    on_log("check --as bob", &events)
        .exits(2)
        .says("no request of bob");
    on_log("check --as eve", &events).exits(1);
    on_log("check", &[]).exits(2).says("no request");
}

#[test]
fn a_patched_role_needs_the_rules_that_it_ends_with() {
    let patch = |body| write(&format!("patch {ROLES}/r 200"), body);
    let more = json!([{"op": "add", "path": "/rules/-", "value": rule("get", "", "services")}]);
    let relabel = patch(json!({"metadata": {"labels": {"a": "b"}}}));
    let cases = [
        (vec![patch(reader("pods"))], vec!["pods"]),
        (
            vec![with(relabel.clone(), "responseObject", reader("pods"))],
            vec!["pods"],
        ),
        (
            vec![patch(reader("pods")), relabel, patch(more)],
            vec!["pods", "services"],
        ),
        (
            vec![patch(json!({"metadata": {"finalizers": null}}))],
            vec![],
        ),
    ];
    for (events, resources) in cases {
        let report = check(&events);
        let mut missing = report.missing();
        missing.retain(|permission| permission.starts_with("get"));
        let expected: Vec<_> = resources
            .iter()
            .map(|resource| format!("get {resource} in a"))
            .collect();
        assert_eq!(missing, expected);
        assert!(!report.codes().contains(&INCOMPLETE));
    }
}

#[test]
fn a_log_that_hides_needs_is_unknown_and_names_the_cure() {
    let patch = |body| write(&format!("patch {ROLES}/r 200"), body);
    let hiding = [
        event(&format!("create {ROLES} 201")),
        event(&format!("create {BINDINGS} 201")),
        patch(json!({"metadata": {"labels": {"a": "b"}}})),
        patch(json!([{"op": "add", "path": "/rules/-", "value": rule("get", "", "pods")}])),
    ];
    for write in hiding {
        as_admin(&[read(), write], 3).mentions("level: RequestResponse");
    }
    let only_watches = [event("watch /api/v1/pods 200"), event("get /version 200")];
    as_admin(&only_watches, 3).mentions("level: Metadata");
}

#[test]
fn a_403_is_unknown_if_the_run_ended_there() {
    let (refused, allowed) = (
        event("list /api/v1/pods 403"),
        event("list /api/v1/pods 200"),
    );
    assert_eq!(
        as_admin(&[read(), refused.clone(), read()], 3).codes(),
        [INCOMPLETE]
    );
    assert_eq!(
        as_admin(&[refused.clone(), read()], 0).codes(),
        [INCOMPLETE]
    );
    assert!(as_admin(&[refused, allowed], 0).codes().is_empty());
}

#[test]
fn a_binding_needs_its_role_as_it_was_then() {
    let create_role = |query: &str| write(&format!("create {ROLES}{query} 201"), reader("pods"));
    let bind = write(&format!("create {BINDINGS} 201"), binding());
    let needs_bind = |events: &[Value]| {
        check(events)
            .missing()
            .iter()
            .any(|text| text.starts_with("bind"))
    };
    assert!(!needs_bind(&[create_role(""), bind.clone()]));
    assert!(needs_bind(&[bind.clone(), create_role("")]));
    check(&[create_role("?dryRun=All"), bind.clone()])
        .mentions("neither in the audit log nor in the cluster");
    assert!(check(&[bind]).codes().contains(&"unverified-permission"));
}

#[test]
fn gzip_is_read_and_a_cut_stream_is_refused() {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(log(&[read()]).as_bytes()).unwrap();
    let bytes = encoder.finish().unwrap();
    let check = |bytes: &[u8]| preflight("check --offline --audit-log -").stdin(bytes);
    assert_eq!(check(&bytes.repeat(2)).report(1).missing().len(), 1);
    check(&bytes[..bytes.len() - 4])
        .exits(2)
        .says("cannot read standard input:2");
}

#[test]
fn a_broken_line_is_named_and_a_secret_never_shown() {
    let secret = json!({"metadata": {"name": "s"}, "stringData": {"password": "hunter2"}});
    let whole = write("create /api/v1/namespaces/a/secrets 201", secret);
    let text = whole.to_string();
    let broken = [
        text[..text.len() - 9].to_owned(),
        text.replace("\"hunter2\"", "hunter2"),
        with(whole.clone(), "user", json!("hunter2")).to_string(),
        with(whole.clone(), "stage", json!("hunter2")).to_string(),
        json!({"protoPayload": "hunter2"}).to_string(),
        "\"hunter2\"".into(),
    ];
    for line in broken {
        let log = file(log(&[read()]) + &line);
        let run = preflight("check --offline --audit-log")
            .arg(log.path())
            .exits(2);
        run.says(".yaml:2: ").never_says("hunter2");
    }
    for words in ["check -o json --debug", "needs -v", "check -o fix"] {
        on_log(words, &[read(), whole.clone()])
            .run()
            .says("secrets")
            .never_says("hunter2");
    }
}

#[test]
fn the_summary_names_the_identity_of_the_log() {
    on_log("check", &[read()])
        .exits(1)
        .says(&format!("FAIL  {OPERATOR} lacks 1 of 1"));
}

#[test]
fn approving_and_signing_a_request_for_a_certificate_need_the_signer() {
    for (subresource, verb) in [("approval", "approve"), ("status", "sign")] {
        let uri =
            format!("/apis/certificates.k8s.io/v1/certificatesigningrequests/c/{subresource}");
        let missing = check(&[event(&format!("update {uri} 200"))]).missing();
        assert!(
            missing
                .iter()
                .any(|gap| gap.starts_with(&format!("{verb} signers"))),
            "{missing:?}"
        );
    }
}

#[test]
fn a_binding_needs_what_another_user_added_to_its_role() {
    let widened = write(&format!("update {ROLES}/r 200"), reader("secrets"));
    let events = [
        read(),
        write(&format!("create {ROLES} 201"), reader("pods")),
        with(widened, "user", json!({"username": "admin"})),
        write(&format!("create {BINDINGS} 201"), binding()),
    ];
    let missing = on_log(&format!("check --as {OPERATOR}"), &events)
        .report(1)
        .missing();
    assert!(missing.contains(&"get secrets in a".into()), "{missing:?}");
    assert!(
        !missing.iter().any(|gap| gap.starts_with("update")),
        "{missing:?}"
    );
}

#[test]
fn a_default_group_that_was_asked_for_takes_impersonate() {
    let groups = ["system:serviceaccounts", "system:authenticated"];
    let target = json!({"username": "system:serviceaccount:app:default", "groups": groups});
    let events = [read(), with(read(), "impersonatedUser", target)];
    let missing = on_log(&format!("check --as {OPERATOR}"), &events)
        .report(1)
        .missing();
    let of_groups: Vec<_> = missing
        .iter()
        .filter(|gap| gap.starts_with("impersonate groups"))
        .collect();
    assert!(
        matches!(of_groups[..], [only] if only.contains("system:serviceaccounts")),
        "{missing:?}"
    );
}
