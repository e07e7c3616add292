//! Works out the grant that `-o rbac` prints.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};

use super::Error;
use super::account_check::AccountCheck;
use super::solve::add_finding;
use crate::check::Results;
use crate::check::lasting::{Gathering, Installed, Lasting, Owner};
use crate::derive::install::Install;
use crate::derive::life::{self, Life};
use crate::derive::{self, Inputs};
use crate::facts::Facts;
use crate::model::{Code, Finding, Severity};
use crate::policy::Policy;
use crate::rbac::given::Rbac;
use crate::rbac::grant::Subject;
use crate::source::Source;

const NO_OBJECTS: &str = "-o rbac requires the release's objects, which this command does not give; put it in front \
                          of the command that installs them";

/// Adds the grant, and a finding for each read that failed on the way: a part of it must not pass for the whole.
pub async fn add_to(
    results: &mut Results,
    inputs: &Inputs,
    accounts: &[AccountCheck],
    source: &Source,
    facts: &Arc<Facts>,
    policy: &Policy,
) -> Result<(), Error> {
    let owner = owner(inputs, facts, policy).map_err(Error::invalid_input)?;
    let step = || gather(inputs, accounts, &owner, facts, policy);
    let lasting = facts.complete(source, step).await;
    results.lasting = lasting.map_err(Error::invalid_input)?;
    let mut failures = facts.read_failures();
    failures.sort();
    for cause in failures {
        let mut findings = results.findings.iter();
        if !findings.any(|finding| finding.message() == cause.as_str()) {
            add_finding(results, Finding::unknown(Code::ReadFailed, cause));
        }
    }
    let mut findings = results.findings.iter();
    if results.lasting.is_none() && findings.all(|finding| finding.severity == Severity::Warning) {
        return Err(Error::invalid_input(anyhow!(NO_OBJECTS)));
    }
    Ok(())
}

/// None if the release's objects are not known, or a read has failed. A part of the grant would replace the whole.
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
    // An operator never prints its own grant, and one for some commands has nothing spare.
    if !inputs.installs.iter().all(Install::is_by_an_operator) && !policy.grants_only_its_actions {
        lasting.let_subject_read_register();
    }
    if !policy.is_listing {
        lasting.fix.find_absent_namespaces(&owner.namespace, facts);
    }
    Ok(facts.read_failures().is_empty().then_some(lasting))
}

fn owner(inputs: &Inputs, facts: &Facts, policy: &Policy) -> Result<Owner> {
    let (namespace, release, tracker) = match inputs.installs.as_slice() {
        [] => (
            inputs.release_namespace.as_ref(),
            inputs.replaced_release.as_ref(),
            None,
        ),
        [install] => (
            install.own_namespace(),
            Some(&install.options.release),
            install.tracker(),
        ),
        several if several.iter().all(Install::is_by_an_operator) => (None, None, None),
        _ => {
            bail!("-o rbac prints the grant of one release, and this command has several; name one")
        }
    };
    let installed = match (tracker, release) {
        (Some(tracker), _) => Installed::Declared(tracker.key.clone()),
        (None, Some(release)) if !release.is_empty() => Installed::Release(release.clone()),
        (None, _) => {
            let (given, rendering) = (policy.grant_to.clone(), inputs.template.as_ref());
            let template = rendering.map_or("", |rendering| file_name(&rendering.template.name));
            Installed::Unnamed {
                subject: given.unwrap_or_else(|| Subject::from(&facts.identity)),
                template: template.into(),
            }
        }
    };
    let namespace = namespace.unwrap_or(&inputs.namespace);
    Ok(Owner::new(policy.grant_name.as_ref(), namespace, installed))
}

/// The folder from which the program runs must not change a name.
fn file_name(path: &str) -> &str {
    path.rsplit('/')
        .find(|part| !part.is_empty())
        .unwrap_or_default()
}
