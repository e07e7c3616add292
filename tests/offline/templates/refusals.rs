//! A wrong file never falls back to a template's defaults.

use super::check;

const DEPLOYMENT: &str =
    "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {replicas: 1}}";

#[track_caller]
fn refuses(template: &str, cases: &[(&str, &str)]) {
    for (values, words) in cases {
        check(template, values).exits(2).says(words);
    }
}

#[test]
fn kiali_refuses_other_files_and_wrong_shapes() {
    refuses(
        "kiali",
        &[
            (DEPLOYMENT, "not a Deployment"),
            ("{replicaCount: 1, image: {tag: a}}", "takes a Kiali CR"),
            (
                "{server: {port: 80}, ingress: {enabled: true}}",
                "key ingress",
            ),
            ("deployment: {kind: DaemonSet}", "deployment.kind"),
            ("cluster_wide_access: false", "belongs under deployment"),
            (
                "deployment: {clusterWideAccess: false}",
                "must be spelled deployment.cluster_wide_access",
            ),
            (
                "deployment: {cluster_wide_access: 'no'}",
                "deployment.cluster_wide_access must be true or false",
            ),
            ("deployment: [a]", "deployment must be a map"),
            (
                "deployment: {ingress: true}",
                "deployment.ingress must be a map",
            ),
            (
                "cr: {spec: {deployment: {accessible_namespaces: '**'}}}",
                "cr.spec.deployment.accessible_namespaces must be a list",
            ),
            (
                "deployment: {discovery_selectors: {default: [{team: a}]}}",
                "matchLabels or matchExpressions",
            ),
            ("deployment: {namespace: '*'}", "cannot be"),
            ("version: v9", "version must be one of"),
            ("auth: {strategy: anonymus}", "auth.strategy"),
            (
                "{version: v1.73, deployment: {cluster_wide_access: false}}",
                "holds **",
            ),
            (
                "{version: v1.73, deployment: {accessible_namespaces: ['a(']}}",
                "regex",
            ),
        ],
    );
}

#[test]
fn josdk_refuses_other_files_and_wrong_shapes() {
    let with =
        |more: &str| format!("{{primary: {{group: example.com, resource: widgets}}, {more}}}");
    refuses(
        "josdk",
        &[
            ("{}", "primary.group is required"),
            (DEPLOYMENT, "no value replicas"),
            (&with("dependants: []"), "no value dependants"),
            (
                &with("dependents: [deployments]"),
                "dependents[0] must be a map",
            ),
            (&with("namespaces: a"), "namespaces must be a list"),
        ],
    );
}

const GRAPH: &str = "{apiVersion: kro.run/v1alpha1, kind: ResourceGraphDefinition, metadata: {name: a}, spec: {schema: {kind: Shop}}}";

#[test]
fn kro_refuses_other_files_and_wrong_shapes() {
    refuses(
        "kro",
        &[
            ("{}", "a graph has schema.kind"),
            (DEPLOYMENT, "not Deployment"),
            (&format!("{GRAPH}\n---\n{DEPLOYMENT}"), "is not its kind"),
            (&format!("{GRAPH}\n---\n{GRAPH}"), "takes one"),
            (
                "{schema: {kind: Shop}, resources: [{id: a}]}",
                "resources[0].externalRef is required",
            ),
            (
                "{schema: {kind: Shop}, defaultServiceAccounts: [a]}",
                "defaultServiceAccounts",
            ),
        ],
    );
}

#[test]
fn kcp_refuses_other_files_and_wrong_shapes() {
    let export =
        "{apiVersion: apis.kcp.io/v1alpha2, kind: APIExport, metadata: {name: other}, spec: {}}";
    let binding = |more: &str| {
        format!(
            "{{apiVersion: apis.kcp.io/v1alpha2, kind: APIBinding, metadata: {{name: a}}, spec: {{reference: {{export: {{name: a}}}}, {more}}}}}"
        )
    };
    refuses(
        "kcp",
        &[
            ("{}", "name no export"),
            (DEPLOYMENT, "not a Deployment"),
            (
                &format!("{}\n---\n{export}", binding("")),
                "not the APIExport given",
            ),
            (&binding("claims: []"), "no value claims"),
            (
                &binding("permissionClaims: [secrets]"),
                "permissionClaims[0] must be a map",
            ),
            (
                &binding("permissionClaims: [{resource: secrets}]"),
                "permissionClaims[0].state is required",
            ),
        ],
    );
}
