//! Compares the check's verdict on each object with a dry run of it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{CODES, Tenant, check, claim, report_of};
use crate::support::objects::*;
use crate::support::{Cluster, eventually, text};

/// One object in one namespace. Its name is in no other trial's.
pub struct Trial<'a> {
    pub tenant: &'a Tenant<'a>,
    /// What the check is given.
    pub manifest: Value,
    /// What the server is asked to admit: the manifest, or the Pod that would come of it.
    pub sent: Value,
}

/// How often the server gave each answer.
pub type Tally = BTreeMap<&'static str, usize>;

/// Waits until admission has seen every quota and range so far. Each of its caches learns changes in order, and only
/// a cache can tell it that an object has changed.
pub fn await_admission(cluster: &Cluster) {
    let tenant = Tenant::on(cluster, "");
    let bounds = |max: &str| json!([{"type": "PersistentVolumeClaim", "max": {"storage": max}}]);
    tenant.limit(json!({"configmaps": "0"}), json!({}));
    tenant.range(bounds("1"));
    let both_answer = |status: u16| {
        tenant.dry_run("configmaps", &config_map("a")).0 == status
            && tenant.dry_run("persistentvolumeclaims", &claim("a", "2")).0 == status
    };
    eventually("admission refuses", || both_answer(403));
    tenant.patch(
        &tenant.path("resourcequotas/team/status"),
        &json!({"status": {"hard": {"configmaps": "1"}}}),
    );
    tenant.patch(
        &tenant.path("limitranges/sizes"),
        &json!({"spec": {"limits": bounds("2")}}),
    );
    eventually("admission admits", || both_answer(201));
}

/// The kind of a refusal, and the codes of which the check must give one.
fn kind_of(status: u16, message: &str) -> (&'static str, &'static [&'static str]) {
    let says = |words: &str| message.contains(words);
    match status {
        201 => ("admitted", &[]),
        422 => ("spoilt by a default", &["limit-range"]),
        403 if says("violates PodSecurity") => {
            ("Pod Security", &["pod-security", "pod-security-unset"])
        }
        403 if says("exceeded quota") => ("quota exceeded", &["quota-exceeded"]),
        403 if says("must specify") => ("unset for a quota", &["resources-unset"]),
        403 if says("usage per") || says("ratio per") => {
            ("LimitRange", &["limit-range", "resources-unset"])
        }
        _ => panic!("the server answers {status}: {message}"),
    }
}

/// Fails on any disagreement. An object that the server rejects even without rules is counted as invalid.
pub fn compare(cluster: &Cluster, trials: &[Trial<'_>]) -> Tally {
    let unruled = Tenant::on(cluster, "");
    await_admission(cluster);
    let manifests: Vec<Value> = trials
        .iter()
        .map(|trial| trial.manifest.clone().within(&trial.tenant.name))
        .collect();
    let report = report_of(check(
        &unruled.admin(),
        "--installer kubectl-ssa --timeout 10m",
        &manifests,
    ));
    let (mut tally, mut disagreements) = (Tally::new(), Vec::new());
    for Trial {
        tenant,
        manifest,
        sent,
    } in trials
    {
        let resource = text(&sent["kind"]).to_lowercase() + "s";
        let (status, message) = tenant.dry_run(&resource, sent);
        if status == 422 && unruled.dry_run(&resource, sent).0 == 422 {
            *tally.entry("invalid").or_default() += 1;
            continue;
        }
        let (kind, expected) = kind_of(status, &message);
        *tally.entry(kind).or_default() += 1;
        let name = text(&manifest["metadata"]["name"]);
        let findings: Vec<&Value> = (report.findings().iter())
            .filter(|finding| {
                CODES.contains(&text(&finding["code"])) && text(&finding["message"]).contains(name)
            })
            .collect();
        let agrees = if expected.is_empty() {
            findings.is_empty()
        } else {
            findings
                .iter()
                .any(|finding| expected.contains(&text(&finding["code"])))
        };
        if !agrees {
            let specs = |resource| {
                cluster
                    .list(&tenant.path(resource))
                    .iter()
                    .map(|rule| rule["spec"].to_string())
                    .collect::<String>()
            };
            let messages: Vec<&str> = findings
                .iter()
                .map(|finding| text(&finding["message"]))
                .collect();
            disagreements.push(format!(
                "{sent}\n  under {} {}\n  server: {kind} {message}\n  check: {messages:?}",
                specs("limitranges"),
                specs("resourcequotas"),
            ));
        }
    }
    let shown = &disagreements[..disagreements.len().min(8)];
    assert!(
        shown.is_empty(),
        "{} disagree:\n{}",
        disagreements.len(),
        shown.join("\n")
    );
    println!(
        "{} objects, and the check agrees on each: {tally:?}",
        trials.len()
    );
    tally
}
