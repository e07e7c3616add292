//! What a change grants.

use super::*;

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
