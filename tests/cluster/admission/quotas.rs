//! How a whole command adds up against a quota.

use serde_json::{Value, json};

use super::judge::await_admission;
use super::*;
use crate::support::chart;

const UPGRADE: &str = "--installer kubectl --action upgrade";
const WARNED: [&str; 1] = ["warning quota-exceeded"];
const EXCEEDED: [&str; 1] = ["error quota-exceeded"];

fn asking(workload: Value, cpu: &str) -> Value {
    running(workload, json!({"resources": {"requests": {"cpu": cpu}}}))
}

fn database(replicas: u32, storage: &str) -> Value {
    let spec = json!({"replicas": replicas, "volumeClaimTemplates": [claim("data", storage)]});
    with(workload("StatefulSet", "db"), "/spec", spec)
}

#[test]
fn replicas_add_up_and_a_daemon_set_or_cron_job_is_one_pod() {
    let tenant = Tenant::new("");
    tenant.limit(
        json!({"requests.cpu": "1"}),
        json!({"requests.cpu": "500m"}),
    );
    let nightly = json!({"spec": {"schedule": "@daily", "jobTemplate": {"spec": asking(job("a"), "100m")["spec"]}}});
    let objects = |replicas| {
        [
            asking(deployment(replicas), "100m"),
            asking(workload("DaemonSet", "agent"), "100m"),
            object("batch/v1", "CronJob", "nightly", nightly.clone()),
        ]
    };
    assert_eq!(tenant.finds("", &objects(3)), NOTHING);
    let report = check(&tenant.admin(), "", &objects(4)).report(1);
    assert_eq!(found(&report), EXCEEDED);
    report.mentions("allows 1 of requests.cpu, with 500m in use, and this would make it 1100m: 400m for Deployment web");
}

#[test]
fn a_quota_without_a_status_has_nothing_in_use() {
    let tenant = Tenant::new("");
    let quota = object(
        "v1",
        "ResourceQuota",
        "team",
        json!({"spec": {"hard": {"pods": 2, "count/jobs.batch": 1}}}),
    );
    tenant
        .cluster
        .create(&tenant.path("resourcequotas"), &quota);
    assert_eq!(tenant.finds(KUBECTL, &[deployment(1), job("a")]), NOTHING);
    assert_eq!(tenant.finds(KUBECTL, &[deployment(3)]), EXCEEDED);
    assert_eq!(tenant.finds(KUBECTL, &[job("a"), job("b")]), EXCEEDED);
}

#[test]
fn hook_pods_count_one_at_a_time_beside_what_runs_by_then() {
    let tenant = Tenant::new("");
    tenant.limit(json!({"pods": 1}), json!({}));
    let finds = |event: &str| {
        tenant.finds(
            "",
            &[
                job("a").hook("pre-install"),
                pod("b").hook("pre-install"),
                job("c").hook(event),
                deployment(1),
            ],
        )
    };
    assert_eq!(finds("pre-install"), NOTHING);
    assert_eq!(finds("post-install"), EXCEEDED);
}

#[test]
fn an_upgrade_counts_the_difference() {
    let tenant = Tenant::new("");
    tenant.apply(&[asking(deployment(2), "200m")]);
    tenant.await_pods(2);
    tenant.limit(
        json!({"requests.cpu": "1"}),
        json!({"requests.cpu": "800m"}),
    );
    let finds = |replicas, cpu| tenant.finds(UPGRADE, &[asking(deployment(replicas), cpu)]);
    assert_eq!(finds(3, "200m"), NOTHING);
    assert_eq!(finds(1, "400m"), NOTHING);
    assert_eq!(finds(1, "600m"), WARNED);
    assert_eq!(finds(4, "200m"), EXCEEDED);
    assert_eq!(finds(2, "301m"), EXCEEDED);
}

#[test]
fn a_live_workload_that_is_over_the_quota_only_warns() {
    let tenant = Tenant::new("");
    tenant.apply(&[deployment(3)]);
    tenant.await_pods(3);
    tenant.limit(json!({"pods": 2}), json!({"pods": 3}));
    assert_eq!(tenant.finds(UPGRADE, &[deployment(3)]), WARNED);
}

