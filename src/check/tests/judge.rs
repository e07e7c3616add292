//! Requirements over a cluster that allows `get` on pods, and on the one ConfigMap `a`.

use serde_json::json;

use super::cluster::*;
use crate::check::answer::Unmet;
use crate::check::judge::{Judge, Outcome};
use crate::check::rights::{Purpose, Rights};
use crate::model::Requirement::{
    self, All, Allowed, Any, Either, ForSomeName, Held, InSomeNamespace, PartOf, Unverifiable,
};
use crate::model::{Permission, Scope, Who};

fn cluster() -> Cluster {
    let mut role = role("r", "pods configmaps");
    role["rules"][1]["resourceNames"] = json!(["a"]);
    Cluster::with(&[role, bound("b", "r")])
}

fn allowed(resource: &str) -> Requirement {
    Allowed(get(resource))
}

fn held(resource: &str) -> Requirement {
    Held([get(resource).access].into(), Scope::of("app"))
}

fn unseen() -> Requirement {
    Unverifiable("unseen".into())
}

fn any<const N: usize>(options: [Requirement; N], grant: usize) -> Requirement {
    Any {
        options: options.into(),
        grant,
    }
}

/// Such as `refused nodes => nodes|secrets`: the gaps, and then each choice with its options.
fn spell(outcome: &Outcome) -> String {
    let gaps = outcome.gaps.iter().map(|gap| {
        let kind = match gap.unmet {
            Unmet::Refused(_) => "refused",
            Unmet::Unverified(_) => "unverified",
            Unmet::Failed(_) => "failed",
        };
        format!(
            "{kind} {}",
            gap.permission
                .as_ref()
                .map_or("?", |permission| &permission.resource)
        )
    });
    let option = |all: &Vec<Permission>| {
        all.iter()
            .map(|one| one.resource.as_str())
            .collect::<Vec<_>>()
            .join("+")
    };
    let choices = outcome
        .choices
        .iter()
        .map(|choice| choice.iter().map(option).collect::<Vec<_>>().join("|"));
    let (gaps, choices) = (
        gaps.collect::<Vec<_>>().join(", "),
        choices.collect::<Vec<_>>().join(", "),
    );
    if outcome.is_met() {
        "met".into()
    } else {
        format!("{gaps} => {choices}").trim_end().into()
    }
}

fn judge(rights: Option<&Rights<'_>>, requirement: &Requirement) -> Outcome {
    Judge {
        rights,
        who: &Who::Own,
        moment: 0,
    }
    .of(requirement)
}

#[track_caller]
fn table<const ROWS: usize>(cluster: &Cluster, rows: [(Requirement, &str); ROWS]) {
    for (requirement, expected) in rows {
        let outcome = cluster.ask(Purpose::Verdict, |rights| judge(Some(rights), &requirement));
        assert_eq!(spell(&outcome), expected, "{requirement:?}");
    }
}

#[test]
fn all_needs_each() {
    table(
        &cluster(),
        [
            (Requirement::NOTHING, "met"),
            (
                All(vec![
                    allowed("pods"),
                    held("pods"),
                    PartOf(get("configmaps")),
                ]),
                "met",
            ),
            (
                All(vec![allowed("nodes"), allowed("pods"), held("secrets")]),
                "refused nodes, refused secrets => nodes, secrets",
            ),
            (All(vec![allowed("pods"), unseen()]), "unverified ? =>"),
        ],
    );
}

#[test]
fn any_needs_one_explains_the_first_and_grants_the_chosen() {
    table(
        &cluster(),
        [
            (any([allowed("nodes"), allowed("pods")], 0), "met"),
            (
                any([allowed("nodes"), allowed("secrets"), allowed("pods")], 0),
                "met",
            ),
            (
                any([allowed("nodes"), allowed("secrets")], 0),
                "refused nodes => nodes|secrets",
            ),
            (
                any([allowed("nodes"), allowed("secrets")], 1),
                "refused nodes => secrets|nodes",
            ),
            (
                any(
                    [
                        All(vec![allowed("nodes"), allowed("events")]),
                        allowed("secrets"),
                    ],
                    0,
                ),
                "refused nodes, refused events => nodes+events|secrets",
            ),
            (
                any([unseen(), allowed("secrets")], 1),
                "unverified secrets => secrets",
            ),
            (
                any([unseen(), allowed("secrets"), allowed("nodes")], 1),
                "unverified secrets => secrets|nodes",
            ),
            (any([unseen(), allowed("secrets")], 0), "unverified ? =>"),
            (
                any(
                    [All(vec![allowed("nodes"), unseen()]), allowed("secrets")],
                    1,
                ),
                "refused nodes => secrets",
            ),
        ],
    );
}

