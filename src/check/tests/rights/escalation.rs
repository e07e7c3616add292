//! The escalation test, which sees RBAC alone.

use super::*;

#[test]
fn the_escalation_test_sees_rbac_alone() {
    let held = |cluster: Cluster| answer_to(&cluster, &get("pods"), Test::Escalation);
    assert_eq!(
        held(Cluster::with(&reader()).behind(Webhook::Denies)),
        Is::Yes
    );
    assert_eq!(
        held(Cluster::with(&[
            cluster_role("c", "pods"),
            bound_everywhere("b", "c")
        ])),
        Is::Yes
    );
    assert_eq!(
        held(Cluster::default().behind(Webhook::Allows)),
        Is::Refused
    );
    assert_eq!(
        held(
            Cluster::with(&reader())
                .behind(Webhook::Silent)
                .deleting(bound("b", "r"))
        ),
        Is::Explained
    );
    assert_eq!(
        held(
            two_readers()
                .seeing(Sight::Nothing)
                .behind(Webhook::Allows)
                .deleting(bound("b", "r"))
        ),
        Is::Unverified
    );
}

#[test]
fn a_role_bindings_urls_count_for_escalation_only() {
    let mut metrics = cluster_role("c", "");
    metrics["rules"] = json!([{"nonResourceURLs": ["/metrics"], "verbs": ["get"]}]);
    let cluster = Cluster::default().writing(&[metrics, bound_here("b", "c")]);
    let url = Access {
        verb: "get".into(),
        url: "/metrics".into(),
        ..Access::default()
    }
    .within(&Scope::of("app"));
    assert_eq!(answer_to(&cluster, &url, Test::Escalation), Is::Yes);
    assert_eq!(answer_to(&cluster, &url, Test::Authorizer), Is::Refused);
}

#[test]
fn a_superuser_holds_every_rule_and_is_still_reviewed() {
    let superuser = |refuses_all| Cluster {
        is_superuser: true,
        refuses_all,
        ..Cluster::with(&reader())
    };
    assert_eq!(
        answer_to(
            &superuser(false).deleting(bound("b", "r")),
            &get("pods"),
            Test::Authorizer
        ),
        Is::Yes
    );
    assert_eq!(
        answer_to(&superuser(true), &get("nodes"), Test::Escalation),
        Is::Yes
    );
    assert_eq!(
        answer_to(&superuser(true), &get("pods"), Test::Authorizer),
        Is::Refused
    );
    let as_a_hint = superuser(true).ask(Purpose::Hint, |rights| {
        rights.answer(&Who::Own, &get("pods"), Test::Authorizer, 0)
    });
    assert_eq!(as_a_hint, Answer::Yes);
}

#[test]
fn a_binding_to_a_wider_built_in_role_shows_that_a_narrower_is_held() {
    let answer = |cluster: Cluster, name| {
        let role = Key::new(RBAC_GROUP, "ClusterRole", &Scope::Cluster, name);
        kind_of(&cluster.ask(Purpose::Verdict, |rights| {
            rights.is_bound_to(&Who::Own, &role, &Scope::of("app"))
        }))
    };
    let mut edit = cluster_role("edit", "");
    edit["rules"] =
        json!([{"apiGroups": [""], "resources": ["replicationcontrollers"], "verbs": ["list"]}]);
    let editor = || Cluster::with(&[edit.clone(), bound_here("b", "edit")]);
    assert_eq!(
        answer(Cluster::with(&[bound_here("b", "edit")]), "view"),
        Is::Yes
    );
    assert_eq!(answer(editor().seeing(Sight::Nothing), "edit"), Is::Yes);
    assert_eq!(answer(editor(), "admin"), Is::Refused);
}
