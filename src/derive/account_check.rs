//! The needs of a ServiceAccount that a run asks about beside its own identity.
//!
//! They are derived as if the run were that account's, and then handed to it by name.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;

use super::Inputs;
use crate::facts::Facts;
use crate::model::{Cause, Code, Finding, Identity, Plan, Read, Scope, Stakes, Who};

/// The template's needs alone, in the account's namespace. What is pending is judged with the install.
pub fn of_template(inputs: &Inputs, account: &Identity, facts: &Facts) -> Result<Plan> {
    let as_account = seen_by(account, facts);
    let mut plan = Plan::default();
    if let Some(rendering) = &inputs.template {
        let mut world = inputs.world(&as_account);
        if let Some((namespace, _)) = account.account() {
            world.namespace = namespace.into();
        }
        rendering.derive_in(world, &mut plan)?;
    }
    hand_over(&mut plan, account, facts);
    Ok(plan)
}

/// All that `check` would derive in the hook's pod.
pub fn of_hook(inputs: &Inputs, account: &Identity, facts: &Facts) -> Result<Plan> {
    let mut plan = super::plan(inputs, &seen_by(account, facts))?;
    if !facts.offline {
        leave_out_other_users(&mut plan, facts);
    }
    hand_over(&mut plan, account, facts);
    Ok(plan)
}

/// A run that checks the very account requires no impersonation to ask about it.
pub fn who_is(account: &Identity, facts: &Facts) -> Who {
    if account.username == facts.identity.username {
        Who::Own
    } else {
        Who::User(account.username.clone())
    }
}

/// Whether only the RBAC that can be read answers for this user.
pub fn may_not_impersonate(who: &Who, facts: &Facts) -> bool {
    match facts.rules(who, &Scope::Cluster) {
        // While that is open, no review is sent.
        Read::Forbidden | Read::Pending => true,
        Read::Found(_) | Read::Absent | Read::Failed(_) => false,
    }
}

fn seen_by(account: &Identity, facts: &Facts) -> Arc<Facts> {
    let mut facts = facts.clone();
    facts.identity = account.clone();
    Arc::new(facts)
}

/// A chart's template may name any user, and must not have the caller impersonate more than ServiceAccounts.
fn leave_out_other_users(plan: &mut Plan, facts: &Facts) {
    let mut others = BTreeSet::new();
    for scenario in &mut plan.scenarios {
        scenario.needs.retain(|need| match &need.cause.who {
            Who::User(name) if facts.identity_of(&need.cause.who).account().is_none() => {
                others.insert(name.clone());
                false
            }
            Who::User(_) | Who::Own => true,
        });
    }
    for name in others {
        let message = format!(
            "the rights of {name} were not checked: a chart may only have ServiceAccounts impersonated"
        );
        plan.findings
            .push(Finding::unknown(Code::WorkloadUnchecked, message));
    }
}

fn hand_over(plan: &mut Plan, account: &Identity, facts: &Facts) {
    let rename = |who: &Who| match who {
        Who::Own => who_is(account, facts),
        Who::User(_) => who_is(&facts.identity_of(who), facts),
    };
    let rename_in = |cause: &mut Arc<Cause>| Arc::make_mut(cause).who = rename(&cause.who);
    for scenario in &mut plan.scenarios {
        for need in &mut scenario.needs {
            rename_in(&mut need.cause);
            if need.cause.stakes == Stakes::Required && may_not_impersonate(&need.cause.who, facts)
            {
                Arc::make_mut(&mut need.cause).stakes = Stakes::Expected;
            }
        }
        for inference in &mut scenario.inferences {
            inference.warning.causes.iter_mut().for_each(rename_in);
            for (who, _) in &mut inference.needs {
                *who = rename(who);
            }
        }
    }
    // A hook that only prints the chart's findings runs under a name that is nobody's.
    if account.account().is_some() {
        for finding in &mut plan.findings {
            finding.causes.iter_mut().for_each(rename_in);
        }
    }
    let accounts = std::mem::take(&mut plan.accounts).into_iter();
    plan.accounts = accounts
        .map(|(who, account)| (rename(&who), account))
        .collect();
    plan.is_for_an_operator = false;
}
