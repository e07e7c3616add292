//! Each row is a cluster, and the answer for `get pods` once all of its changes have happened.

use serde_json::{Value, json};

use super::cluster::*;
use crate::check::answer::{Answer, Unmet};
use crate::check::rights::{Purpose, Rights};
use crate::model::{Access, Key, Permission, RBAC_GROUP, Scope, Who};
use crate::rbac::rules::Test;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Is {
    Yes,
    Refused,
    /// Refused, with a hint that says why.
    Explained,
    Unverified,
    Failed,
    Pending,
}

fn kind_of(answer: &Answer) -> Is {
    match answer {
        Answer::Yes => Is::Yes,
        Answer::No(Unmet::Refused(None)) => Is::Refused,
        Answer::No(Unmet::Refused(Some(_))) => Is::Explained,
        Answer::No(Unmet::Unverified(_)) => Is::Unverified,
        Answer::No(Unmet::Failed(_)) => Is::Failed,
        Answer::Pending => Is::Pending,
    }
}

fn workload() -> Who {
    Who::User(ME.into())
}

fn answer_to(cluster: &Cluster, permission: &Permission, test: Test) -> Is {
    kind_of(&cluster.ask(Purpose::Verdict, |rights| {
        rights.answer(&Who::Own, permission, test, cluster.steps.len())
    }))
}

#[track_caller]
fn table<const ROWS: usize>(rows: [(&str, Cluster, Is); ROWS]) {
    for (name, cluster, expected) in rows {
        assert_eq!(
            answer_to(&cluster, &get("pods"), Test::Authorizer),
            expected,
            "{name}"
        );
    }
}

fn reader() -> [Value; 2] {
    [role("r", "pods"), bound("b", "r")]
}

/// The same rule twice, through two roles and two bindings.
fn two_readers() -> Cluster {
    Cluster::with(&[
        role("r", "pods"),
        bound("b", "r"),
        role("r2", "pods"),
        bound("b2", "r2"),
    ])
}

#[test]
fn with_no_change_the_server_decides() {
    table([
        ("granted", Cluster::with(&reader()), Is::Yes),
        (
            "not granted",
            Cluster::with(&[role("r", "pods")]),
            Is::Refused,
        ),
        (
            "a webhook allows",
            Cluster::default().behind(Webhook::Allows),
            Is::Yes,
        ),
        (
            "a webhook denies",
            Cluster::with(&reader()).behind(Webhook::Denies),
            Is::Explained,
        ),
        (
            "a webhook fails",
            Cluster::with(&reader()).behind(Webhook::Fails),
            Is::Failed,
        ),
    ]);
}

#[test]
fn a_change_can_grant() {
    let unread_role = || {
        Cluster::with(&[role("r", "pods")])
            .seeing(Sight::BindingsOnly)
            .writing(&[bound("b", "r")])
    };
    table([
        (
            "a role and its binding",
            Cluster::default().writing(&reader()),
            Is::Yes,
        ),
        (
            "pending ones",
            Cluster::default().with_pending(&reader()),
            Is::Yes,
        ),
        (
            "with nothing readable",
            Cluster::default().seeing(Sight::Nothing).writing(&reader()),
            Is::Yes,
        ),
        (
            "a binding to a live role",
            Cluster::with(&[role("r", "pods")]).writing(&[bound("b", "r")]),
            Is::Yes,
        ),
        (
            "the role of a live binding",
            Cluster::with(&[bound("b", "r")]).writing(&[role("r", "pods")]),
            Is::Yes,
        ),
        (
            "the same, unlisted",
            Cluster::with(&[bound("b", "r")])
                .seeing(Sight::ByName)
                .writing(&[role("r", "pods")]),
            Is::Yes,
        ),
        (
            "a rule added",
            Cluster::with(&[role("r", ""), bound("b", "r")]).writing(&[role("r", "pods")]),
            Is::Yes,
        ),
        (
            "cluster-wide",
            Cluster::default().writing(&[cluster_role("c", "pods"), bound_everywhere("b", "c")]),
            Is::Yes,
        ),
        (
            "an unread built-in role",
            Cluster::default()
                .seeing(Sight::Nothing)
                .writing(&[bound_here("b", "view")]),
            Is::Yes,
        ),
        (
            "another rule",
            Cluster::default().writing(&[role("r", "nodes"), bound("b", "r")]),
            Is::Refused,
        ),
        (
            "someone else",
            Cluster::default().writing(&[role("r", "pods"), to_someone_else(bound("b", "r"))]),
            Is::Refused,
        ),
        (
            "a role that is absent",
            Cluster::default().writing(&[bound("b", "r")]),
            Is::Refused,
        ),
        (
            "deleted again",
            Cluster::default()
                .writing(&reader())
                .deleting(bound("b", "r")),
            Is::Refused,
        ),
        ("a role that may not be read", unread_role(), Is::Unverified),
        (
            "but a webhook denies",
            Cluster::default()
                .behind(Webhook::Denies)
                .writing(&reader()),
            Is::Unverified,
        ),
        (
            "a failed review",
            Cluster::default().behind(Webhook::Fails).writing(&reader()),
            Is::Failed,
        ),
    ]);
}

