//! Workloads that will not run as the ServiceAccount that has the rights, or cannot use them.

use super::input::{Input, Workload};
use super::likeness::near;
use crate::model::{Code, Finding, Key, Plan, Read};
use crate::rbac::stock;

/// Returns how many workloads were seen to have their ServiceAccount.
pub fn check(input: &Input<'_>, plan: &mut Plan) -> usize {
    let mut confirmed = 0;
    for (account, workloads) in &input.workloads {
        // The operator behind a custom resource may create the account.
        for workload in workloads.iter().filter(|workload| !workload.pod.is_custom) {
            confirmed += usize::from(require_account(input, account, workload, plan));
        }
        plan.findings.extend(token_not_mounted(input, account));
    }
    plan.findings.extend(
        input
            .accounts()
            .filter_map(|account| unused(input, account)),
    );
    confirmed
}

/// Whether the account was found. Every namespace has `default`, so that one is not looked for.
fn require_account(
    input: &Input<'_>,
    account: &Key,
    workload: &Workload<'_>,
    plan: &mut Plan,
) -> bool {
    if account.name == "default" {
        return false;
    }
    match input.find(account) {
        Read::Absent => {
            let namespace = account.scope.as_field();
            let message = format!(
                "{} runs as {account}, which will not exist in namespace {namespace}",
                workload.key
            );
            let mut finding = Finding::error(Code::AccountMissing, message).about(workload.object);
            if let Some(nearest) = near(&input.accounts_by_name, &account.name)
                .min_by_key(|own| strsim::levenshtein(&own.name, &account.name))
            {
                let namespace = nearest.scope.as_field();
                finding = finding.with_hint(format!(
                    "the input creates {nearest} in namespace {namespace}"
                ));
            }
            plan.findings.push(finding);
        }
        Read::Forbidden => _ = plan.skipped.insert(format!("{account} exists")),
        Read::Found(_) => return true,
        // A failed read makes the whole run unknown.
        Read::Failed(_) | Read::Pending => {}
    }
    false
}

/// A binding that gives the account something to ask the API server for. The rules that let a pod be admitted, such
/// as `use` of a SecurityContextConstraints, work without a token.
fn binding_in_use<'a>(input: &Input<'a>, account: &Key) -> Option<&'a Key> {
    let gives_requests = |role: &Key| match input.objects.get(role).and_then(|role| role.role()) {
        Some(role) => {
            role.aggregates.is_some()
                || role
                    .rules
                    .iter()
                    .flat_map(|rule| &rule.verbs)
                    .any(|verb| verb != "use")
        }
        None => stock::has(role),
    };
    let mut bindings = input.bound.get(account)?.iter();
    bindings
        .find(|(key, binding)| gives_requests(&binding.role(&key.scope)))
        .map(|(key, _)| *key)
}

fn token_not_mounted(input: &Input<'_>, account: &Key) -> Option<Finding> {
    let binding = binding_in_use(input, account)?;
    if !input.is_tokenless(account) {
        return None;
    }
    let workload = input.running_as(account).first()?;
    let owner = if workload.pod.automount.is_some() {
        "its Pod template"
    } else {
        "the ServiceAccount"
    };
    let message = format!(
        "{binding} gives a role to {account}, but {} cannot use it: {owner} sets automountServiceAccountToken to false",
        workload.key
    );
    let finding = Finding::warning(Code::TokenNotMounted, message).with_hint(
        "set automountServiceAccountToken to true in the Pod template, or remove the binding",
    );
    Some(finding.about(workload.object))
}

fn unused(input: &Input<'_>, account: &Key) -> Option<Finding> {
    if account.name == "default" || input.workloads.contains_key(account) {
        return None;
    }
    let binding = binding_in_use(input, account)?;
    let default = Key::service_account(&account.scope, "default");

    let is_of_its_kind = |workload: &&Workload<'_>| {
        workload.object.is_helm_hook() == input.objects[account].is_helm_hook()
    };
    let mut on_default = input.running_as(&default).iter().filter(is_of_its_kind);
    let workload =
        on_default.find(|workload| !workload.pod.is_custom && input.has_token(workload))?;
    if input.bound.contains_key(&default) {
        return None;
    }
    let message = format!(
        "{binding} gives a role to {account}, which nothing runs as, while {} runs as the ServiceAccount default",
        workload.key
    );
    let hint = format!(
        "set serviceAccountName to {} in {}, if it is meant to have that role",
        account.name, workload.key
    );
    Some(
        Finding::warning(Code::AccountUnused, message)
            .with_hint(hint)
            .about(workload.object),
    )
}
