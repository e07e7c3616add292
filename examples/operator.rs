//! An operator that checks its own permissions at start-up, with the `kube::Client` that it has anyway.
//!
//! It takes its settings as JSON, and prints what it would go on with:
//!
//!     cargo run --example operator -- '{"ingress": {"enabled": true}}'

use std::process::ExitCode;

use rbac_preflight::{Inputs, Outcome, Policy, Source, Template, Verdict, check};
use serde_json::{Value, json};

const TEMPLATE: &str = "\
{#---
description: The widget operator
operator: true
defaults:
  ingress: {enabled: false}
---#}
needs:
- because: it runs a Deployment for each widget
  rules: [{apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, patch]}]
{% if values.ingress.enabled %}
- because: ingress.enabled is true
  feature: ingress
  rules: [{apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [create]}]
{% endif %}
";

pub async fn check_permissions(client: kube::Client, settings: &Value) -> anyhow::Result<Outcome> {
    let template = Template::from_source("widgets", TEMPLATE)?;
    let inputs = Inputs::new(template, settings, client.default_namespace())?;
    // The check can run beside the rest of the start-up.
    let checking =
        tokio::spawn(
            async move { check(&inputs, Source::server(client), &Policy::default()).await },
        );
    Ok(checking.await??)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<ExitCode> {
    let settings = match std::env::args().nth(1) {
        Some(text) => serde_json::from_str(&text)?,
        None => json!({}),
    };
    let client = kube::Client::try_default().await?;
    let outcome = check_permissions(client, &settings).await?;

    for finding in outcome.findings() {
        eprintln!(
            "{}: {} ({})",
            finding.severity.name(),
            finding.message,
            finding.because.join("; ")
        );
    }
    // An operator leaves off the features that it lacks the rights for, and puts the conditions in a status.
    let status = json!({"features": outcome.features(), "conditions": outcome.conditions()});
    println!("{status:#}");
    Ok(match outcome.verdict() {
        Verdict::Pass => ExitCode::SUCCESS,
        Verdict::Fail | Verdict::Unknown => ExitCode::FAILURE,
    })
}
