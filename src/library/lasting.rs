//! Works out the grant that `-o rbac` prints. Nothing here changes a verdict.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::Error;
use super::account_check::AccountCheck;
use crate::check::lasting::{Gathering, Lasting, Owner};
use crate::derive::life::{self, Life};
use crate::derive::{self, Inputs};
use crate::facts::Facts;
use crate::policy::Policy;
use crate::rbac::given::Rbac;
use crate::rbac::grant::Subject;
use crate::source::Source;

/// None if the release's objects are not known. A part of the grant would replace the whole.
pub async fn grant(
    inputs: &Inputs,
    accounts: &[AccountCheck],
    source: &Source,
    facts: &Facts,
    policy: &Policy,
) -> Result<Option<Lasting>, Error> {
    let facts = Arc::new(facts.for_hints());
    let owner = owner(inputs, &facts, policy).map_err(Error::invalid_input)?;
    let step = || gather(inputs, accounts, &owner, &facts, policy);
    facts
        .complete(source, step)
        .await
        .map_err(Error::invalid_input)
}

fn gather(
    inputs: &Inputs,
    accounts: &[AccountCheck],
    owner: &Owner,
    facts: &Arc<Facts>,
    policy: &Policy,
) -> Result<Option<Lasting>> {
    let (plan, life) = if policy.grants_only_its_actions {
        (derive::plan(inputs, facts)?, Life::default())
    } else {
        life::plan(inputs, facts)?
    };
    if life.is_unknown {
        return Ok(None);
    }
    let mut gathering = Gathering::new(&life, facts);
    // The workloads' needs have been settled against the RBAC that is there when each one runs.
    gathering.add(&plan, &Rbac::new([]));
    if !accounts.is_empty() {
        let shipped = Rbac::new(inputs.world_afterwards(facts).written_objects());
        for account in accounts {
            match account.plan(facts) {
                Ok(plan) => gathering.add(&plan, &shipped),
                // The check has a finding with the cause.
                Err(_) => gathering.omit(format!(
                    "what a hook checks for {}, since it refuses its input",
                    account.identity.label()
                )),
            }
        }
    }
    let mut lasting = gathering.finish(owner.clone(), &plan);
    if !policy.is_listing {
        lasting.fix.find_absent_namespaces(&owner.namespace, facts);
    }
    Ok(Some(lasting))
}

fn owner(inputs: &Inputs, facts: &Facts, policy: &Policy) -> Result<Owner> {
    let (namespace, release) = match inputs.installs.as_slice() {
        [] => (
            inputs.release_namespace.as_ref(),
            inputs.replaced_release.as_ref(),
        ),
        [install] => (install.own_namespace(), Some(&install.options.release)),
        _ => {
            bail!("-o rbac prints the grant of one release, and this command has several; name one")
        }
    };
    let subject = policy
        .grant_to
        .clone()
        .unwrap_or_else(|| Subject::from(&facts.identity));
    let template = inputs
        .template
        .as_ref()
        .map_or("", |rendering| file_name(&rendering.template.name));
    Ok(Owner::new(
        policy.grant_name.as_ref(),
        namespace.unwrap_or(&inputs.namespace),
        release.filter(|name| !name.is_empty()),
        &subject,
        template,
    ))
}

/// The folder from which the program runs must not change a name.
fn file_name(path: &str) -> &str {
    path.rsplit('/')
        .find(|part| !part.is_empty())
        .unwrap_or_default()
}