#[test]
fn a_quota_that_is_below_its_use_admits_no_replacement() {
    let tenant = Tenant::new("");
    let strategy = json!({"strategy": {"type": "Recreate"}});
    let live = with(deployment(1), "/spec", strategy);
    tenant.apply(std::slice::from_ref(&live));
    tenant.await_pods(1);
    tenant.limit(json!({"pods": 2}), json!({"pods": 3}));
    await_admission(tenant.cluster);
    let next = [running(live.clone(), json!({"image": "next"}))];
    assert_eq!(tenant.finds(UPGRADE, &[live]), NOTHING);
    assert_eq!(tenant.finds(UPGRADE, &next), EXCEEDED);
    let status = json!({"status": {"used": {"pods": 2}}});
    tenant.patch(&tenant.path("resourcequotas/team/status"), &status);
    assert_eq!(tenant.finds(UPGRADE, &next), NOTHING);
    // Two in use is also what the quota controller would leave of three, once the old pod has gone.
    tenant.apply(&next);
    tenant.await_status("exceeded quota");
}

#[test]
fn kubectl_exits_0_while_a_pod_is_refused_and_that_pod_frees_nothing() {
    let tenant = Tenant::new("");
    tenant.limit(json!({"pods": 3}), json!({"pods": 1}));
    await_admission(tenant.cluster);
    assert_eq!(tenant.finds(KUBECTL, &[deployment(2)]), NOTHING);
    assert_eq!(tenant.finds(KUBECTL, &[deployment(3)]), EXCEEDED);
    tenant.apply(&[deployment(3)]);
    tenant.await_pods(2);
    tenant.await_status("exceeded quota");
    let next = running(deployment(3), json!({"image": "next"}));
    assert_eq!(tenant.finds(UPGRADE, &[next]), EXCEEDED);
}

#[test]
fn a_rollout_with_no_room_for_one_more_pod_warns() {
    let tenant = Tenant::new("");
    tenant.limit(json!({"pods": 1}), json!({}));
    await_admission(tenant.cluster);
    tenant.apply(&[deployment(1)]);
    tenant.await_pods(1);
    let next = |strategy: Value| {
        let next = running(deployment(1), json!({"image": "next"}));
        [with(next, "/spec", json!({"strategy": strategy}))]
    };
    assert_eq!(tenant.finds(UPGRADE, &[deployment(1)]), NOTHING);
    let yielding = json!({"rollingUpdate": {"maxUnavailable": 1}});
    assert_eq!(tenant.finds(UPGRADE, &next(yielding)), NOTHING);
    assert_eq!(tenant.finds(UPGRADE, &next(json!({}))), WARNED);
    tenant.apply(&next(json!({})));
    tenant.await_status("exceeded quota");
}

#[test]
fn a_changed_template_may_take_one_more_replica_set() {
    let tenant = Tenant::new("");
    tenant.limit(json!({"count/replicasets.apps": 1}), json!({}));
    await_admission(tenant.cluster);
    tenant.apply(&[deployment(1)]);
    tenant.await_pods(1);
    assert_eq!(tenant.finds(UPGRADE, &[deployment(2)]), NOTHING);
    let next = [running(deployment(1), json!({"image": "next"}))];
    let paused = with(next[0].clone(), "/spec", json!({"paused": true}));
    assert_eq!(tenant.finds(UPGRADE, &[paused]), NOTHING);
    assert_eq!(tenant.finds(UPGRADE, &next), ["unknown quota-exceeded"]);
    tenant.apply(&next);
    tenant.await_status("exceeded quota");
}

