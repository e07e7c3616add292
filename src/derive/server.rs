//! What the API server itself asks the authorizer while it handles a write, beyond the request's own verb.

use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::world::{Placed, World, request};
use crate::model::Requirement::{self, All, Allowed, Any, BoundTo, Either, Held, Unverifiable};
use crate::model::{
    Access, Key, Object, Permission, Plan, RBAC_GROUP, Read, Rule, Scope, Text, split_api_version,
};
use crate::rbac::binding::aggregated_rules;
use crate::rbac::rules;
use crate::rbac::stock::{self, Certain};

pub struct Demand {
    pub requirement: Requirement,
    pub reason: Text,
    pub hint: Option<Text>,
}

impl Demand {
    pub fn new(requirement: Requirement, reason: impl Into<Text>) -> Self {
        Self {
            requirement,
            reason: reason.into(),
            hint: None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Write<'a> {
    pub target: &'a Placed,
    /// False for a POST, whose URL has no name.
    pub by_name: bool,
    /// The stored object, for an update.
    pub over: Option<&'a Object>,
    /// False if the stored object stays as it is, which skips the escalation test.
    pub alters: bool,
}

pub fn demands(write: Write<'_>, world: &World<'_>, plan: &mut Plan) -> Result<Vec<Demand>> {
    let mut demands = ownership(write, world);
    let object = &write.target.object;
    match (object.group(), object.kind.as_str()) {
        (RBAC_GROUP, _) if write.alters => demands.extend(escalation(write, world, plan)?),
        ("admissionregistration.k8s.io", kind) if kind.ends_with("Policy") => {
            demands.extend(policy(write, world))
        }
        ("admissionregistration.k8s.io", _) => demands.extend(policy_binding(object, world)),
        ("certificates.k8s.io", "ClusterTrustBundle") => demands.extend(attestation(object)),
        _ => {}
    }
    Ok(demands)
}

fn held(rules: &[Rule], scope: &Scope, plan: &mut Plan) -> Result<Requirement> {
    if !plan
        .roles
        .get(rules)
        .is_some_and(|(_, counted)| counted.contains(scope))
    {
        plan.reserve(rules::size(rules))?;
    }
    let split = || {
        (
            rules
                .iter()
                .flat_map(rules::accesses)
                .map(Arc::new)
                .collect(),
            Default::default(),
        )
    };
    let (accesses, counted) = plan.roles.entry(rules.to_vec()).or_insert_with(split);
    counted.insert(scope.clone());
    Ok(Held(accesses.clone(), scope.clone()))
}

fn escalation(write: Write<'_>, world: &World<'_>, plan: &mut Plan) -> Result<Option<Demand>> {
    let Placed { object, key, .. } = write.target;
    if let Some(binding) = object.binding() {
        return bind(&binding.role(&key.scope), &key.scope, world, plan).map(Some);
    }
    let Some(role) = object.role() else {
        return Ok(None);
    };
    let escalate = Allowed(if write.by_name {
        write.target.by_name("escalate")
    } else {
        write.target.by_kind("escalate")
    });
    let aggregates = |role: &crate::model::Role| {
        role.aggregates
            .as_ref()
            .is_some_and(|selectors| !selectors.is_empty())
    };
    Ok(Some(
        if aggregates(role) || write.over.and_then(Object::role).is_some_and(aggregates) {
            Demand::new(
                escalate,
                "a role with an aggregationRule can gather any rule, so writing it takes escalate",
            )
        } else {
            let options = vec![held(&role.rules, &key.scope, plan)?, escalate];
            Demand::new(
                Any { options, grant: 0 },
                "writing a role takes holding every rule in it",
            )
        },
    ))
}

/// `bind` and the held rules are both asked in the binding's namespace, for a ClusterRole too.
fn bind(role: &Key, scope: &Scope, world: &World<'_>, plan: &mut Plan) -> Result<Demand> {
    let resource = if role.kind == "Role" {
        "roles"
    } else {
        "clusterroles"
    };
    let bind = Allowed(
        Access::new("bind", RBAC_GROUP, resource)
            .named(&role.name)
            .within(scope),
    );
    let unreadable = || Unverifiable(format!("the rules of {role} may not be read").into());
    let mut shown_by_own_binding = false;
    let holds = match (world.find(role), world.coming(role)) {
        (Read::Found(found), _) => match found.role() {
            Some(own) if own.aggregates.is_some() && world.written(role).is_some() => {
                aggregate(role, &found, scope, world, plan)?
            }
            own => held(own.map_or(&[], |own| &own.rules), scope, plan)?,
        },
        (Read::Absent, coming) | (Read::Forbidden, coming @ Some(_)) => {
            let reason = format!(
                "{role} does not exist yet when its binding is written, so the server asks for bind"
            );
            let hint = coming.map(|_| format!("write {role} before its binding").into());
            return Ok(Demand {
                hint,
                ..Demand::new(bind, reason)
            });
        }
        _ => {
            shown_by_own_binding = true;
            match stock::certain(role) {
                Some(Certain::Exactly(rules)) => held(&rules, scope, plan)?,
                Some(Certain::AtLeast(rules)) => {
                    All(vec![held(&rules, scope, plan)?, unreadable()])
                }
                None => unreadable(),
            }
        }
    };
    // Whoever writes a role holds its rules anyway. For any other, `bind` on its name is the smaller grant.
    let is_own = world.written(role).is_some() && matches!(holds, Held(..));
    let mut options = vec![holds, bind];
    options.extend(shown_by_own_binding.then(|| BoundTo(role.clone(), scope.clone())));
    let reason = format!("binding to {role} takes holding its rules, or bind on its name");
    Ok(Demand::new(
        Any {
            options,
            grant: usize::from(!is_own),
        },
        reason,
    ))
}

/// A controller fills in a new aggregated role some time after it is written: before its binding, or after.
fn aggregate(
    key: &Key,
    role: &Arc<Object>,
    scope: &Scope,
    world: &World<'_>,
    plan: &mut Plan,
) -> Result<Requirement> {
    let (cluster_roles, is_complete) = world.cluster_roles();
    let filled = held(&aggregated_rules(role, &cluster_roles), scope, plan)?;
    let was_filled = world
        .facts
        .get(key, crate::model::Reader::Identity)
        .found()
        .is_some();
    let known = if was_filled {
        filled
    } else {
        Either(vec![filled, Requirement::NOTHING])
    };
    let unseen = Unverifiable(format!("the rules that {key} will gather are not known").into());
    Ok(All(if is_complete {
        vec![known]
    } else {
        vec![known, unseen]
    }))
}

/// The OwnerReferencesPermissionEnforcement plugin. A client cannot see whether it is on, so its checks are required.
fn ownership(write: Write<'_>, world: &World<'_>) -> Vec<Demand> {
    const REASON: &str = "a server that enforces owner references checks them";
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
    let blocking = added
        .iter()
        .filter(|owner| owner.block_owner_deletion == Some(true));
    let finalizers = blocking.filter_map(|owner| {
        let api = world
            .catalog
            .kind_at_any_version(split_api_version(&owner.api_version).0, &owner.kind)?;
        let access = Access::new(
            "update",
            &api.group,
            &format!("{}/finalizers", api.resource),
        )
        .named(&owner.name);
        Some(access.within(if api.namespaced {
            &key.scope
        } else {
            &Scope::Cluster
        }))
    });
    let delete =
        (write.over.is_some() && !added.is_empty()).then(|| write.target.by_name("delete"));
    finalizers
        .chain(delete)
        .map(|permission| Demand::new(Allowed(permission), REASON))
        .collect()
}

const PARAMETERS: &str = "an admission policy's author must be able to read its parameters";

/// The group and resource of a policy's parameters; `*` for what the server cannot resolve.
fn parameter_access(verb: &str, param_kind: &Value, world: &World<'_>) -> Access {
    let Some(api_version) = param_kind["apiVersion"].as_str() else {
        return Access::new(verb, "*", "*");
    };
    let api = world
        .catalog
        .kind(api_version, param_kind["kind"].as_str().unwrap_or_default());
    Access::new(
        verb,
        split_api_version(api_version).0,
        api.map_or("*", |api| &api.resource),
    )
}

fn policy(write: Write<'_>, world: &World<'_>) -> Option<Demand> {
    let param_kind = |policy: &Object| {
        policy
            .body()
            .pointer("/spec/paramKind")
            .filter(|it| it.is_object())
            .cloned()
    };
    let wanted = param_kind(&write.target.object)?;
    let is_new = write.over.and_then(param_kind).as_ref() != Some(&wanted);
    is_new.then(|| {
        Demand::new(
            Allowed(
                parameter_access("get", &wanted, world)
                    .named("*")
                    .within(&Scope::Cluster),
            ),
            PARAMETERS,
        )
    })
}

fn policy_binding(binding: &Object, world: &World<'_>) -> Option<Demand> {
    let policy_kind = binding.kind.strip_suffix("Binding")?;
    let body = binding.body();
    let param_ref = body.pointer("/spec/paramRef").filter(|it| it.is_object())?;
    let text = |value: &Value| Text::from(value.as_str().unwrap_or_default());
    let name = text(&param_ref["name"]);
    let read = |param_kind: &Value| {
        let access = parameter_access(
            if name.is_empty() { "list" } else { "get" },
            param_kind,
            world,
        );
        Allowed(
            access
                .named(&name)
                .within(&Scope::from_field(&text(&param_ref["namespace"]))),
        )
    };
    let key = Key::new(
        binding.group(),
        policy_kind,
        &Scope::Cluster,
        &text(&body["spec"]["policyName"]),
    );
    let requirement = match world.find(&key) {
        Read::Found(policy) => read(&policy.body()["spec"]["paramKind"]),
        Read::Absent => read(&Value::Null),
        _ if world.coming(&key).is_some() => read(&Value::Null),
        _ => Any {
            options: vec![
                Unverifiable(format!("{key} may not be read").into()),
                read(&Value::Null),
            ],
            grant: 1,
        },
    };
    Some(Demand::new(requirement, PARAMETERS))
}

fn attestation(bundle: &Object) -> Option<Demand> {
    let body = bundle.body();
    let signer = body["spec"]["signerName"]
        .as_str()
        .filter(|signer| !signer.is_empty())?;
    let attest = |name: &str| -> Permission {
        request(
            Access::new("attest", bundle.group(), "signers").named(name),
            &Scope::Cluster,
        )
    };
    let domain = signer.split('/').next().unwrap_or_default();
    let options = vec![
        Allowed(attest(signer)),
        Allowed(attest(&format!("{domain}/*"))),
    ];
    Some(Demand::new(
        Any { options, grant: 0 },
        "a trust bundle that names a signer takes attest on it",
    ))
}
