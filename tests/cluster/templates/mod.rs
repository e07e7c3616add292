//! The template engine and the built-in templates, against a real API server.

mod engine;
mod features;
mod guide;
mod josdk;
mod kcp;
mod kiali;
mod kro;
mod owners;
mod reads;

use serde_json::json;

use crate::support::{Cluster, Cmd, Identity, Report};

/// `check --template TEMPLATE`, with `values` on standard input.
fn check(who: &Identity, template: impl AsRef<std::ffi::OsStr>, values: &str) -> Cmd {
    who.preflight("check --values - --template")
        .arg(template)
        .stdin(values)
}

/// Applies the fix that a failing command prints, and shows that the command then passes.
#[track_caller]
fn fix_until_it_passes(cluster: &Cluster, command: impl Fn() -> Cmd) -> String {
    let fix = command().words("-o fix").exits(1).stdout;
    cluster.apply(&fix);
    command().succeeds();
    fix
}

/// The refused permissions that hold `words`.
fn missing_with(report: &Report, words: &str) -> Vec<String> {
    report
        .missing()
        .into_iter()
        .filter(|permission| permission.contains(words))
        .collect()
}

/// A CRD that accepts any content.
fn definition(group: &str, kind: &str, plural: &str, scope: &str) -> String {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}}],
        },
    });
    format!("---\n{definition}\n")
}