#[test]
fn a_namesake_of_another_kind_is_not_the_missing_role() {
    let waiting_for = |binding: Value| Cluster::with(&[binding]).seeing(Sight::ByName);
    table([
        (
            "a ClusterRole",
            waiting_for(bound_here("b", "r")).writing(&[cluster_role("r", "pods")]),
            Is::Yes,
        ),
        (
            "another kind",
            waiting_for(bound_here("b", "r")).writing(&[role("r", "pods")]),
            Is::Refused,
        ),
        (
            "another name",
            waiting_for(bound("b", "other")).writing(&[role("r", "pods")]),
            Is::Refused,
        ),
    ]);
}

#[test]
fn what_rbac_allows_already_is_not_gained() {
    let more = [role("r2", "pods"), bound("b2", "r2")];
    let refusing = Cluster {
        refuses_all: true,
        ..Cluster::with(&reader())
    };
    let refusing_and_unsure = Cluster {
        refuses_all: true,
        ..Cluster::with(&[bound("b", "r")])
    };
    table([
        (
            "something else refuses",
            refusing.writing(&more),
            Is::Refused,
        ),
        (
            "a webhook denies",
            Cluster::with(&reader())
                .behind(Webhook::Denies)
                .writing(&more),
            Is::Explained,
        ),
        (
            "an unread role that was bound before",
            refusing_and_unsure
                .seeing(Sight::BindingsOnly)
                .writing(&[bound("b2", "r")]),
            Is::Refused,
        ),
    ]);
}

#[test]
fn a_pending_role_with_no_binding_may_serve_an_unlisted_one() {
    let unlisted = || Cluster::with(&[role("r", "")]).seeing(Sight::ByName);
    table([
        (
            "it may",
            unlisted().with_pending(&[role("r", "pods")]),
            Is::Unverified,
        ),
        (
            "not for another rule",
            unlisted().with_pending(&[role("r", "nodes")]),
            Is::Refused,
        ),
        (
            "not if the bindings are known",
            unlisted()
                .seeing(Sight::All)
                .with_pending(&[role("r", "pods")]),
            Is::Refused,
        ),
        (
            "not if it brings its own",
            unlisted().with_pending(&[role("r", "pods"), to_someone_else(bound("b", "r"))]),
            Is::Refused,
        ),
        (
            "not for a command's role",
            unlisted().writing(&[role("r", "pods")]),
            Is::Refused,
        ),
    ]);
}

#[test]
fn an_unread_built_in_role_may_gather_custom_resources_only() {
    let cluster = Cluster::default()
        .seeing(Sight::Nothing)
        .writing(&[bound_here("b", "view")]);
    let custom = Access::new("get", "example.com", "widgets").within(&Scope::of("app"));
    assert_eq!(
        answer_to(&cluster, &custom, Test::Authorizer),
        Is::Unverified
    );
    assert_eq!(
        answer_to(&cluster, &get("secrets"), Test::Authorizer),
        Is::Refused
    );
}

