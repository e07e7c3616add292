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
mod recorded;

use crate::support::objects::open_crd;
use crate::support::{Cluster, Cmd, Identity, Report, yaml_stream};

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

/// As a YAML document.
fn definition(group: &str, kind: &str, plural: &str, scope: &str) -> String {
    yaml_stream([&open_crd(group, kind, plural, scope)])
}
