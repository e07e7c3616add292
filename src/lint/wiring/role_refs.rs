//! Bindings whose role is missing, or cannot take effect through them.

use serde_json::Value;

use super::input::{Input, Workload};
use super::likeness::near;
use crate::model::lenient::string;
use crate::model::{Binding, Code, Finding, Key, Plan, Read, Role, Severity};
use crate::rbac::binding::service_accounts;
use crate::rbac::{rules, stock};

pub fn check(input: &Input<'_>, key: &Key, binding: &Binding, plan: &mut Plan) -> Option<Finding> {
    let wanted = binding.role(&key.scope);
    let mut finding = match input.find(&wanted) {
        Read::Found(role) => grants_nothing(input, key, &wanted, role.role()?)?,
        Read::Absent => missing_role(key, &wanted, likely_role(input, &wanted)),
        Read::Forbidden => match stock::get(&wanted) {
            Some(role) => grants_nothing(input, key, &wanted, role.role()?)?,
            None => unreadable_role(input, key, &wanted, plan)?,
        },
        // A failed read makes the whole run unknown.
        Read::Failed(_) | Read::Pending => return None,
    };
    if harms_nobody(input, key, binding) {
        finding.severity = Severity::Warning;
        finding.add_to_message("; no pod is left without rights by this");
    }
    Some(finding)
}

/// Whether each subject is a ServiceAccount that does not exist, or whose pods cannot or will not ask for anything.
fn harms_nobody(input: &Input<'_>, key: &Key, binding: &Binding) -> bool {
    let is_idle = |account: &Key| {
        let workloads = input.running_as(account);
        if workloads.is_empty() {
            return account.name != "default" && matches!(input.find(account), Read::Absent);
        }
        workloads
            .iter()
            .all(|workload| !input.has_token(workload) || is_a_stock_data_store(workload))
    };
    binding
        .subjects
        .iter()
        .all(|subject| subject.kind == "ServiceAccount")
        && service_accounts(binding, &key.scope).iter().all(is_idle)
}

/// Whether every container starts a well-known image that has no Kubernetes client, by the image's own entry point.
fn is_a_stock_data_store(workload: &Workload<'_>) -> bool {
    const IMAGES: [&str; 7] = [
        "mariadb",
        "memcached",
        "mongo",
        "mysql",
        "postgres",
        "redis",
        "valkey",
    ];
    let is_stock = |container: &Value| {
        let image = string(&container["image"]);
        let name = image
            .rsplit('/')
            .next()
            .and_then(|last| last.split([':', '@']).next());
        container["command"].is_null() && name.is_some_and(|name| IMAGES.contains(&name))
    };
    let pod = workload.object.pod_spec();
    let mut containers = ["initContainers", "containers"]
        .into_iter()
        .filter_map(|list| pod[list].as_array())
        .flatten();
    !workload.pod.is_custom && containers.all(is_stock)
}

/// A role of that very name which nothing binds is surely the one that was meant. Otherwise it may well exist.
fn unreadable_role(input: &Input<'_>, key: &Key, wanted: &Key, plan: &mut Plan) -> Option<Finding> {
    let namesakes = input.roles_by_name.get(&wanted.name);
    match namesakes.and_then(|roles| roles.last()) {
        Some(role) if !input.bound_roles.contains(role) => {
            Some(missing_role(key, wanted, Some(role)))
        }
        _ => {
            plan.skipped.insert(format!("{wanted} exists"));
            None
        }
    }
}

fn likely_role<'a>(input: &Input<'a>, wanted: &Key) -> Option<&'a Key> {
    let roles = near(&input.roles_by_name, &wanted.name);
    let scored = roles.map(|key| (strsim::jaro(&key.name, &wanted.name), key));
    let (score, best) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score > 0.8).then_some(best)
}

fn missing_role(binding: &Key, wanted: &Key, likely: Option<&Key>) -> Finding {
    let message =
        format!("{binding} refers to {wanted}, which is neither in the input nor in the cluster");
    let finding = Finding::error(Code::RoleMissing, message);
    let Some(role) = likely else { return finding };
    finding.with_hint(if role.name != wanted.name {
        format!("did you mean {role}?")
    } else if role.kind != wanted.kind {
        format!(
            "the input has a {} of that name; roleRef.kind must match",
            role.kind
        )
    } else {
        format!(
            "the input has that Role in namespace {}, not in the binding's",
            role.scope.as_field()
        )
    })
}

fn grants_nothing(input: &Input<'_>, binding: &Key, key: &Key, role: &Role) -> Option<Finding> {
    if key.kind != "ClusterRole"
        || binding.scope.is_cluster()
        || role.aggregates.is_some()
        || role.rules.is_empty()
    {
        return None;
    }
    let mut accesses = role.rules.iter().flat_map(rules::accesses);
    if !accesses.all(|access| rules::needs_cluster_binding(input.catalog, &access)) {
        return None;
    }
    let targets = role
        .rules
        .iter()
        .flat_map(|rule| rule.resources.iter().chain(&rule.urls));
    let targets: Vec<&str> = targets.map(AsRef::as_ref).collect();
    let message = format!(
        "{binding} grants nothing: {key} holds only cluster-scoped rules ({})",
        targets.join(", ")
    );
    Some(
        Finding::error(Code::BindingGrantsNothing, message)
            .with_hint("bind it with a ClusterRoleBinding"),
    )
}