#[test]
fn a_change_can_take_away() {
    let held = || Cluster::with(&reader());
    let of_the_release = || Cluster::with(&reader().map(released)).replacing_the_release();
    let mut kept = reader().map(released);
    kept.iter_mut().for_each(|object| {
        object["metadata"]["annotations"]["helm.sh/resource-policy"] = "keep".into()
    });
    table([
        (
            "the binding is deleted",
            held().deleting(bound("b", "r")),
            Is::Explained,
        ),
        (
            "the role is deleted",
            held().deleting(role("r", "pods")),
            Is::Explained,
        ),
        (
            "the rule is dropped",
            held().writing(&[role("r", "nodes")]),
            Is::Explained,
        ),
        (
            "the subject changes",
            held().writing(&[to_someone_else(bound("b", "r"))]),
            Is::Explained,
        ),
        (
            "by a pending role",
            held().with_pending(&[role("r", "")]),
            Is::Explained,
        ),
        (
            "with nothing readable",
            held().seeing(Sight::Nothing).deleting(bound("b", "r")),
            Is::Explained,
        ),
        ("the release goes", of_the_release(), Is::Explained),
        (
            "only its role goes",
            Cluster::with(&[released(role("r", "pods")), bound("b", "r")]).replacing_the_release(),
            Is::Explained,
        ),
        (
            "the release keeps it",
            Cluster::with(&kept).replacing_the_release(),
            Is::Yes,
        ),
        (
            "the release has it again",
            of_the_release().with_pending(&reader()),
            Is::Yes,
        ),
        (
            "it is not the release's",
            held().replacing_the_release(),
            Is::Yes,
        ),
        (
            "the release may not be read",
            of_the_release().seeing(Sight::Nothing),
            Is::Unverified,
        ),
        (
            "the rule stays",
            held().writing(&[role("r", "pods nodes")]),
            Is::Yes,
        ),
        (
            "a webhook has a say",
            held().behind(Webhook::Silent).deleting(bound("b", "r")),
            Is::Unverified,
        ),
        (
            "only a webhook allows it",
            Cluster::default()
                .behind(Webhook::Allows)
                .with_pending(&[role("r", "")]),
            Is::Yes,
        ),
        (
            "the same, unread",
            Cluster::default()
                .behind(Webhook::Allows)
                .seeing(Sight::Nothing)
                .with_pending(&[role("r", "")]),
            Is::Yes,
        ),
    ]);
}

#[test]
fn a_second_grant_outlives_the_change_even_unseen() {
    let other_words = {
        let mut wider = role("r2", "pods");
        wider["rules"][0]["verbs"] = json!(["get", "list"]);
        Cluster::with(&[role("r", "pods"), bound("b", "r"), wider, bound("b2", "r2")])
    };
    let unread_twins = || two_readers().seeing(Sight::Nothing);
    table([
        (
            "it is seen",
            two_readers().deleting(bound("b", "r")),
            Is::Yes,
        ),
        (
            "its rule has other words",
            other_words.seeing(Sight::ByName).deleting(bound("b", "r")),
            Is::Yes,
        ),
        (
            "the review names it",
            two_readers()
                .seeing(Sight::ByName)
                .deleting(bound("b2", "r2")),
            Is::Yes,
        ),
        (
            "the review names the lost one",
            two_readers()
                .seeing(Sight::ByName)
                .deleting(bound("b", "r")),
            Is::Unverified,
        ),
        (
            "the same, unread",
            unread_twins().deleting(bound("b", "r")),
            Is::Unverified,
        ),
        (
            "both go",
            two_readers()
                .seeing(Sight::ByName)
                .deleting(bound("b", "r"))
                .deleting(bound("b2", "r2")),
            Is::Explained,
        ),
        (
            "a webhook answers first",
            unread_twins()
                .behind(Webhook::Allows)
                .deleting(bound("b", "r")),
            Is::Yes,
        ),
    ]);
}