#[test]
fn either_is_refused_only_if_every_branch_is() {
    table(
        &cluster(),
        [
            (Either(vec![allowed("pods"), Requirement::NOTHING]), "met"),
            (
                Either(vec![allowed("nodes"), allowed("secrets")]),
                "refused nodes, refused secrets => nodes, secrets",
            ),
            (
                Either(vec![allowed("nodes"), allowed("pods")]),
                "unverified nodes => nodes",
            ),
        ],
    );
}

#[test]
fn what_is_not_known_yet_is_refused_only_if_nothing_could_meet_it() {
    table(
        &cluster(),
        [
            (ForSomeName(allowed("pods").into()), "met"),
            (
                ForSomeName(allowed("configmaps").into()),
                "unverified configmaps => configmaps",
            ),
            (
                ForSomeName(allowed("secrets").into()),
                "refused secrets => secrets",
            ),
            (
                InSomeNamespace(allowed("secrets").into()),
                "unverified secrets => secrets",
            ),
        ],
    );
}

#[test]
fn a_failed_review_is_never_a_refusal_and_gets_no_grant() {
    table(
        &cluster().behind(Webhook::Fails),
        [
            (allowed("pods"), "failed pods =>"),
            (
                any([held("nodes"), allowed("secrets")], 0),
                "failed nodes =>",
            ),
            (
                any([held("nodes"), allowed("secrets"), unseen()], 0),
                "failed nodes =>",
            ),
            (any([held("pods"), allowed("secrets")], 0), "met"),
            (InSomeNamespace(allowed("pods").into()), "failed pods =>"),
            (
                All(vec![held("nodes"), allowed("pods")]),
                "refused nodes, failed pods => nodes",
            ),
        ],
    );
}

#[test]
fn with_no_rights_everything_that_a_fix_would_grant_is_listed() {
    let requirement = All(vec![
        any([allowed("nodes"), allowed("pods")], 1),
        ForSomeName(allowed("secrets").into()),
    ]);
    assert_eq!(
        spell(&judge(None, &requirement)),
        "refused pods, refused secrets => pods, secrets"
    );
}

#[test]
fn a_missing_fact_is_pending_and_never_met() {
    let requirements = [
        allowed("pods"),
        All(vec![allowed("pods"), allowed("pods"), Requirement::NOTHING]),
        any([unseen(), allowed("pods")], 1),
    ];
    for requirement in requirements {
        let (rounds, _) = cluster()
            .rounds(|history| judge(Some(&Rights::new(history, Purpose::Verdict)), &requirement));
        assert!(
            rounds[0].is_pending && !rounds[0].is_met() && rounds[0].gaps.is_empty(),
            "{requirement:?}"
        );
    }
}

#[test]
fn options_up_to_the_granted_one_are_asked_together_and_the_rest_after_them() {
    let cost = |requirement: Requirement| {
        let (rounds, requests) = cluster()
            .rounds(|history| judge(Some(&Rights::new(history, Purpose::Verdict)), &requirement));
        (rounds.len() - 1, requests)
    };
    let options = || [allowed("nodes"), allowed("pods"), allowed("secrets")];
    assert_eq!(cost(any(options(), 0)), (2, 2));
    assert_eq!(cost(any(options(), 1)), (1, 2));
    assert_eq!(cost(any(options(), 2)), (1, 3));
    let last_is_allowed = [allowed("nodes"), allowed("secrets"), allowed("pods")];
    assert_eq!(cost(any(last_is_allowed, 1)), (2, 3));
}
