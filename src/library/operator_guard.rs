//! Keeps a run from answering for the wrong identity. An admin's kubeconfig would pass every check that is meant for
//! an operator.

use super::Error;
use crate::derive::Inputs;
use crate::derive::install::Install;
use crate::facts::Facts;
use crate::model::{Access, Code, Finding, Plan, Read, Scope, Who};
use crate::policy::Policy;

/// Refuses the run, or gives a finding if it cannot tell whether it should.
pub fn apply(
    inputs: &Inputs,
    plan: &Plan,
    facts: &Facts,
    policy: &Policy,
) -> Result<Option<Finding>, Error> {
    let binds_the_identity = policy.prints_rbac && policy.grant_to.is_none();
    let names_a_subject = !policy.is_listing || binds_the_identity;
    if !names_a_subject || !plan.needs().any(|need| need.cause.who == Who::Own) {
        return Ok(None);
    }
    if facts.offline && facts.identity.username.is_empty() {
        return Err(Error::NoIdentity);
    }
    if !plan.is_for_an_operator || !policy.is_identity_incidental {
        return Ok(None);
    }
    let label = facts.identity.label();
    let Some((namespace, name)) = facts.identity.account() else {
        return Err(refusal(inputs, label.into()));
    };
    // Some operators do run as cluster-admin.
    if usual_account(inputs) == Some(&format!("{namespace}:{name}")) {
        return Ok(None);
    }
    // This travels with the first reviews, and sees a webhook's grants as well as cluster-admin.
    let anything = Access::new("*", "*", "*").within(&Scope::of(&inputs.namespace));
    match facts.review(&Who::Own, &anything) {
        Read::Found(review) if review.allowed => {
            let namespace = &inputs.namespace;
            Err(refusal(
                inputs,
                format!("{label}, which may do anything in namespace {namespace}"),
            ))
        }
        Read::Found(_) | Read::Pending => Ok(None),
        Read::Failed(cause) => Ok(Some(open_question(label, &cause))),
        Read::Absent | Read::Forbidden => Ok(Some(open_question(label, "the review was refused"))),
    }
}

/// As `NAMESPACE:NAME`, from the template's header.
fn usual_account(inputs: &Inputs) -> Option<&String> {
    inputs.template.as_ref()?.template.header.account.as_ref()
}

fn refusal(inputs: &Inputs, identity: String) -> Error {
    let input = match &inputs.template {
        Some(rendering) if rendering.template.header.operator => {
            format!("the template {}", rendering.template.name)
        }
        _ if inputs.installs.iter().any(Install::is_by_an_operator) => "--watches".into(),
        _ => "--expect, with roles that nothing binds,".into(),
    };
    let account = match usual_account(inputs) {
        Some(account) => account.clone(),
        None => format!("{}:NAME", inputs.namespace),
    };
    Error::NotTheOperator {
        input,
        identity,
        account,
    }
}

fn open_question(identity: &str, cause: &str) -> Finding {
    Finding::unknown(
        Code::ReviewFailed,
        format!("could not check whether {identity} is an admin and not the operator: {cause}"),
    )
    .with_hint("add --self if it is the operator")
}
