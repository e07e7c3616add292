//! What is an error, what is unknown, and what only warns.

use serde_json::{Value, json};

use super::*;
use crate::support::preflight;

const UPGRADE: &str = "--installer kubectl-ssa --action upgrade";
const EVERYTHING: &str = "[{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]";

fn new_objects(resource: &str) -> Value {
    json!({"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": [resource]})
}

/// It selects one namespace, so the other tests do not meet it.
fn webhook(namespace: &str, resource: &str) -> Value {
    let hook = json!({
        "name": "fill.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Ignore",
        "clientConfig": {"service": {"namespace": namespace, "name": "absent"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [new_objects(resource)],
    });
    object(
        "admissionregistration.k8s.io/v1",
        "MutatingWebhookConfiguration",
        &unique("fill"),
        json!({"webhooks": [hook]}),
    )
}

fn add_webhook(namespace: &str, resource: &str) {
    let path = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
    Cluster::shared().create(path, &webhook(namespace, resource));
}

#[test]
fn a_forbidden_value_is_an_error_whatever_may_mutate() {
    let tenant = Tenant::new("baseline");
    add_webhook(&tenant.name, "pods");
    let probe = json!({"livenessProbe": {"tcpSocket": {"port": 1, "host": "hunter2"}}, "env": [{"name": "A", "value": "hunter2"}]});
    let objects = [running(privileged(deployment(1)), probe)];
    check(&tenant.member(EVERYTHING), "", &objects)
        .exits(1)
        .says("Deployment web: container main sets securityContext.privileged=true")
        .never_says("hunter2")
        .never_says("-o fix");
    check(&tenant.admin(), "-o fix", &objects)
        .exits(1)
        .says("There is nothing to grant")
        .says("-o fix leaves");
}

#[test]
fn an_unset_field_is_an_error_until_a_webhook_matches_pods_there() {
    let tenant = Tenant::new("restricted");
    tenant.limit(json!({"limits.cpu": "4"}), json!({}));
    let objects = [deployment(1)];
    let unknown = ["unknown pod-security-unset", "unknown resources-unset"];
    assert_eq!(
        tenant.finds(KUBECTL, &[webhook(&tenant.name, "pods"), deployment(1)]),
        unknown
    );

    add_webhook(&tenant.name, "configmaps");
    add_webhook("elsewhere", "pods");
    assert_eq!(
        tenant.finds(KUBECTL, &objects),
        ["error pod-security-unset", "error resources-unset"]
    );

    add_webhook(&tenant.name, "pods");
    let report = check(&tenant.admin(), KUBECTL, &objects).report(3);
    assert_eq!(found(&report), unknown);
    let ignores = [
        "--ignore pod-security-unset:Deployment/web",
        "--ignore resources-unset:Deployment/web",
    ];
    report
        .mentions(ignores[0])
        .mentions(ignores[1])
        .mentions("container main lacks limits.cpu");
    check(&tenant.admin(), &ignores.join(" "), &objects).succeeds();
    check(
        &tenant.admin(),
        &ignores.join(" "),
        &[privileged(deployment(1))],
    )
    .exits(1);
}

#[test]
fn an_unset_field_is_unknown_to_one_who_cannot_read_webhooks() {
    let tenant = Tenant::new("restricted");
    let member = tenant.member(EVERYTHING);
    let report = check(&member, KUBECTL, &[deployment(1)]).report(3);
    assert_eq!(found(&report), ["unknown pod-security-unset"]);
    report.mentions("--ignore pod-security-unset accepts that");
    check(&member, "--ignore pod-security-unset", &[deployment(1)]).succeeds();
}

#[test]
fn openshift_fills_in_security_fields_and_nothing_else() {
    let tenant = Tenant::new("restricted");
    tenant.limit(json!({"limits.cpu": "4"}), json!({}));
    let annotations =
        json!({"metadata": {"annotations": {"openshift.io/sa.scc.uid-range": "1000/10"}}});
    tenant.patch(&format!("/api/v1/namespaces/{}", tenant.name), &annotations);
    let report = check(&tenant.admin(), KUBECTL, &[privileged(deployment(1))]).report(1);
    assert_eq!(
        found(&report),
        ["error pod-security", "error resources-unset"]
    );
    assert!(notes(&report).contains("OpenShift"), "{report}");
}

#[test]
fn a_live_template_only_warns_until_it_changes() {
    let tenant = Tenant::new("");
    let rich = json!({
        "resources": {"limits": {"cpu": 0.5}, "requests": {}},
        "ports": [{"containerPort": 80}],
        "env": [{"name": "A", "value": ""}, {"name": "B", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        "readinessProbe": {"httpGet": {"port": 80}, "initialDelaySeconds": 0},
    });
    let live = privileged(running(deployment(1), rich));
    tenant.apply(std::slice::from_ref(&live));
    tenant.enforce("baseline");
    assert_eq!(
        tenant.finds(UPGRADE, &[live.clone().changed()]),
        ["warning pod-security"]
    );
    for change in [json!({"image": "other"}), json!({"env": null})] {
        assert_eq!(
            tenant.finds(UPGRADE, &[running(live.clone(), change)]),
            ["error pod-security"]
        );
    }
    let blind = tenant.member("[{apiGroups: [apps], resources: ['*'], verbs: [create, patch]}, {apiGroups: [''], resources: ['*'], verbs: [get, list]}]");
    assert_eq!(
        found(&check(&blind, UPGRADE, &[live]).report(3)),
        ["unknown pod-security"]
    );
}

#[test]
fn a_workload_that_starts_no_pod_only_warns_until_it_is_scaled_up() {
    let tenant = Tenant::new("baseline");
    let [idle, running] = [0, 1].map(|replicas| [privileged(deployment(replicas))]);
    assert_eq!(tenant.finds(KUBECTL, &idle), ["warning pod-security"]);
    tenant.apply(&idle);
    assert_eq!(tenant.finds(UPGRADE, &idle), ["warning pod-security"]);
    assert_eq!(tenant.finds(UPGRADE, &running), ["error pod-security"]);
    tenant.apply(&running);
    tenant.await_status("violates PodSecurity");
}

#[test]
fn a_live_template_is_an_error_for_one_more_replica() {
    let tenant = Tenant::new("");
    tenant.apply(&[privileged(deployment(2))]);
    tenant.await_status(r#""updatedReplicas":2"#);
    tenant.enforce("baseline");
    let [fewer, more] = [1, 3].map(|replicas| [privileged(deployment(replicas))]);
    assert_eq!(tenant.finds(UPGRADE, &fewer), ["warning pod-security"]);
    assert_eq!(tenant.finds(UPGRADE, &more), ["error pod-security"]);
    let on_the_host = with(pod("a"), "/spec", json!({"hostNetwork": true}));
    eventually("the level is enforced", || {
        tenant.dry_run("pods", &on_the_host).0 == 403
    });
    let paused = [with(more[0].clone(), "/spec", json!({"paused": true}))];
    assert_eq!(tenant.finds(UPGRADE, &paused), ["error pod-security"]);
    tenant.apply(&paused);
    tenant.await_replica_set_status("violates PodSecurity");
}

#[test]
fn a_paused_deployment_scales_up_a_replica_set_that_has_no_pod() {
    let paused = |replicas| {
        let spec = json!({"paused": true});
        [with(privileged(deployment(replicas)), "/spec", spec)]
    };
    for is_paused_first in [false, true] {
        let tenant = Tenant::new("baseline");
        tenant.apply(&[privileged(deployment(0))]);
        tenant.await_status("NewReplicaSetAvailable");
        if is_paused_first {
            tenant.apply(&paused(0));
            tenant.await_status("DeploymentPaused");
        }
        let found = tenant.finds(UPGRADE, &paused(1));
        tenant.apply(&paused(1));
        tenant.await_replica_set_status("violates PodSecurity");
        assert_eq!(found, ["error pod-security"]);
    }
}

#[test]
fn a_paused_deployment_only_warns_until_it_is_resumed() {
    let tenant = Tenant::new("baseline");
    let plain = [privileged(deployment(1))];
    let [paused, resumed] =
        [true, false].map(|paused| [with(plain[0].clone(), "/spec", json!({"paused": paused}))]);
    assert_eq!(tenant.finds(KUBECTL, &paused), ["warning pod-security"]);
    tenant.apply(&paused);
    tenant.await_status("DeploymentPaused");
    assert!(tenant.replica_sets().is_empty());
    assert_eq!(tenant.finds(UPGRADE, &paused), ["warning pod-security"]);
    assert_eq!(tenant.finds(UPGRADE, &plain), ["unknown pod-security"]);
    assert_eq!(tenant.finds(UPGRADE, &resumed), ["error pod-security"]);
    tenant.apply(&resumed);
    tenant.await_status("violates PodSecurity");
}

#[test]
fn an_idle_workload_is_unknown_if_the_manifest_leaves_out_what_idles_it() {
    let tenant = Tenant::new("baseline");
    let plain = [workload("Deployment", "web"), job("sweep")].map(privileged);
    let idle = [
        with(plain[0].clone(), "/spec", json!({"replicas": 0})),
        with(plain[1].clone(), "/spec", json!({"suspend": true})),
    ];
    tenant.apply(&idle);
    assert_eq!(tenant.finds(UPGRADE, &idle), ["warning pod-security"; 2]);
    assert_eq!(tenant.finds(UPGRADE, &plain), ["unknown pod-security"; 2]);
    let resumed = with(plain[1].clone(), "/spec", json!({"suspend": false}));
    assert_eq!(tenant.finds(UPGRADE, &[resumed]), ["error pod-security"]);
    tenant.apply(&plain);
    tenant.await_status("violates PodSecurity");
}

#[test]
fn an_uninstall_and_its_hooks_are_not_checked() {
    let tenant = Tenant::new("baseline");
    let hooks = [
        privileged(job("sweep")).hook("pre-delete"),
        privileged(job("probe")).hook("test"),
    ];
    assert_eq!(tenant.finds("", &hooks), NOTHING);
    assert_eq!(
        tenant.finds("--installer helm3 --action uninstall", &hooks),
        NOTHING
    );
    assert_eq!(
        tenant.finds(
            "--installer kubectl --action uninstall",
            &[privileged(deployment(1))]
        ),
        NOTHING
    );
    assert_eq!(tenant.finds(KUBECTL, &hooks), ["error pod-security"; 2]);
}

#[test]
fn the_inputs_own_rules_count_from_when_they_are_written() {
    let tenant = Tenant::new("baseline");
    let opened = namespace(&tenant.name).labelled(ENFORCE, "privileged");
    assert_eq!(
        tenant.finds(KUBECTL, &[opened, privileged(deployment(1))]),
        NOTHING
    );
    assert_eq!(
        tenant.finds(
            KUBECTL,
            &[namespace(&tenant.name), privileged(deployment(1))]
        ),
        ["error pod-security"]
    );

    let quota = object(
        "v1",
        "ResourceQuota",
        "own",
        json!({"spec": {"hard": {"limits.cpu": 1}}}),
    );
    let defaults = limit_range(json!([{"type": "Container", "max": {"cpu": "600m"}}]));
    let finds = |objects: &[Value]| tenant.finds("--installer helm3", objects);
    assert_eq!(
        finds(&[quota.clone(), job("a").hook("pre-install")]),
        NOTHING
    );
    assert_eq!(
        finds(&[quota.clone(), job("a").hook("post-install")]),
        ["error resources-unset"]
    );
    assert_eq!(
        finds(&[quota.clone(), defaults.clone(), deployment(1)]),
        NOTHING
    );
    assert_eq!(
        finds(&[quota, defaults, deployment(2)]),
        ["error quota-exceeded"]
    );
}

#[test]
fn a_namespace_in_the_input_is_checked_offline() {
    let objects = [
        namespace("new").labelled(ENFORCE, "baseline"),
        privileged(deployment(1)).within("new"),
    ];
    let check = preflight("check --offline --as a --as-group system:masters --manifests -")
        .stdin(yaml_stream(&objects));
    assert_eq!(found(&check.report(1)), ["error pod-security"]);
}

#[test]
fn the_text_names_the_workload_each_container_and_each_field() {
    let tenant = Tenant::new("restricted");
    let first = json!({"initContainers": [{"name": "first", "image": "a"}]});
    let objects = [with(deployment(1), "/spec/template/spec", first)];
    let run = check(&tenant.admin(), "", &objects).exits(1).says(
        "refuses Deployment web: each of container first, container main lacks capabilities.drop=[ALL], \
         allowPrivilegeEscalation=false, runAsNonRoot=true, seccompProfile.type=RuntimeDefault\n",
    );
    assert_eq!(run.stdout.lines().count(), 5, "{run}");
}

#[test]
fn a_template_in_a_custom_resource_only_warns_of_what_it_sets() {
    let group = unique("admission") + ".example.com";
    let tenant = Tenant::new("restricted");
    let definition = kettle_definition(&group);
    tenant.apply(std::slice::from_ref(&definition));
    tenant.cluster.await_served(&definition);
    let spec = json!({"spec": privileged(deployment(1))["spec"]});
    let objects = [with(kettle(&group, "tea"), "", spec)];
    assert_eq!(tenant.finds(KUBECTL, &objects), ["warning pod-security"]);
}

#[test]
#[ignore = "make test-full runs it"]
fn an_unset_field_is_unknown_once_a_policy_is_bound_which_may_fill_it_in() {
    const VERSION: &str = "admissionregistration.k8s.io/v1beta1";
    let cluster = Cluster::private()
        .current()
        .without_audit()
        .flag("--feature-gates=MutatingAdmissionPolicy=true")
        .flag(format!("--runtime-config={VERSION}=true"))
        .start();
    let tenant = Tenant::on(&cluster, "restricted:v1.0");
    let patch = "Object{spec: Object.spec{securityContext: Object.spec.securityContext{runAsNonRoot: true}}}";
    let spec = json!({
        "matchConstraints": {"resourceRules": [new_objects("pods")]},
        "reinvocationPolicy": "Never",
        "mutations": [{"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": patch}}],
    });
    tenant.apply(&[object(
        VERSION,
        "MutatingAdmissionPolicy",
        "fill",
        json!({"spec": spec}),
    )]);
    assert_eq!(tenant.dry_run("pods", &pod("a")).0, 403);
    assert_eq!(
        tenant.finds(KUBECTL, &[pod("a")]),
        ["error pod-security-unset"]
    );

    let binding = json!({"spec": {"policyName": "fill"}});
    tenant.apply(&[object(
        VERSION,
        "MutatingAdmissionPolicyBinding",
        "fill",
        binding,
    )]);
    eventually("the policy fills the field in", || {
        tenant.dry_run("pods", &pod("a")).0 == 201
    });
    check(&tenant.admin(), KUBECTL, &[pod("a")])
        .report(3)
        .mentions("MutatingAdmissionPolicy fill may fill them in");
}
