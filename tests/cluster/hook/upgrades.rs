//! RBAC that the release owns and no longer renders never counts as from elsewhere.

use serde_json::json;

use super::Release;
use crate::support::objects::rule;
use crate::support::{Cluster, Helm};

const OFF: &str = "--set rbac.create=false";
const WITHOUT_THE_HOOK: &str = "--set rbac-preflight.enabled=false";

#[test]
fn switching_rbac_off_is_stopped_until_the_same_rules_come_from_elsewhere() {
    for (helm, is_overridden) in [(Helm::V3, false), (Helm::V4, true)] {
        let mut release = Release::new(helm);
        let namespace = if is_overridden {
            release.add_namespace()
        } else {
            release.name.clone()
        };
        let release = release.installed_by("admin");
        let deploy =
            |flags| release.deploy(&format!("--set namespaceOverride={namespace} {flags}"));
        deploy("").exits(0);
        deploy(OFF).exits(1).says("deleted first");
        release.grant(&namespace, &release.name, "pods secrets");
        deploy(OFF).exits(0);
        deploy(OFF).exits(0);
        release.has_left_no_rbac();
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn a_dropped_cluster_role_binding_does_not_count() {
    for helm in Helm::BOTH {
        let release = Release::new(helm);
        release.deploy("--set rbac.clusterWide=true").exits(0);
        release
            .deploy("--set rbac.clusterWide=true,rbac.create=false")
            .exits(1)
            .says("cannot list pods cluster-wide");
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn a_cluster_role_binding_from_elsewhere_counts_on_every_upgrade() {
    for helm in Helm::BOTH {
        let release = Release::new(helm).installed_by("admin");
        let user = format!("system:serviceaccount:{0}:{0}", release.name);
        Cluster::shared().create_grant(&user, None, &json!([rule("list", "", "pods secrets")]));
        // With the agent, the hook has an account of its own.
        for flags in [
            "",
            "",
            "--set agent.enabled=true",
            "--set agent.enabled=true",
        ] {
            release
                .deploy(&format!("{OFF} {flags}"))
                .exits(0)
                .says("PASS");
        }
    }
}

#[test]
fn the_first_upgrade_with_the_hook_knows_what_the_release_owns() {
    for helm in Helm::BOTH {
        let owner = Release::new(helm);
        owner.deploy(WITHOUT_THE_HOOK).exits(0);
        owner.deploy(OFF).exits(1).says("deleted first");

        let guest = Release::new(helm).installed_by("edit");
        guest.grant(&guest.name, &guest.name, "pods secrets");
        guest.deploy(&format!("{OFF} {WITHOUT_THE_HOOK}")).exits(0);
        guest.deploy(OFF).exits(0).says("PASS");
    }
}

#[test]
fn an_upgrade_that_deletes_the_account_is_stopped() {
    let release = Release::new(Helm::V4);
    release.deploy("").exits(0);
    release
        .deploy("--set serviceAccount.create=false")
        .exits(1)
        .says("the upgrade deletes it");
}

#[test]
#[ignore = "make test-full runs it"]
fn a_job_that_cannot_tell_which_rbac_goes_away_is_refused() {
    let mut release = Release::new(Helm::V4);
    let moved = format!("--set namespaceOverride={}", release.add_namespace());
    release.deploy(&moved).exits(0);
    release
        .deploy(&format!("{moved} {OFF} --set rbac-preflight.hookRole=none"))
        .exits(1)
        .says("set hookRole=auto");
}