#[test]
fn an_aggregated_role_follows_its_members() {
    let empty = || Cluster::with(&[gatherer("all", ""), bound_everywhere("b", "all")]);
    let filled = || {
        Cluster::with(&[
            gatherer("all", "pods"),
            member("m", "pods"),
            bound_everywhere("b", "all"),
        ])
    };
    let hand_filled = Cluster::with(&[gatherer("all", "pods"), bound_everywhere("b", "all")]);
    let new = |role: Value| Cluster::default().with_pending(&[role, bound_everywhere("b", "all")]);
    table([
        (
            "a member comes",
            empty().with_pending(&[member("m", "pods")]),
            Is::Yes,
        ),
        (
            "a member loses the rule",
            filled().writing(&[member("m", "nodes")]),
            Is::Explained,
        ),
        (
            "a member loses its label",
            filled().writing(&[cluster_role("m", "pods")]),
            Is::Explained,
        ),
        (
            "the same, unread",
            filled()
                .seeing(Sight::Nothing)
                .writing(&[member("m", "nodes")]),
            Is::Unverified,
        ),
        (
            "the same, unlisted",
            filled()
                .seeing(Sight::ByName)
                .writing(&[cluster_role("m", "pods")]),
            Is::Unverified,
        ),
        (
            "no member changes",
            hand_filled.with_pending(&[cluster_role("other", "")]),
            Is::Yes,
        ),
        (
            "with no member its own rules stand",
            new(gatherer("all", "pods")),
            Is::Yes,
        ),
        (
            "a member overwrites them",
            new(gatherer("all", "pods"))
                .writing(&[member("m", "nodes"), bound_everywhere("b", "all")]),
            Is::Refused,
        ),
        (
            "its members may not be listed",
            new(gatherer("all", "")).seeing(Sight::ByName),
            Is::Unverified,
        ),
        (
            "the members of a live one",
            empty()
                .seeing(Sight::BindingsOnly)
                .writing(&[member("m", "nodes")]),
            Is::Refused,
        ),
    ]);
}

#[test]
fn a_workload_gains_what_is_gathered_into_its_live_role() {
    let cluster = Cluster::with(&[gatherer("all", ""), bound_everywhere("b", "all")])
        .writing(&[member("m", "pods")]);
    let answer = cluster.ask(Purpose::Workload, |rights| {
        rights.answer(&workload(), &get("pods"), Test::Authorizer, 1)
    });
    assert_eq!(answer, Answer::Yes);
}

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
fn a_change_counts_only_from_its_moment() {
    let cluster = Cluster::default()
        .writing(&reader())
        .deleting(role("r", "pods"));
    let at = |moment| {
        kind_of(&cluster.ask(Purpose::Verdict, |rights| {
            rights.answer(&Who::Own, &get("pods"), Test::Authorizer, moment)
        }))
    };
    assert_eq!(
        [0, 1, 2, 3].map(at),
        [Is::Refused, Is::Refused, Is::Yes, Is::Refused]
    );
    let changes = |cluster: &Cluster, from, to| {
        cluster.ask(Purpose::Verdict, |rights| {
            rights.changes_between(&Who::Own, from, to)
        })
    };
    assert!(changes(&cluster, 0, 2) && !changes(&cluster, 2, 2));
    assert!(!changes(
        &Cluster {
            is_superuser: true,
            ..cluster
        },
        0,
        2
    ));
}

#[test]
fn no_round_gives_an_answer_that_a_later_one_takes_back() {
    for cluster in [
        Cluster::with(&reader()).deleting(bound("b", "r")),
        two_readers()
            .seeing(Sight::ByName)
            .deleting(bound("b", "r")),
        Cluster::with(&reader().map(released))
            .replacing_the_release()
            .seeing(Sight::ByName),
        Cluster::with(&[
            gatherer("all", "pods"),
            member("m", "pods"),
            bound_everywhere("b", "all"),
        ])
        .writing(&[member("m", "")]),
    ] {
        let ask = |rights: Rights<'_>| {
            kind_of(&rights.answer(
                &Who::Own,
                &get("pods"),
                Test::Authorizer,
                cluster.steps.len(),
            ))
        };
        let (mut rounds, _) = cluster.rounds(|history| ask(Rights::new(history, Purpose::Verdict)));
        assert_ne!(rounds.pop(), Some(Is::Yes));
        assert!(
            rounds.iter().all(|round| *round == Is::Pending),
            "{rounds:?}"
        );
    }
}

