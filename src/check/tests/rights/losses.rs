//! What a change takes away, and what outlives it.

use super::*;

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
