//! Each row is a cluster, and the answer for `get pods` once all of its changes have happened.

mod escalation;
mod gains;
mod losses;
mod workloads;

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
