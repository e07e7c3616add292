use super::*;
use crate::model::Scope;

fn is_marked(verb: &str, group: &str, resource: &str) -> bool {
    !of_rule(&rules::fold([&Access::new(verb, group, resource).named("a")])[0]).is_empty()
}

fn is_admin(access: Access, namespace: &str) -> bool {
    of_grants([&access.within(&Scope::from_field(namespace))])
        .cluster_admin
        .is_some()
}

#[test]
fn each_of_kubernetes_escalation_risks_is_marked() {
    for (verb, group, resource) in [
        ("watch", "", "secrets"),
        ("patch", "batch", "cronjobs"),
        ("create", "", "persistentvolumes"),
        ("get", "", "nodes/proxy"),
        ("escalate", RBAC_GROUP, "roles"),
        ("bind", RBAC_GROUP, "clusterroles"),
        ("patch", RBAC_GROUP, "roles"),
        ("impersonate", "", "users"),
        (
            "update",
            CERTIFICATES,
            "certificatesigningrequests/approval",
        ),
        ("create", "", "serviceaccounts/token"),
        ("patch", ADMISSION, "validatingwebhookconfigurations"),
        ("delete", ADMISSION, "validatingadmissionpolicybindings"),
        ("create", "apiregistration.k8s.io", "apiservices"),
        ("patch", "", "namespaces"),
        ("patch", "", "namespaces/status"),
        ("*", "example.com", "kettles"),
    ] {
        assert!(is_marked(verb, group, resource), "{verb} {resource}");
    }
}

#[test]
fn their_harmless_neighbours_are_not() {
    for (verb, group, resource) in [
        ("get", RBAC_GROUP, "roles"),
        ("get", "example.com", "secrets"),
        ("get", "", "namespaces"),
        ("list", "apps", "deployments"),
        ("create", "", "persistentvolumeclaims"),
        ("watch", ADMISSION, "mutatingwebhookconfigurations"),
    ] {
        assert!(!is_marked(verb, group, resource), "{verb} {resource}");
    }
}

#[test]
fn a_workload_leads_to_cluster_admin_only_beside_the_control_plane() {
    let create = || Access::new("create", "apps", "deployments").named("web");
    assert!(is_admin(create(), "") && is_admin(create(), "kube-system"));
    assert!(!is_admin(create(), "shop"));
}

#[test]
fn so_does_binding_a_built_in_role_that_reads_secrets() {
    let bind = |role| Access::new("bind", RBAC_GROUP, "clusterroles").named(role);
    for role in ["cluster-admin", "admin", "edit"] {
        assert!(is_admin(bind(role), ""), "{role}");
        assert!(is_admin(bind(role), "kube-system"), "{role}");
        assert!(!is_admin(bind(role), "shop"), "{role}");
    }
    assert!(!is_admin(bind("view"), ""));
}

#[test]
fn a_role_cannot_grant_what_is_cluster_scoped() {
    let patch = || Access::new("patch", ADMISSION, "mutatingwebhookconfigurations").named("a");
    assert!(is_admin(patch(), ""));
    assert!(!is_admin(patch(), "kube-system"));
}

#[test]
fn every_secret_is_read_only_cluster_wide_and_for_every_name() {
    let reads = |name, namespace| {
        let get = Access::new("get", "", "secrets").named(name);
        of_grants([&get.within(&Scope::from_field(namespace))]).reads_every_secret
    };
    assert!(reads("", ""));
    assert!(!reads("a", "") && !reads("", "kube-system"));
}

#[test]
fn a_client_certificate_takes_all_three_permissions() {
    let all = [
        Access::new("create", CERTIFICATES, "certificatesigningrequests"),
        Access::new(
            "update",
            CERTIFICATES,
            "certificatesigningrequests/approval",
        ),
        Access::new("approve", CERTIFICATES, "signers").named("kubernetes.io/*"),
    ]
    .map(|access| access.within(&Scope::Cluster));
    assert!(of_grants(&all).cluster_admin.is_some());
    assert!(of_grants(&all[1..]).cluster_admin.is_none());
    assert!(of_grants(&all[..2]).cluster_admin.is_none());
}