#[test]
fn a_workload_that_may_not_be_impersonated_is_judged_by_reading() {
    let answer = |cluster: Cluster, purpose| {
        let cluster = Cluster {
            may_not_impersonate: true,
            ..cluster
        };
        kind_of(&cluster.ask(purpose, |rights| {
            rights.answer(
                &workload(),
                &get("pods"),
                Test::Authorizer,
                cluster.steps.len(),
            )
        }))
    };
    assert_eq!(answer(Cluster::with(&reader()), Purpose::Workload), Is::Yes);
    assert_eq!(
        answer(
            Cluster::with(&reader()).deleting(bound("b", "r")),
            Purpose::Workload
        ),
        Is::Refused
    );
    assert_eq!(
        answer(
            Cluster::with(&reader()).seeing(Sight::BindingsOnly),
            Purpose::Workload
        ),
        Is::Unverified
    );
    assert_eq!(
        answer(
            Cluster::default().seeing(Sight::Nothing).writing(&reader()),
            Purpose::Workload
        ),
        Is::Yes
    );
    assert_eq!(
        answer(Cluster::with(&reader()), Purpose::Verdict),
        Is::Failed
    );
}

#[test]
fn the_rules_stand_in_for_a_review_only_for_a_hint_and_only_if_complete() {
    let answer = |cluster: &Cluster, purpose| {
        kind_of(&cluster.ask(purpose, |rights| {
            rights.answer(&workload(), &get("pods"), Test::Authorizer, 0)
        }))
    };
    let refusing = Cluster {
        refuses_all: true,
        ..Cluster::with(&reader())
    };
    assert_eq!(answer(&refusing, Purpose::Hint), Is::Yes);
    assert_eq!(answer(&refusing, Purpose::Workload), Is::Refused);
    assert_eq!(
        answer(&Cluster::default().behind(Webhook::Allows), Purpose::Hint),
        Is::Yes
    );
}

#[test]
fn a_part_of_a_wildcard_is_held_beyond_the_defaults_only() {
    let answer = |cluster: Cluster| {
        let anything = Access::new("*", "*", "*").within(&Scope::of("app"));
        kind_of(&cluster.ask(Purpose::Workload, |rights| {
            rights.holds_part_of(&workload(), &anything, cluster.steps.len())
        }))
    };
    let blind = |cluster: Cluster| Cluster {
        may_not_impersonate: true,
        ..cluster
    };
    let mut basic = cluster_role("basic", "");
    basic["rules"] = json!([{"apiGroups": ["authorization.k8s.io"], "resources": ["selfsubjectaccessreviews"], "verbs": ["create"]}]);
    assert_eq!(answer(Cluster::with(&reader())), Is::Yes);
    assert_eq!(
        answer(Cluster::with(&[basic, bound_everywhere("b", "basic")])),
        Is::Refused
    );
    assert_eq!(answer(Cluster::default().writing(&reader())), Is::Yes);
    assert_eq!(
        answer(Cluster::with(&reader()).deleting(bound("b", "r"))),
        Is::Refused
    );
    assert_eq!(
        answer(
            Cluster::with(&reader())
                .seeing(Sight::Nothing)
                .writing(&[bound("b2", "absent")])
        ),
        Is::Yes
    );
    assert_eq!(
        answer(
            Cluster::default()
                .seeing(Sight::Nothing)
                .writing(&[bound("b2", "absent")])
        ),
        Is::Refused
    );
    assert_eq!(answer(blind(Cluster::with(&reader()))), Is::Yes);
    assert_eq!(answer(blind(Cluster::default())), Is::Refused);
    assert_eq!(
        answer(blind(Cluster::with(&reader()).seeing(Sight::Nothing))),
        Is::Unverified
    );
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

#[test]
fn a_gain_that_is_not_sure_does_not_excuse_a_refusal_of_what_rbac_allows() {
    let cluster = Cluster {
        refuses_all: true,
        ..Cluster::with(&[bound("b", "r"), role("r", "pods")])
    };
    let cluster = cluster.seeing(Sight::ByName).writing(&[
        bound("b", "r"),
        gatherer("all", ""),
        bound_here("b2", "all"),
    ]);
    assert_eq!(
        answer_to(&cluster, &get("pods"), Test::Authorizer),
        Is::Refused
    );
}
