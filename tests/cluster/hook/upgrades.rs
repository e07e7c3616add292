//! RBAC that the release owns and no longer renders never counts as from elsewhere.

use serde_json::json;

use super::{PENDING, Release, kubelet, needs};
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

fn lists_pods() -> String {
    format!(r#""serviceAccountName" .Release.Name {}"#, needs("pods"))
}

#[test]
fn an_include_that_is_not_told_what_stays_counts_none_of_the_releases_rbac() {
    for helm in Helm::BOTH {
        let release = Release::new(helm);
        release.includes(&[&lists_pods()]);
        release.deploy(WITHOUT_THE_HOOK).exits(0);
        release
            .deploy(OFF)
            .exits(1)
            .says("deleted first")
            .says("give the hook's include their files");
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn dropped_rbac_does_not_count_wherever_the_job_runs_and_whatever_it_may_look_up() {
    let blind = r#""hookRole" "none" "verifyServiceAccount" false"#;
    for (helm, is_moved, arguments, keeps_it) in [
        (Helm::V3, false, format!("{PENDING} {blind}"), 0),
        (Helm::V4, true, format!("{PENDING} {blind}"), 0),
        (Helm::V4, false, blind.into(), 1),
        (Helm::V3, true, String::new(), 1),
    ] {
        let mut release = Release::new(helm);
        let namespace = if is_moved {
            release.add_namespace()
        } else {
            release.name.clone()
        };
        release.includes(&[&format!(
            r#"{} "namespace" "{namespace}" {arguments}"#,
            lists_pods()
        )]);
        let deploy =
            |flags: &str| release.deploy(&format!("--set namespaceOverride={namespace} {flags}"));
        deploy(WITHOUT_THE_HOOK).exits(0);
        // The second attempt starts from the same deployed revision.
        for _ in 0..2 {
            deploy(OFF).exits(1).says("delete");
        }
        deploy("").exits(keeps_it);

        release.grant(&namespace, &release.name, "pods");
        deploy(&format!("{OFF} {WITHOUT_THE_HOOK}")).exits(0);
        deploy(OFF).exits(0).says("PASS");
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn a_record_in_a_config_map_is_read_too() {
    for helm in Helm::BOTH {
        let release = Release::new(helm);
        let deploy = |flags| {
            let helm = release
                .helm("upgrade --install --reset-values", flags)
                .env("HELM_DRIVER", "configmap");
            kubelet::during(&release.namespaces, || helm.run())
        };
        release.includes(&[&lists_pods()]);
        deploy(WITHOUT_THE_HOOK).0.exits(0);
        let (run, logs) = deploy(OFF);
        run.exits(1);
        assert!(logs.contains("deleted first"), "{logs}");
    }
}