#[test]
fn a_live_claim_outside_a_range_fails_only_if_it_is_written_again() {
    let tenant = Tenant::new("");
    let live = [claim("data", "2Gi")];
    tenant.apply(&live);
    tenant.range(json!([{"type": "PersistentVolumeClaim", "max": {"storage": "1Gi"}}]));
    await_admission(tenant.cluster);
    assert_eq!(tenant.finds(UPGRADE, &live), ["warning limit-range"]);
    tenant.apply(&live);

    let on_the_server = "--installer kubectl-ssa --action upgrade";
    assert_eq!(tenant.finds(on_the_server, &live), ["error limit-range"]);
    let real = tenant.admin().kubectl("apply --server-side -f -");
    real.stdin(yaml_stream(&live))
        .exits(1)
        .says("maximum storage");
}

#[test]
fn each_replica_has_its_claims_unless_an_earlier_install_left_them() {
    let tenant = Tenant::new("");
    tenant.cluster.create(
        &tenant.path("persistentvolumeclaims"),
        &claim("data-db-0", "1Gi"),
    );
    tenant.limit(
        json!({"requests.storage": "3Gi"}),
        json!({"requests.storage": "1Gi"}),
    );
    tenant.range(json!([{"type": "PersistentVolumeClaim", "min": {"storage": "1Gi"}}]));
    assert_eq!(tenant.finds(KUBECTL, &[database(3, "1Gi")]), NOTHING);
    assert_eq!(tenant.finds(KUBECTL, &[database(4, "1Gi")]), EXCEEDED);
    check(&tenant.admin(), KUBECTL, &[database(2, "1G")])
        .report(1)
        .mentions("the claim template data has requests.storage=1G (the minimum is 1Gi)");
    assert_eq!(
        tenant.finds(KUBECTL, &[database(0, "1G")]),
        ["warning limit-range"]
    );
}

/// A release of the real Helm, under a quota whose status the test keeps.
struct Release {
    tenant: Tenant<'static>,
    helm: Helm,
}

impl Release {
    /// Checks `helm upgrade --install`, runs it, and returns whether it succeeded. The two must agree.
    #[track_caller]
    fn deploys(&self, objects: &[Value]) -> bool {
        let chart = chart(&yaml_stream(objects));
        let words = format!("upgrade --install demo {}", chart.path().display());
        await_admission(self.tenant.cluster);
        let found = self.tenant.finds_in_helm(self.helm, &words);
        let real = self.tenant.admin().helm(self.helm, &words).run();
        if real.code == 0 {
            assert_eq!(found, NOTHING);
            return true;
        }
        real.says("exceeded quota");
        assert_eq!(found, EXCEEDED);
        false
    }
}

#[test]
fn helms_own_secret_counts() {
    let release = Release {
        tenant: Tenant::new(""),
        helm: Helm::V4,
    };
    release.tenant.limit(json!({"secrets": 1}), json!({}));
    assert_eq!(release.tenant.finds(KUBECTL, &[secret("a")]), NOTHING);
    assert!(!release.deploys(&[secret("a")]));
}

#[test]
fn what_an_upgrade_deletes_last_makes_no_room_for_what_it_creates_first() {
    let release = Release {
        tenant: Tenant::new(""),
        helm: Helm::V3,
    };
    release.tenant.limit(json!({"services": 1}), json!({}));
    assert!(release.deploys(&[service("old")]));
    assert!(!release.deploys(&[service("new")]));
}

#[test]
fn a_deleted_hook_a_pruned_record_and_a_dropped_workload_make_room() {
    let release = Release {
        tenant: Tenant::new(""),
        helm: Helm::V3,
    };
    let hook = config_map("a").hook("pre-install,pre-upgrade");
    for _ in 0..2 {
        assert!(release.deploys(&[hook.clone(), workload("StatefulSet", "old")]));
    }
    let full = json!({"configmaps": 1, "secrets": 2, "pods": 1});
    release.tenant.limit(full.clone(), full);
    let next = chart(&yaml_stream(&[hook, workload("StatefulSet", "new")]));
    // Only the quota controller would give the room back, so the real Helm cannot judge this.
    let finds = |flags: &str| {
        let words = format!("upgrade demo {} {flags}", next.path().display());
        release.tenant.finds_in_helm(release.helm, &words)
    };
    assert_eq!(finds("--history-max 2"), NOTHING);
    assert_eq!(finds(""), EXCEEDED);
}
