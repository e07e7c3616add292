//! Finds every Kubernetes permission that an install or an operator will be refused, before it runs.
//!
//! An operator calls [`check`] at start-up, with its own client and a template that says what its values need:
//!
//! ```no_run
//! use rbac_preflight::{Inputs, Policy, Source, Template, Verdict, check};
//!
//! # async fn start(client: kube::Client, values: serde_json::Value) -> Result<(), rbac_preflight::Error> {
//! let template = Template::built_in("kiali")?;
//! let inputs = Inputs::new(template, &values, client.default_namespace())?;
//! let outcome = check(&inputs, Source::server(client), &Policy::default()).await?;
//! if outcome.verdict() != Verdict::Pass {
//!     eprintln!("{outcome}");
//! }
//! # Ok(())
//! # }
//! ```
//!
//! A check sends reviews and reads, writes nothing to the cluster, and prints nothing.

#![warn(missing_docs)]
// Installers, Helm and kubeconfigs are reached from the command line only.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod check;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod derive;
mod facts;
mod input;
mod library;
mod limits;
mod lint;
mod model;
mod policy;
mod rbac;
mod report;
mod source;

pub use library::{Error, Finding, Inputs, Outcome, Template};
pub use model::{Severity, Verdict};
pub use policy::Policy;
pub use source::Source;

use check::Results;
use library::account_check::AccountCheck;
use library::solve;
use model::Code;
use report::Report;

/// Checks whether the identity behind `source` has all that `inputs` need.
///
/// A cluster that does not answer is no error: the verdict is then [`Verdict::Unknown`], and a finding says why.
///
/// # Errors
///
/// If the inputs cannot be checked, as when the template refuses the values.
pub async fn check(inputs: &Inputs, mut source: Source, policy: &Policy) -> Result<Outcome, Error> {
    check_with_accounts(inputs, &[], &mut source, policy).await
}

async fn check_with_accounts(
    inputs: &Inputs,
    accounts: &[AccountCheck],
    source: &mut Source,
    policy: &Policy,
) -> Result<Outcome, Error> {
    loop {
        let results = solve::results(&inputs.0, accounts, source, policy).await?;
        let mut outcome = conclude(results, policy);
        outcome.0.wiring_checked = solve::wiring_checked_alone(&inputs.0);
        let is_final = policy.is_listing || outcome.verdict() == Verdict::Pass;
        if is_final || !source.pause_to_retry().await {
            return Ok(outcome);
        }
    }
}

/// Gives the findings their verdict. Every exit code but that for bad input comes from here.
fn conclude(mut results: Results, policy: &Policy) -> Outcome {
    policy.apply_ignores(&mut results);
    let findings = &results.findings;
    let verdict = if findings.iter().any(|finding| fails(finding, policy)) {
        Verdict::Fail
    } else if findings.iter().any(|finding| leaves_open(finding, policy)) {
        Verdict::Unknown
    } else {
        Verdict::Pass
    };
    Outcome(Report {
        results,
        verdict,
        policy: policy.clone(),
        is_listing: policy.is_listing,
        wiring_checked: 0,
        verbose: false,
        alternatives: Vec::new(),
    })
}

/// A listing fails only if needs are missing from it, because an object's kind is not known.
fn fails(finding: &model::Finding, policy: &Policy) -> bool {
    if !policy.is_listing {
        return policy.is_failed_by(finding);
    }
    let is_about_an_object = finding.causes.iter().any(|cause| cause.object.is_some());
    let loses_needs =
        finding.is(Code::VersionInGroup) || (finding.is(Code::ApiNotServed) && is_about_an_object);
    loses_needs && !finding.ignored && finding.severity != Severity::Warning
}

fn leaves_open(finding: &model::Finding, policy: &Policy) -> bool {
    let is_listed_need = policy.is_listing && finding.permission.is_some();
    finding.severity == Severity::Unknown && !finding.ignored && !is_listed_need
}
