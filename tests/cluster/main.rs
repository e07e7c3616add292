//! Tests against a real API server and real installers. Run `scripts/tools` first.

#[path = "../support/mod.rs"]
mod support;

mod admission;
mod argocd;
mod commands;
mod faults;
mod harness;
mod helm;
mod helm_operator;
mod hook;
mod installs;
mod kubectl;
mod library;
mod live;
mod pending;
mod round_trips;
mod templates;
mod workloads;
