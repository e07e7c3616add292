//! What a write needs depends on what was there before, which a log may not show.

use serde_json::{Value, json};

use super::{BINDINGS, OPERATOR, ROLES, event, on_log, read, with, write};
use crate::support::objects::*;
use crate::support::{Report, file, yaml_stream};

const ROUTES: &str = "/apis/route.openshift.io/v1/namespaces/a/routes";

fn reader(resource: &str) -> Value {
    role("r", &[rule("get", "", resource)]).within("a")
}

fn answered(event: Value, answer: &Value) -> Value {
    with(event, "responseObject", answer.clone())
}

/// The operator may send each request, and get pods. It may not get Secrets, escalate, bind or choose a host.
#[track_caller]
fn check(events: &[Value], given: &[Value], code: i32) -> Report {
    let verbs = "get list create update patch delete";
    let rules = [
        rule("get list", "", "pods nodes"),
        rule(verbs, RBAC, "roles rolebindings"),
        rule(verbs, "route.openshift.io", "routes"),
    ];
    let own = cluster_role("own", &rules);
    let binding = cluster_role_binding("own", &own, &subject("User", OPERATOR));
    let pending = file(yaml_stream([&own, &binding].into_iter().chain(given)));
    let check = on_log("check", &[events, &[read()]].concat());
    check.arg("--pending").arg(pending.path()).report(code)
}

#[test]
fn a_role_that_is_bound_before_its_first_write_is_not_taken_as_that_write_left_it() {
    let binding = role_binding("b", &reader("pods"), &account_subject("a", "x"));
    let bind = write(&format!("create {BINDINGS} 201"), binding);
    let narrow = write(&format!("update {ROLES}/r 200"), reader("pods"));
    let recreate = [
        event(&format!("delete {ROLES}/r 200")),
        write(&format!("create {ROLES} 201"), reader("pods")),
    ];
    for change in [&[narrow][..], &recreate] {
        let events = [std::slice::from_ref(&bind), change].concat();
        check(&events, &[], 3).mentions("level: RequestResponse");
        for (resource, code) in [("pods", 0), ("secrets", 1)] {
            check(&events, &[reader(resource)], code);
            let get = answered(event(&format!("get {ROLES}/r 200")), &reader(resource));
            check(&[&[get][..], &events].concat(), &[], code);
        }
    }
    let relabel = write(
        &format!("patch {ROLES}/r 200"),
        json!({"metadata": {"labels": {"a": "b"}}}),
    );
    check(&[bind, answered(relabel, &reader("pods"))], &[], 0);
}

#[test]
fn a_role_that_is_only_in_an_answer_is_taken_from_there() {
    let binding = role_binding("b", &reader("pods"), &account_subject("a", "x"));
    for (resource, code) in [("pods", 0), ("secrets", 1)] {
        let get = answered(event(&format!("get {ROLES}/r 200")), &reader(resource));
        let bind = write(&format!("create {BINDINGS} 201"), binding.clone());
        check(&[get, bind], &[], code);
    }
}

#[test]
fn an_update_that_only_adds_a_finalizer_is_not_called_a_refusal() {
    let at_version = |version: &str| {
        reader("secrets").metadata(|metadata| metadata["resourceVersion"] = version.into())
    };
    let finalized =
        at_version("1").metadata(|metadata| metadata["finalizers"] = json!(["a.example/b"]));
    let update = |role: &Value| write(&format!("update {ROLES}/r 200"), role.clone());
    let get = |version| answered(event(&format!("get {ROLES}/r 200")), &at_version(version));
    let list = json!({"kind": "RoleList", "items": [at_version("1")]});
    let list = answered(event(&format!("list {ROLES} 200")), &list);

    check(&[get("1"), update(&finalized)], &[], 0);
    check(&[list, update(&finalized)], &[], 0);
    check(&[update(&finalized)], &[], 3).mentions("level: RequestResponse");
    check(&[get("0"), update(&finalized)], &[], 3);
    for events in [
        vec![get("1"), update(&finalized.changed())],
        vec![update(&at_version("1"))],
    ] {
        assert_eq!(check(&events, &[], 1).missing(), ["get secrets in a"]);
    }
}

#[test]
fn a_guarded_object_that_is_written_without_its_body_is_unknown_and_names_the_cure() {
    for (group, resource) in [
        ("route.openshift.io", "routes"),
        (
            "admissionregistration.k8s.io",
            "validatingadmissionpolicies",
        ),
        (
            "admissionregistration.k8s.io",
            "validatingadmissionpolicybindings",
        ),
        ("certificates.k8s.io", "clustertrustbundles"),
    ] {
        let path = format!("/apis/{group}/v1/{resource}");
        for request in [format!("create {path} 201"), format!("patch {path}/a 200")] {
            let words = format!("check --as {OPERATOR} --as-group system:masters");
            let report = on_log(&words, &[read(), event(&request)]).report(3);
            assert_eq!(report.codes(), ["audit-log-incomplete"]);
            report.mentions(&format!("{{group: {group}, resources: [{resource}]}}"));
        }
    }
}

#[test]
fn a_route_takes_custom_host_where_the_log_shows_that_its_host_is_set_or_changed() {
    let route = |host: &str| {
        let spec = json!({"spec": {"host": host, "port": {"targetPort": 80}}});
        object("route.openshift.io/v1", "Route", "web", spec).within("a")
    };
    let get = |host| answered(event(&format!("get {ROUTES}/web 200")), &route(host));
    let patch = |body| {
        answered(
            write(&format!("patch {ROUTES}/web 200"), body),
            &route("new"),
        )
    };
    let custom_host = |verb: &str| [format!("{verb} routes.route.openshift.io/custom-host in a")];

    let create = write(&format!("create {ROUTES} 201"), route("new"));
    assert_eq!(check(&[create], &[], 1).missing(), custom_host("create"));
    check(
        &[patch(json!({"spec": {"port": {"targetPort": 80}}}))],
        &[],
        0,
    );
    for change in [
        write(&format!("update {ROUTES}/web 200"), route("new")),
        patch(json!({"spec": {"host": "new"}})),
        patch(json!([{"op": "replace", "path": "/spec/host", "value": "new"}])),
    ] {
        check(std::slice::from_ref(&change), &[], 3).mentions("resources: [routes]");
        check(&[get("new"), change.clone()], &[], 0);
        assert_eq!(
            check(&[get("old"), change], &[], 1).missing(),
            custom_host("update")
        );
    }
}
