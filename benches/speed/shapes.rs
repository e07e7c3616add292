//! Groups of objects that a large input repeats.

use serde_json::{Value, json};

use crate::support::objects::{
    Edit, account_subject, cluster_role, job, kettle_definition, named, role, role_binding, rule,
    service_account, workload,
};

/// What it is, the flags that take the input, and the objects for one name.
pub type Shape = (
    &'static str,
    &'static [&'static str],
    fn(&str) -> Vec<Value>,
);

const MANIFESTS: &[&str] = &["--manifests"];

pub const ALL: [Shape; 5] = [
    ("Deployments with a role each", MANIFESTS, deployment),
    (
        "Deployments with a role each, and `--expect`",
        &["--manifests", "--expect"],
        deployment,
    ),
    ("hook Jobs that run kubectl", MANIFESTS, hook_job),
    ("CRDs with an operator each", MANIFESTS, operator),
    (
        "bindings to accounts outside the input",
        MANIFESTS,
        stray_binding,
    ),
];

fn with_a_role(name: &str, mut workload: Value, rule: Value) -> Vec<Value> {
    workload["spec"]["template"]["spec"]["serviceAccountName"] = name.into();
    let role = role(name, &[rule]);
    let binding = role_binding(name, &role, &account_subject("default", name));
    vec![service_account(name), role, binding, workload]
}

fn deployment(name: &str) -> Vec<Value> {
    with_a_role(
        name,
        workload("Deployment", name),
        named(rule("get", "", "configmaps"), name),
    )
}

fn hook_job(name: &str) -> Vec<Value> {
    let mut job = job(name);
    job["spec"]["template"]["spec"]["containers"][0]["command"] =
        json!(["kubectl", "get", "configmap", name]);
    let objects = with_a_role(name, job, named(rule("get", "", "configmaps"), name));
    objects
        .into_iter()
        .map(|object| object.hook("pre-install"))
        .collect()
}

fn operator(name: &str) -> Vec<Value> {
    let group = format!("{name}.example.com");
    let mut objects = with_a_role(
        name,
        workload("Deployment", name),
        rule("list watch", &group, "kettles"),
    );
    objects.push(kettle_definition(&group));
    objects
}

fn stray_binding(name: &str) -> Vec<Value> {
    let subject = account_subject("default", &format!("{name}-of-another-chart"));
    vec![
        service_account(name),
        role_binding(name, &cluster_role("view", &[]), &subject),
    ]
}
