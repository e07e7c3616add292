//! Tests that need no cluster.

mod argocd;
mod flags;
mod flux_helm;
mod flux_kustomize;
mod helm_operator;
mod init;
mod inputs;
mod kubectl;
mod reports;
#[path = "../support/mod.rs"]
mod support;

mod audit;
mod bundles;
mod templates;
mod wiring;
