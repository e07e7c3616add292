//! The checks on owner references, admission policies and trust bundles.

use serde_json::Value;

use super::{Demand, Write};
use crate::derive::world::{Placed, World};
use crate::model::Requirement::{Allowed, Any, Unverifiable};
use crate::model::{Access, Key, Object, Read, Scope, split_api_version};

const PARAMETERS: &str = "an admission policy's author must be able to read its parameters";

/// The OwnerReferencesPermissionEnforcement plugin. A client cannot see whether it is on, so its checks are required.
pub fn ownership(write: Write<'_>, world: &World<'_>) -> Vec<Demand> {
    let Placed { object, key, .. } = write.target;
    let before = write
        .over
        .map_or(&[][..], |over| &over.metadata.owner_references);
    let added: Vec<_> = object
        .metadata
        .owner_references
        .iter()
        .filter(|owner| !before.contains(owner))
        .collect();
    let mut permissions = Vec::new();
    for owner in added
        .iter()
        .filter(|owner| owner.block_owner_deletion == Some(true))
    {
        let Some(api) = world
            .catalog
            .kind_at_any_version(split_api_version(&owner.api_version).0, &owner.kind)
        else {
            continue;
        };
        let access = Access::new(
            "update",
            &api.group,
            &format!("{}/finalizers", api.resource),
        )
        .named(&owner.name);
        permissions.push(access.within(if api.namespaced {
            &key.scope
        } else {
            &Scope::Cluster
        }));
    }
    if write.over.is_some() && !added.is_empty() {
        permissions.push(write.target.by_name("delete"));
    }
    let demand = |permission| {
        Demand::new(
            Allowed(permission),
            "a server that enforces owner references checks them",
        )
    };
    permissions.into_iter().map(demand).collect()
}

/// The group and resource of a policy's parameters; `*` for what the server cannot resolve.
fn parameter_access(verb: &str, param_kind: &Value, world: &World<'_>) -> Access {
    let Some(api_version) = param_kind["apiVersion"].as_str() else {
        return Access::new(verb, "*", "*");
    };
    let api = world.catalog.kind(api_version, text(&param_kind["kind"]));
    Access::new(
        verb,
        split_api_version(api_version).0,
        api.map_or("*", |api| &api.resource),
    )
}

fn param_kind(policy: &Object) -> Value {
    policy.body()["spec"]["paramKind"].clone()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn policy(write: Write<'_>, world: &World<'_>) -> Option<Demand> {
    let wanted = param_kind(&write.target.object);
    if !wanted.is_object()
        || write
            .over
            .is_some_and(|stored| param_kind(stored) == wanted)
    {
        return None;
    }
    let permission = parameter_access("get", &wanted, world)
        .named("*")
        .within(&Scope::Cluster);
    Some(Demand::new(Allowed(permission), PARAMETERS))
}

pub fn policy_binding(binding: &Object, world: &World<'_>) -> Option<Demand> {
    let policy_kind = binding.kind.strip_suffix("Binding")?;
    let spec = &binding.body()["spec"];
    let param_ref = &spec["paramRef"];
    if !param_ref.is_object() {
        return None;
    }
    let name = text(&param_ref["name"]);
    let verb = if name.is_empty() { "list" } else { "get" };
    let scope = Scope::from_field(text(&param_ref["namespace"]));
    let read = |param_kind: &Value| {
        Allowed(
            parameter_access(verb, param_kind, world)
                .named(name)
                .within(&scope),
        )
    };
    let key = Key::new(
        binding.group(),
        policy_kind,
        &Scope::Cluster,
        text(&spec["policyName"]),
    );
    let requirement = match world.find(&key) {
        Read::Found(policy) => read(&param_kind(&policy)),
        Read::Absent => read(&Value::Null),
        // An input object that could not be read is taken as absent.
        Read::Forbidden | Read::Failed(_) | Read::Pending if world.coming(&key).is_some() => {
            read(&Value::Null)
        }
        Read::Forbidden | Read::Failed(_) | Read::Pending => Any {
            options: vec![
                Unverifiable(format!("{key} may not be read").into()),
                read(&Value::Null),
            ],
            grant: 1,
        },
    };
    Some(Demand::new(requirement, PARAMETERS))
}

pub fn attestation(bundle: &Object) -> Option<Demand> {
    let body = bundle.body();
    let signer = text(&body["spec"]["signerName"]);
    if signer.is_empty() {
        return None;
    }
    let attest = |name: &str| {
        Allowed(
            Access::new("attest", bundle.group(), "signers")
                .named(name)
                .within(&Scope::Cluster),
        )
    };
    let domain = signer.split('/').next().unwrap_or_default();
    let options = vec![attest(signer), attest(&format!("{domain}/*"))];
    Some(Demand::new(
        Any { options, grant: 0 },
        "a trust bundle that names a signer takes attest on it",
    ))
}
