//! The rights of an account that the caller may not be able to ask as.

use super::*;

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
