//! One try: derives the needs and judges them, until no fact is missing.

use std::sync::Arc;

use super::account_check::AccountCheck;
use super::{Error, lasting, operator_guard};
use crate::check::{self, Results};
use crate::derive::install::Install;
use crate::derive::{self, Inputs};
use crate::facts::{Confirmation, Facts};
use crate::model::{Code, Finding, Identity, Plan, RBAC_GROUP, Severity, Who};
use crate::policy::Policy;
use crate::source::{Failure, Source};

const OUT_OF_TIME: &str = "the timeout came while access reviews were outstanding; raise --timeout, or let like \
                           permissions share a review with --review-each=false";

pub async fn results(
    inputs: &Inputs,
    accounts: &[AccountCheck],
    source: &mut Source,
    policy: &Policy,
) -> Result<Results, Error> {
    let facts = match source.open(&inputs.namespace).await {
        Ok(facts) => facts,
        Err(failure) => return Ok(unjudged(source.named_identity(), unreachable(failure))),
    };
    let mut results = results_from(&facts, inputs, accounts, source, policy).await?;
    if policy.prints_lasting_grant && !results.is_unjudged {
        lasting::add_to(&mut results, inputs, accounts, source, &facts, policy).await?;
    }
    Ok(results)
}

/// Asks only for what `facts` do not hold yet.
pub async fn results_from(
    facts: &Arc<Facts>,
    inputs: &Inputs,
    accounts: &[AccountCheck],
    source: &Source,
    policy: &Policy,
) -> Result<Results, Error> {
    // Accepting a mismatch means taking the answers for whoever the server named, and not a pass with no check.
    let mismatch = identity_mismatch(facts);
    if let Some(mismatch) = &mismatch
        && !policy.accepts(mismatch)
    {
        return Ok(unjudged(source.named_identity(), mismatch.clone()));
    }

    let derive = || derive::plan(inputs, facts);
    let mut results = judge(inputs, derive, source, facts, policy).await?;
    for account in accounts {
        account.add_to(&mut results, source, facts).await?;
    }
    // An installer's own needs have looked for their namespaces already.
    let may_name_any_namespace = inputs.template.is_some()
        || !accounts.is_empty()
        || inputs.installs.iter().all(Install::is_by_an_operator);
    if may_name_any_namespace && policy.prints_rbac && !policy.is_listing {
        facts
            .complete(source, || {
                results.fix.find_absent_namespaces(&inputs.namespace, facts)
            })
            .await;
    }

    if let Some(mismatch) = mismatch {
        add_finding(&mut results, mismatch);
    }
    results.notes.extend(facts.confirmation_notes());
    if source.reviews_each() && facts.is_out_of_time() && facts.has_failed_reviews() {
        results.notes.push(OUT_OF_TIME.into());
    }
    Ok(results)
}

/// Notes in `facts` what a check of these inputs asks first.
pub fn note_first_questions(inputs: &Inputs, facts: &Arc<Facts>, policy: &Policy) {
    // An error may come of the guessed facts. A real one comes again.
    if let Ok(plan) = derive::plan(inputs, facts) {
        _ = judge_plan(inputs, &plan, facts, policy);
    }
}

pub fn unreachable(Failure(cause): Failure) -> Finding {
    Finding::unknown(Code::ClusterUnreachable, cause)
}

pub fn unjudged(identity: Identity, finding: Finding) -> Results {
    Results {
        identity,
        findings: vec![finding],
        is_unjudged: true,
        ..Results::default()
    }
}

pub fn identity_mismatch(facts: &Facts) -> Option<Finding> {
    let Some(Confirmation::Mismatch(difference)) = facts.confirmation(&Who::Own) else {
        return None;
    };
    let hint = "a gateway may drop or change the impersonation headers; use that identity's own credentials";
    Some(Finding::unknown(Code::IdentityMismatch, difference).with_hint(hint))
}

/// How many roles and bindings are pending, if no other input asks for a permission.
pub fn wiring_checked_alone(inputs: &Inputs) -> usize {
    if inputs.template.is_some() || inputs.recording.is_some() || !inputs.installs.is_empty() {
        return 0;
    }
    inputs
        .pending
        .iter()
        .filter(|object| object.group() == RBAC_GROUP)
        .count()
}

pub(super) async fn judge(
    inputs: &Inputs,
    derive: impl Fn() -> anyhow::Result<Plan>,
    source: &Source,
    facts: &Arc<Facts>,
    policy: &Policy,
) -> Result<Results, Error> {
    // A plan that waits for no fact will not change, so it is not derived again.
    let mut final_plan: Option<Plan> = None;
    let step = || -> Result<Option<Results>, Error> {
        let plan = match final_plan.take() {
            Some(plan) => plan,
            None => derive().map_err(Error::invalid_input)?,
        };
        let is_final = !facts.is_waiting();
        let results = judge_plan(inputs, &plan, facts, policy);
        if is_final {
            final_plan = Some(plan);
        }
        results
    };
    let results = facts.complete(source, step).await?;
    Ok(results.expect("a plan is judged once no fact is missing"))
}

/// None while facts are missing. A plan that waits for reads is judged all the same, so that its reviews travel with
/// them.
fn judge_plan(
    inputs: &Inputs,
    plan: &Plan,
    facts: &Facts,
    policy: &Policy,
) -> Result<Option<Results>, Error> {
    let open_question = operator_guard::apply(inputs, plan, facts, policy)?;
    let results = if !policy.is_listing {
        check::check(inputs, plan, facts)
    } else if facts.is_waiting() {
        None
    } else {
        Some(check::list(plan, facts))
    };
    let Some(mut results) = results else {
        return Ok(None);
    };
    if !has_checked_anything(&results, plan) {
        return Err(Error::NothingToCheck);
    }
    if let Some(finding) = open_question {
        add_finding(&mut results, finding);
    }
    Ok(Some(results))
}

fn has_checked_anything(results: &Results, plan: &Plan) -> bool {
    results.checked + plan.other_checks > 0
        || results.accounts.values().any(|account| account.checked > 0)
        || results
            .findings
            .iter()
            .any(|finding| finding.severity != Severity::Warning)
}

/// Keeps the worst first.
pub(super) fn add_finding(results: &mut Results, finding: Finding) {
    let place = results
        .findings
        .partition_point(|other| other.severity <= finding.severity);
    results.findings.insert(place, finding);
}
