//! The checks on owner references, admission policies and trust bundles.

use serde_json::Value;

use super::{Demand, Write};
use crate::derive::world::{Placed, World};
use crate::model::Requirement::{Allowed, Any, Unverifiable};
use crate::model::lenient::string;
use crate::model::{Access, Key, Object, Owner, Read, Scope, split_api_version};

const OWNERS: &str = "a server that enforces owner references checks them";
const PARAMETERS: &str = "an admission policy's author must be able to read its parameters";

/// The OwnerReferencesPermissionEnforcement plugin. A client cannot see whether it is on, so its checks are required.
pub fn ownership(write: Write<'_>, world: &World<'_>) -> Vec<Demand> {
    let Placed { object, key, .. } = write.target;
    let before = write
        .over
        .map_or(&[][..], |over| &over.metadata.owner_references);
    let owners = object.metadata.owner_references.iter();
    let added: Vec<_> = owners.filter(|owner| !before.contains(owner)).collect();
    let blocked = added
        .iter()
        .filter(|owner| owner.block_owner_deletion == Some(true));
    let mut demands: Vec<Demand> = blocked
        .map(|owner| blocking_the_deletion_of(owner, &key.scope, world))
        .collect();
    if write.over.is_some() && !added.is_empty() {
        let delete = Allowed(write.target.by_name("delete"));
        demands.push(Demand::new(delete, OWNERS));
    }
    demands
}

/// The stored object may lack the manifest's owners.
pub fn ownership_over_the_unread(target: &Placed) -> Option<Demand> {
    if target.object.metadata.owner_references.is_empty() {
        return None;
    }
    let reason = "a server that enforces owner references checks a change to them";
    Some(Demand::new(Allowed(target.by_name("delete")), reason))
}

fn blocking_the_deletion_of(owner: &Owner, scope: &Scope, world: &World<'_>) -> Demand {
    let finalize = |group: &str, resource: &str, name: &str, scope: &Scope| {
        let access = Access::new("update", group, &format!("{resource}/finalizers"));
        Allowed(access.named(name).within(scope))
    };
    if let Some(api) = world.catalog.kind(&owner.api_version, &owner.kind) {
        let scope = if api.namespaced {
            scope
        } else {
            &Scope::Cluster
        };
        return Demand::new(
            finalize(&api.group, &api.resource, &owner.name, scope),
            OWNERS,
        );
    }
    // The server lets whoever may finalize anything through before it looks for the owner's kind.
    let anything = finalize("*", "*", "*", &Scope::Cluster);
    let kind = format!("{} in {}", owner.kind, owner.api_version);
    if world
        .catalog
        .is_down(split_api_version(&owner.api_version).0)
    {
        let unknown = Unverifiable(format!("the API of {kind} does not answer").into());
        let options = vec![unknown, anything];
        return Demand::new(Any { options, grant: 1 }, OWNERS);
    }
    let reason = format!("{OWNERS}, and it does not serve the owner's kind, {kind}");
    Demand {
        hint: Some("correct the owner reference, or install the owner's CRD first".into()),
        ..Demand::new(anything, reason)
    }
}

/// The group and resource of a policy's parameters; `*` for what the server cannot resolve.
fn parameter_access(verb: &str, param_kind: &Value, world: &World<'_>) -> Access {
    let Some(api_version) = param_kind["apiVersion"].as_str() else {
        return Access::new(verb, "*", "*");
    };
    let api = world.catalog.kind(api_version, string(&param_kind["kind"]));
    Access::new(
        verb,
        split_api_version(api_version).0,
        api.map_or("*", |api| &api.resource),
    )
}

fn param_kind(policy: &Object) -> Value {
    policy.body()["spec"]["paramKind"].clone()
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
    let name = string(&param_ref["name"]);
    let verb = if name.is_empty() { "list" } else { "get" };
    let scope = Scope::from_field(string(&param_ref["namespace"]));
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
        string(&spec["policyName"]),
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
    let signer = string(&body["spec"]["signerName"]);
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
