//! Which grants are dangerous. The list covers the escalation risks in Kubernetes' "RBAC Good Practices".

use super::rules::{self, Test};
use crate::model::{Access, Permission, RBAC_GROUP, Rule, Text};

const ADMISSION: &str = "admissionregistration.k8s.io";
const CERTIFICATES: &str = "certificates.k8s.io";

const READS: &[&str] = &["get", "list", "watch"];
const WRITES: &[&str] = &["create", "update", "patch"];
const CHANGES: &[&str] = &["create", "update", "patch", "delete", "deletecollection"];
/// A WebSocket opens with a GET.
const CONNECTS: &[&str] = &["get", "create"];

/// An API group, and some of its resources.
type Resources = (&'static str, &'static [&'static str]);

const SECRETS: Resources = ("", &["secrets"]);
const TOKENS: Resources = ("", &["serviceaccounts/token"]);
const KUBELETS: Resources = ("", &["nodes/proxy"]);
const SHELLS: Resources = ("", &["pods/exec", "pods/attach"]);
const WORKLOADS: &[Resources] = &[
    (
        "",
        &["pods", "pods/ephemeralcontainers", "replicationcontrollers"],
    ),
    (
        "apps",
        &["daemonsets", "deployments", "replicasets", "statefulsets"],
    ),
    ("batch", &["cronjobs", "jobs"]),
];
const MUTATORS: Resources = (
    ADMISSION,
    &["mutatingwebhookconfigurations", "mutatingadmissionpolicies"],
);

/// Any of some verbs on any of some resources.
struct Requests(&'static [&'static str], &'static [Resources]);

const WILDCARD: &str = "a wildcard covers whatever is added later too";

const RISKS: &[(Requests, &str)] = &[
    (
        Requests(&["escalate"], &[(RBAC_GROUP, &["roles", "clusterroles"])]),
        "escalate lets it write roles with rules that it does not hold",
    ),
    (
        Requests(&["bind"], &[(RBAC_GROUP, &["roles", "clusterroles"])]),
        "bind lets it give the role to anyone, itself included",
    ),
    (
        Requests(
            &["impersonate"],
            &[
                ("", &["users", "groups", "serviceaccounts"]),
                ("authentication.k8s.io", &["uids"]),
            ],
        ),
        "impersonate lets it act as others",
    ),
    (
        Requests(
            &["get", "list", "watch", "create", "update", "patch"],
            &[SECRETS],
        ),
        "Secrets hold credentials, and one can be made to hold an account's token",
    ),
    (
        Requests(
            CHANGES,
            &[(
                RBAC_GROUP,
                &[
                    "roles",
                    "rolebindings",
                    "clusterroles",
                    "clusterrolebindings",
                ],
            )],
        ),
        "it can change who has which rights",
    ),
    (
        Requests(&["create"], &[TOKENS]),
        "it can issue the tokens of ServiceAccounts",
    ),
    (
        Requests(CONNECTS, &[SHELLS]),
        "it can run commands in pods, and take their tokens",
    ),
    (
        Requests(CONNECTS, &[KUBELETS]),
        "it can run commands in every pod of a node, unseen by admission and audit",
    ),
    (
        Requests(WRITES, WORKLOADS),
        "a pod can mount any Secret of its namespace, and run as any account there",
    ),
    (
        Requests(WRITES, &[("", &["persistentvolumes"])]),
        "a PersistentVolume can expose a node's files through hostPath",
    ),
    (
        Requests(
            &["update", "patch"],
            &[(CERTIFICATES, &["certificatesigningrequests/approval"])],
        ),
        "an approved request can yield a client certificate in any name",
    ),
    (
        Requests(&["approve", "sign"], &[(CERTIFICATES, &["signers"])]),
        "it decides which certificates a signer issues",
    ),
    (
        Requests(
            CHANGES,
            &[(
                ADMISSION,
                &[
                    "mutatingwebhookconfigurations",
                    "validatingwebhookconfigurations",
                ],
            )],
        ),
        "a webhook can read, refuse or change what anyone writes, in any namespace",
    ),
    (
        Requests(
            CHANGES,
            &[(
                ADMISSION,
                &[
                    "mutatingadmissionpolicies",
                    "mutatingadmissionpolicybindings",
                    "validatingadmissionpolicies",
                    "validatingadmissionpolicybindings",
                ],
            )],
        ),
        "an admission policy can refuse or change what anyone writes, in any namespace",
    ),
    (
        Requests(CHANGES, &[("apiregistration.k8s.io", &["apiservices"])]),
        "an APIService receives the requests for an API group, and can break discovery",
    ),
    (
        Requests(
            CHANGES,
            &[("apiextensions.k8s.io", &["customresourcedefinitions"])],
        ),
        "a CRD is shared by all namespaces, and its objects can be read or lost through it",
    ),
    (
        // The subresources store the labels too.
        Requests(
            &["update", "patch"],
            &[(
                "",
                &["namespaces", "namespaces/finalize", "namespaces/status"],
            )],
        ),
        "a Namespace's labels set its Pod Security level, and NetworkPolicies trust them",
    ),
    (
        Requests(
            &["use"],
            &[
                ("security.openshift.io", &["securitycontextconstraints"]),
                ("policy", &["podsecuritypolicies"]),
            ],
        ),
        "it may admit privileged pods",
    ),
];

impl Requests {
    fn are_open_for_some_name(&self, rule: &Rule) -> bool {
        let Self(verbs, groups) = *self;
        // Most rules are for other verbs or groups, so these are ruled out before any access is made.
        let verbs = verbs.iter().filter(|verb| rules::lists(&rule.verbs, verb));
        let mut groups = groups
            .iter()
            .filter(|(group, _)| rules::lists(&rule.api_groups, group));
        groups.any(|(group, resources)| {
            verbs.clone().any(|verb| {
                let mut accesses = resources
                    .iter()
                    .map(|resource| Access::new(verb, group, resource));
                accesses.any(|access| rules::covers_some_name(rule, &access))
            })
        })
    }

    fn are_open_for_every_name(&self, rule: &Rule) -> bool {
        rule.resource_names.is_empty() && self.are_open_for_some_name(rule)
    }
}

/// Each way in which a rule gives more than it seems to.
pub fn of_rule(rule: &Rule) -> Vec<&'static str> {
    let has_wildcard = |list: &[Text]| list.iter().any(|word| word.contains('*'));
    // Such a rule would have most of the list.
    if has_wildcard(&rule.resources) || has_wildcard(&rule.urls) {
        return vec![WILDCARD];
    }
    let risks = RISKS
        .iter()
        .filter(|(requests, _)| requests.are_open_for_some_name(rule));
    let mut reasons: Vec<&str> = risks.map(|(_, reason)| *reason).collect();
    if has_wildcard(&rule.api_groups) || has_wildcard(&rule.verbs) {
        reasons.insert(0, WILDCARD);
    }
    reasons
}

/// How far a set of permissions reaches.
#[derive(Debug, Default)]
pub struct Reach<'a> {
    /// The first permission by which the set amounts to cluster admin, in one of the well-known ways.
    pub cluster_admin: Option<&'a Permission>,
    /// It can read the Secrets of all namespaces.
    pub reads_every_secret: bool,
}

