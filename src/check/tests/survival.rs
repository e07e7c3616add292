//! Whether the grant of `get pods` through the binding `b` outlives the changes.

use serde_json::Value;

use super::cluster::*;
use crate::check::survival::{Survival, of_grant};
use crate::model::{Key, RBAC_GROUP, Scope, Who};

#[track_caller]
fn table<const ROWS: usize>(role: &str, rows: [(&str, Cluster, Survival); ROWS]) {
    let key = |kind, name| Key::new(RBAC_GROUP, kind, &Scope::Cluster, name);
    let grant = (key("ClusterRoleBinding", "b"), key("ClusterRole", role));
    for (name, cluster, expected) in rows {
        let (mut rounds, _) = cluster.rounds(|history| {
            of_grant(
                &history,
                &Who::Own,
                history.epoch(cluster.steps.len()),
                &grant,
                &get("pods"),
            )
        });
        assert_eq!(rounds.pop().unwrap(), expected, "{name}");
    }
}

#[test]
fn both_the_binding_and_the_role_must_still_serve() {
    let held = || Cluster::with(&[cluster_role("c", "pods"), bound_everywhere("b", "c")]);
    table(
        "c",
        [
            (
                "untouched and unread",
                held().seeing(Sight::Nothing),
                Survival::Kept,
            ),
            (
                "both written again",
                held().writing(&[cluster_role("c", "pods nodes"), bound_everywhere("b", "c")]),
                Survival::Kept,
            ),
            (
                "the rule is dropped",
                held().writing(&[cluster_role("c", "nodes")]),
                Survival::Lost,
            ),
            (
                "the subject changes",
                held().writing(&[to_someone_else(bound_everywhere("b", "c"))]),
                Survival::Lost,
            ),
            (
                "the role turns into an aggregated one",
                held().writing(&[gatherer("c", "")]),
                Survival::Unsure,
            ),
            (
                "either may be the release's",
                held().seeing(Sight::Nothing).replacing_the_release(),
                Survival::Unsure,
            ),
            ("neither is", held().replacing_the_release(), Survival::Kept),
        ],
    );
}

#[test]
fn a_built_in_role_is_no_releases() {
    let cluster = Cluster::with(&[bound_everywhere("b", "view")])
        .seeing(Sight::BindingsOnly)
        .replacing_the_release();
    table("view", [("unread", cluster, Survival::Kept)]);
}

#[test]
fn an_aggregated_role_may_lose_the_rule_with_a_member() {
    let with =
        |role: Value, was: Value, becomes: Value| Cluster::with(&[role, was]).writing(&[becomes]);
    let gathering = |was, becomes| with(gatherer("c", "pods"), was, becomes);
    let unread = |becomes| gathering(member("m", "pods"), becomes).seeing(Sight::Nothing);
    table(
        "c",
        [
            (
                "a member loses the rule",
                gathering(member("m", "pods"), member("m", "")),
                Survival::Unsure,
            ),
            (
                "a member loses its label",
                gathering(member("m", "pods"), cluster_role("m", "pods")),
                Survival::Unsure,
            ),
            (
                "a member stays",
                gathering(member("m", "pods"), member("m", "pods nodes")),
                Survival::Kept,
            ),
            (
                "it never had the rule",
                gathering(member("m", "nodes"), member("m", "")),
                Survival::Kept,
            ),
            (
                "it had no label",
                gathering(cluster_role("m", "pods"), cluster_role("m", "")),
                Survival::Kept,
            ),
            (
                "it is new",
                Cluster::with(&[gatherer("c", "pods")]).writing(&[member("m", "")]),
                Survival::Kept,
            ),
            (
                "the role gathers nothing",
                with(
                    cluster_role("c", "pods"),
                    member("m", "pods"),
                    member("m", ""),
                ),
                Survival::Kept,
            ),
            (
                "an unread member lacks it",
                unread(member("m", "")),
                Survival::Unsure,
            ),
            (
                "an unread member has it",
                unread(member("m", "pods")),
                Survival::Kept,
            ),
            (
                "an unread role is no member",
                unread(cluster_role("m", "")),
                Survival::Kept,
            ),
        ],
    );
    table(
        "rbac-preflight-me-1",
        [("the role of a fix", unread(member("m", "")), Survival::Kept)],
    );
    table(
        "cluster-admin",
        [(
            "a plain built-in role",
            unread(member("m", "")),
            Survival::Kept,
        )],
    );
}
