//! The epochs and the invariants of a view.

use super::cluster::*;
use crate::check::history::Epoch;
use crate::check::rights::{Purpose, Rights};
use crate::check::timeline::Timeline;
use crate::model::{Rule, Scope, Who};
use crate::rbac::rules::Test;

/// The epoch of each moment.
fn epochs(cluster: &Cluster) -> Vec<Option<usize>> {
    let (mut rounds, _) = cluster.rounds(|history| {
        let timeline = Timeline::new(history);
        (0..=cluster.steps.len())
            .map(|moment| timeline.epoch(&Who::Own, moment).map(|Epoch(epoch)| epoch))
            .collect()
    });
    rounds.pop().unwrap()
}

#[test]
fn only_a_change_that_can_touch_the_identity_starts_an_epoch() {
    let others = [
        role("other", "pods"),
        to_someone_else(bound("other", "other")),
    ];
    assert_eq!(epochs(&Cluster::default().writing(&others)), [None; 3]);
    let mixed = Cluster::default()
        .writing(&[role("r", "pods")])
        .writing(&others)
        .writing(&[bound("b", "r")]);
    assert_eq!(epochs(&mixed), [None, Some(1), Some(1), Some(1), Some(4)]);
}

#[test]
fn a_live_role_matters_if_it_changes_or_may_not_be_read() {
    let rewritten = |live, new| Cluster::with(&[live]).writing(&[new]);
    assert_eq!(
        epochs(&rewritten(role("r", "pods"), role("r", "pods"))),
        [None, None]
    );
    assert_eq!(
        epochs(&rewritten(role("r", "pods"), role("r", "nodes"))),
        [None, Some(1)]
    );
    assert_eq!(
        epochs(&rewritten(role("r", "pods"), role("r", "pods")).seeing(Sight::Nothing)),
        [None, Some(1)]
    );
    assert_eq!(
        epochs(&rewritten(member("c", "pods"), member("c", "pods"))),
        [None, None]
    );
    assert_eq!(
        epochs(&rewritten(member("c", "pods"), cluster_role("c", "pods"))),
        [None, Some(1)]
    );
    let mut labelled = role("r", "pods");
    labelled["metadata"]["labels"]["version"] = "next".into();
    assert_eq!(
        epochs(&rewritten(role("r", "pods"), labelled)),
        [None, None]
    );
}

#[test]
fn pending_rbac_counts_from_the_start() {
    let pending = [bound("b", "r"), to_someone_else(bound("other", "r"))];
    assert_eq!(
        epochs(
            &Cluster::default()
                .with_pending(&pending)
                .writing(&[role("r", "pods")])
        ),
        [Some(2), Some(3)]
    );
    assert_eq!(
        epochs(&Cluster::default().with_pending(&pending[1..])),
        [Some(1)]
    );
    assert_eq!(
        epochs(&Cluster::default().replacing_the_release()),
        [Some(0)]
    );
}

/// The resources in `before` and in `after`, and whether something could not be read.
fn view(cluster: &Cluster) -> (String, String, bool) {
    let resources = |rules: &[Rule]| {
        rules
            .iter()
            .map(|rule| rule.resources.concat())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let (mut rounds, _) = cluster.rounds(|history| {
        let epoch = history.epoch(cluster.steps.len());
        let view = Timeline::new(history).view(&Who::Own, epoch, &Scope::of("app"));
        (
            resources(&view.before),
            resources(&view.after),
            view.missing.is_partial,
        )
    });
    rounds.pop().unwrap()
}

#[test]
fn a_view_has_a_rule_once_for_each_binding() {
    let cluster = Cluster::with(&[role("r", "pods"), bound("b", "r"), bound("b2", "r")])
        .deleting(bound("b2", "r"));
    assert_eq!(view(&cluster), ("pods pods".into(), "pods".into(), false));
}

#[test]
fn a_view_leaves_out_what_it_could_not_read_and_says_so() {
    let live = [
        role("r", "pods"),
        bound("b", "r"),
        role("r2", "nodes"),
        bound("b2", "r2"),
    ];
    let cluster = |sight| {
        Cluster::with(&live)
            .seeing(sight)
            .writing(&[bound("b", "r"), role("r", "services")])
    };
    assert_eq!(
        view(&cluster(Sight::All)),
        ("pods nodes".into(), "nodes services".into(), false)
    );
    assert_eq!(
        view(&cluster(Sight::ByName)),
        ("pods".into(), "services".into(), true)
    );
    assert_eq!(
        view(&cluster(Sight::Nothing)),
        (String::new(), "services".into(), true)
    );
}

#[test]
fn a_view_is_partial_if_an_aggregated_roles_members_may_not_be_listed() {
    let cluster = Cluster::default().seeing(Sight::BindingsOnly);
    let cluster = cluster.writing(&[
        gatherer("all", ""),
        member("m", "pods"),
        bound_here("b", "all"),
    ]);
    assert_eq!(view(&cluster), (String::new(), "pods".into(), true));
}

#[test]
fn a_chart_that_binds_only_its_own_accounts_costs_no_read() {
    let cluster = Cluster::default().writing(&[
        role("other", "pods"),
        to_someone_else(bound("other", "other")),
    ]);
    let (_, requests) = cluster.rounds(|history| {
        Rights::new(history, Purpose::Verdict).answer(&Who::Own, &get("pods"), Test::Authorizer, 2)
    });
    // The access review, and the rules review that would show a binding waiting for the new role.
    assert_eq!(requests, 2);
}

#[test]
fn the_changes_of_one_kind_end_at_the_next_kind() {
    let cluster = Cluster::default().writing(&[role("r", "pods"), bound("b", "r")]);
    let (rounds, _) = cluster.rounds(|history| {
        history
            .changed("Role", &Scope::of("app"), history.epoch(2))
            .len()
    });
    assert_eq!(rounds, [1]);
}

#[test]
fn nothing_is_asked_that_could_not_change_the_answer() {
    let requests = |cluster: Cluster| {
        let ask = |rights: Rights<'_>| rights.answer(&Who::Own, &get("pods"), Test::Authorizer, 0);
        cluster
            .rounds(|history| ask(Rights::new(history, Purpose::Verdict)))
            .1
    };
    let by_webhook = || Cluster::default().behind(Webhook::Allows);
    let others = [to_someone_else(bound("b", "r"))];
    // The access review and the two lists of bindings, which make a read by name needless.
    assert_eq!(requests(by_webhook().with_pending(&others)), 3);
    // The same, the binding by name, and two rules reviews, which show that no rule is there to be lost.
    assert_eq!(
        requests(
            by_webhook()
                .seeing(Sight::Nothing)
                .with_pending(&[&others[..], &[cluster_role("c", ""), member("m", "")]].concat())
        ),
        6
    );
}