pub fn of_grants<'a>(permissions: impl IntoIterator<Item = &'a Permission>) -> Reach<'a> {
    let mut reach = Reach::default();
    let mut cluster_rules = Vec::new();
    let mut approval = None;
    for permission in permissions {
        let is_cluster_wide = permission.scope.is_cluster();
        // The accounts of the control plane live in kube-system.
        if !is_cluster_wide && permission.scope.as_field() != "kube-system" {
            continue;
        }
        let rule = rules::fold([&*permission.access]).remove(0);
        let leads_to_admin =
            takes_over_an_account(&rule) || is_cluster_wide && takes_over_the_cluster(&rule);
        if leads_to_admin {
            reach.cluster_admin.get_or_insert(permission);
        }
        if is_cluster_wide {
            reach.reads_every_secret |= Requests(READS, &[SECRETS]).are_open_for_every_name(&rule);
            let signer = Access::new("approve", CERTIFICATES, "signers");
            let mut names = ["kubernetes.io/kube-apiserver-client", "kubernetes.io/*"].into_iter();
            if names.any(|name| rules::covers(&rule, &signer.clone().named(name), Test::Authorizer))
            {
                approval = Some(permission);
            }
            cluster_rules.push(rule);
        }
    }
    if reach.cluster_admin.is_none() && requests_and_approves_certificates(&cluster_rules) {
        reach.cluster_admin = approval;
    }
    reach
}

/// Whether the rule yields the rights of any ServiceAccount where it applies.
fn takes_over_an_account(rule: &Rule) -> bool {
    let for_every_name = [
        Requests(READS, &[SECRETS]),
        Requests(&["create"], &[TOKENS]),
        Requests(&["impersonate"], &[("", &["serviceaccounts"])]),
        Requests(CONNECTS, &[SHELLS]),
        Requests(WRITES, WORKLOADS),
    ];
    // Whatever it is called, a workload can name any account and a role can hold any rule.
    let for_some_name = [
        Requests(&["create"], WORKLOADS),
        Requests(&["escalate"], &[(RBAC_GROUP, &["roles"])]),
    ];
    for_every_name
        .iter()
        .any(|way| way.are_open_for_every_name(rule))
        || for_some_name
            .iter()
            .any(|way| way.are_open_for_some_name(rule))
        || binds_a_role_that_reads_secrets(rule)
}

fn binds_a_role_that_reads_secrets(rule: &Rule) -> bool {
    ["cluster-admin", "admin", "edit"].into_iter().any(|role| {
        let bind = Access::new("bind", RBAC_GROUP, "clusterroles").named(role);
        rules::covers(rule, &bind, Test::Authorizer)
    })
}

fn takes_over_the_cluster(rule: &Rule) -> bool {
    let named = [
        Access::new("impersonate", "", "groups").named("system:masters"),
        Access::new("impersonate", "", "users"),
    ];
    let for_some_name = [
        Requests(&["escalate"], &[(RBAC_GROUP, &["clusterroles"])]),
        Requests(CONNECTS, &[KUBELETS]),
        Requests(WRITES, &[MUTATORS]),
    ];
    named
        .iter()
        .any(|way| rules::covers(rule, way, Test::Authorizer))
        || for_some_name
            .iter()
            .any(|way| way.are_open_for_some_name(rule))
}

fn requests_and_approves_certificates(rules: &[Rule]) -> bool {
    let steps = [
        Requests(
            &["create"],
            &[(CERTIFICATES, &["certificatesigningrequests"])],
        ),
        Requests(
            &["update", "patch"],
            &[(CERTIFICATES, &["certificatesigningrequests/approval"])],
        ),
    ];
    steps
        .iter()
        .all(|step| rules.iter().any(|rule| step.are_open_for_some_name(rule)))
}

#[cfg(test)]
mod tests;
