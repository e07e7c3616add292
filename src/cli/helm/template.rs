//! `--template` before the word `helm`: what the chart's operator will need of its ServiceAccount.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use serde_json::Value;

use super::planned::Planned;
use crate::cli::args::OperatorArgs;
use crate::cli::load;
use crate::derive::install::{Action, Stage};
use crate::derive::template::{Rendering, Template};
use crate::derive::{Inputs, Switch};
use crate::input::values::Sources;
use crate::library::account_check::{AccountCheck, Origin};
use crate::model::{Identity, Key, Scope, some_of};
use crate::rbac::binding::rbac_key;
use crate::rbac::given::Rbac;

pub async fn check(
    args: &OperatorArgs,
    template: Template,
    mut values: Value,
    planned: &Planned<'_>,
    switches: &[Switch],
) -> Result<AccountCheck> {
    let account = match &args.account {
        Some(named) => account_key(named, planned.namespace),
        None => plain_account(&template, planned, switches)?,
    };
    // As in the hook, whose own values are nothing to the operator.
    if let Some(fields) = values.as_object_mut() {
        fields.remove(env!("CARGO_PKG_NAME"));
    }
    let values = Sources::default()
        .over(
            "the chart's values".into(),
            serde_json::to_string_pretty(&values)?,
        )
        .generated(true)
        .merge()?;
    let target_namespaces = load::target_namespaces(&args.target_namespaces);
    let mut inputs = Inputs {
        namespace: planned.namespace.clone(),
        target_namespaces: target_namespaces.clone(),
        template: Some(Rendering {
            template,
            values,
            target_namespaces,
        }),
        ..Inputs::default()
    };
    let mut objects = planned.groundwork()?;
    objects.extend(Stage::Ordinary.pick(planned.objects));
    if !planned.options.no_hooks {
        objects.extend(Stage::Hook.pick(planned.objects));
    }
    inputs.add_pending(&objects)?;
    if planned.action == Action::Upgrade {
        planned.retire_rbac(&mut inputs).await;
    }
    Ok(AccountCheck {
        identity: Identity::of_service_account(&account),
        inputs,
        origin: Origin::Template,
    })
}

/// From `[NAMESPACE:]NAME`.
fn account_key(text: &str, default_namespace: &str) -> Key {
    let (namespace, name) = text.split_once(':').unwrap_or((default_namespace, text));
    Key::service_account(&Scope::of(namespace), name)
}

/// The operator's account, where the template and the chart leave no doubt.
fn plain_account(template: &Template, planned: &Planned<'_>, switches: &[Switch]) -> Result<Key> {
    let mut running = BTreeSet::new();
    for object in Stage::Ordinary.pick(planned.objects) {
        if let Some(pod) = object.pod_template() {
            let scope = Scope::of(object.namespace_or(planned.namespace));
            running.insert(Key::service_account(&scope, &pod.account));
        }
    }
    if let Some(usual) = &template.header.account {
        let usual = account_key(usual, planned.namespace);
        // A chart with no workload only gives work to an operator that runs already.
        if running.is_empty() || running.contains(&usual) {
            return Ok(usual);
        }
        let namesakes = running.iter().filter(|account| account.name == usual.name);
        if let [only] = Vec::from_iter(namesakes)[..] {
            return Ok(only.clone());
        }
    }

    // With its RBAC switched off, a chart still tells whom it would bind.
    let switched_off = switches.iter().flat_map(|switch| &switch.objects);
    let objects = switched_off.chain(planned.objects);
    let rbac =
        Rbac::new(objects.map(|object| (rbac_key(object, planned.namespace), object.clone())));
    let candidates = running.iter().filter(|account| rbac.has_named(account));
    if let [only] = Vec::from_iter(candidates)[..] {
        return Ok(only.clone());
    }

    let names = running
        .iter()
        .map(|account| format!("{}:{}", account.scope.as_field(), account.name));
    let seen = if running.is_empty() {
        "the chart has no workload".into()
    } else {
        format!("the chart's workloads run as {}", some_of(names, 5))
    };
    bail!(
        "cannot tell which ServiceAccount the template {} is about ({seen}); add --account NAMESPACE:NAME before the \
         word helm",
        template.name
    )
}
