//! Names that are not known yet.
//!
//! A template marks one with a leading `?`. Only this module reads that mark. Each requirement passes through `widen`
//! before it leaves the template, and from then on its variant says what is not known.

use crate::derive::world::{Placed, World};
use crate::model::Requirement::{
    self, All, Allowed, Any, Either, ForSomeName, Held, InSomeNamespace, Unverifiable,
};
use crate::model::{Access, Key, Permission, Scope};

pub const MARK: &str = "?";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Name {
    Known,
    Unknown,
}

impl Name {
    pub fn parse(text: &str) -> Self {
        if text.starts_with(MARK) {
            Self::Unknown
        } else {
            Self::Known
        }
    }

    pub fn of_scope(scope: &Scope) -> Self {
        Self::parse(scope.as_field())
    }
}

/// The part of a permission that is not known. If there are several, the first in this order.
enum Gap {
    /// The verb, group, resource or URL. This is the access with `*` for each of them that is not known.
    Action(Access),
    Namespace,
    Name,
}

impl Gap {
    fn find(access: &Access, scope: &Scope) -> Option<Self> {
        if let Some(wide) = widen_action(access) {
            Some(Self::Action(wide))
        } else if Name::of_scope(scope) == Name::Unknown {
            Some(Self::Namespace)
        } else if Name::parse(&access.name) == Name::Unknown {
            Some(Self::Name)
        } else {
            None
        }
    }
}

pub fn is_action_known(access: &Access) -> bool {
    [&access.verb, &access.group, &access.resource, &access.url]
        .iter()
        .all(|part| Name::parse(part) == Name::Known)
}

fn widen_action(access: &Access) -> Option<Access> {
    if is_action_known(access) {
        return None;
    }
    let mut wide = access.clone();
    for part in [
        &mut wide.verb,
        &mut wide.group,
        &mut wide.resource,
        &mut wide.url,
    ] {
        if Name::parse(part) == Name::Unknown {
            *part = "*".into();
        }
    }
    Some(wide)
}

/// Keeps the role or policy that a binding refers to from being looked up under a name that is only a label.
pub fn mark_reference(binding: &Placed, world: &mut World<'_>) {
    let object = &binding.object;
    let key = if let Some(role_binding) = object.binding() {
        role_binding.role(&binding.key.scope)
    } else if let Some(policy_kind) = object.kind.strip_suffix("Binding")
        && let Some(name) = object.body()["spec"]["policyName"].as_str()
    {
        Key::new(object.group(), policy_kind, &Scope::Cluster, name)
    } else {
        return;
    };
    if Name::parse(&key.name) == Name::Unknown || Name::of_scope(&key.scope) == Name::Unknown {
        world.mark_unknown(key);
    }
}

/// Turns each permission with a part that is not known yet into the one that covers them all.
pub fn widen(requirement: Requirement) -> Requirement {
    let widen_all = |all: Vec<Requirement>| all.into_iter().map(widen).collect();
    match requirement {
        Allowed(permission) => widen_permission(permission, Allowed),
        Held(accesses, scope)
            if accesses
                .iter()
                .any(|access| Gap::find(access, &scope).is_some()) =>
        {
            let held = |Permission { access, scope }| Held([access].into(), scope);
            let permissions = accesses
                .iter()
                .map(|access| Access::clone(access).within(&scope));
            All(permissions
                .map(|permission| widen_permission(permission, held))
                .collect())
        }
        // A role with no rules asks nothing, and its namespace must not be looked up either.
        Held(_, scope) if Name::of_scope(&scope) == Name::Unknown => Requirement::NOTHING,
        All(all) => All(widen_all(all)),
        Either(branches) => Either(widen_all(branches)),
        Any { options, grant } => Any {
            options: widen_all(options),
            grant,
        },
        other => other,
    }
}

fn widen_permission(permission: Permission, leaf: fn(Permission) -> Requirement) -> Requirement {
    match Gap::find(&permission, &permission.scope) {
        Some(Gap::Action(wide)) => {
            let why = "a part of the rule is not known, so only a wildcard is sure to cover it";
            let wildcard = widen_permission(wide.within(&permission.scope), leaf);
            Any {
                options: vec![Unverifiable(why.into()), wildcard],
                grant: 1,
            }
        }
        Some(Gap::Namespace) => {
            let everywhere = permission.moved_to(&Scope::Cluster);
            InSomeNamespace(Box::new(widen_permission(everywhere, leaf)))
        }
        Some(Gap::Name) => ForSomeName(Box::new(leaf(permission.unnamed()))),
        None => leaf(permission),
    }
}
