//! The escalation test: nobody grants a rule that they do not hold, unless they may `escalate` or `bind`.

use std::sync::Arc;

use anyhow::Result;

use super::{Demand, Write};
use crate::derive::world::{Placed, World};
use crate::model::Requirement::{self, All, Allowed, Any, BoundTo, Either, Held, Unverifiable};
use crate::model::{Access, Key, Object, Plan, RBAC_GROUP, Read, Reader, Role, Rule, Scope, Step};
use crate::rbac::rules;
use crate::rbac::stock::{self, Certain};

pub fn demand(write: Write<'_>, world: &World<'_>, plan: &mut Plan) -> Result<Option<Demand>> {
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
    let aggregates = |role: &Role| {
        role.aggregates
            .as_ref()
            .is_some_and(|selectors| !selectors.is_empty())
    };
    if aggregates(role) || write.over.and_then(Object::role).is_some_and(aggregates) {
        let reason =
            "a role with an aggregationRule can gather any rule, so writing it takes escalate";
        return Ok(Some(Demand::new(escalate, reason)));
    }
    let options = vec![held(&role.rules, &key.scope, plan)?, escalate];
    Ok(Some(
        Demand::new(
            Any { options, grant: 0 },
            "writing a role takes holding every rule in it",
        )
        .in_step(Step::Escalation),
    ))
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
    let is_coming = world.coming(role).is_some();
    let options = match world.find(role) {
        Read::Found(found) => vec![holding(role, &found, scope, world, plan)?, bind],
        Read::Absent => return Ok(bind_to_absent(role, bind, is_coming)),
        // An input object that may not be read is taken as absent.
        Read::Forbidden if is_coming => return Ok(bind_to_absent(role, bind, is_coming)),
        // Whoever is bound to a role holds its rules, whatever they are.
        Read::Forbidden | Read::Failed(_) | Read::Pending => {
            vec![
                holding_unread(role, scope, plan)?,
                bind,
                BoundTo(role.clone(), scope.clone()),
            ]
        }
    };
    // Whoever writes a role holds its rules anyway. For any other, `bind` on its name is the smaller grant.
    let is_own = world.written(role).is_some() && matches!(options[0], Held(..));
    let reason = format!("binding to {role} takes holding its rules, or bind on its name");
    Ok(Demand::new(
        Any {
            options,
            grant: usize::from(!is_own),
        },
        reason,
    )
    .in_step(Step::Escalation))
}

fn bind_to_absent(role: &Key, bind: Requirement, is_coming: bool) -> Demand {
    let reason = format!(
        "{role} does not exist yet when its binding is written, so the server asks for bind"
    );
    let mut demand = Demand::new(bind, reason);
    if is_coming {
        demand.hint = Some(format!("write {role} before its binding").into());
    }
    demand
}

fn holding(
    key: &Key,
    role: &Object,
    scope: &Scope,
    world: &World<'_>,
    plan: &mut Plan,
) -> Result<Requirement> {
    match role.role() {
        Some(own) if own.aggregates.is_some() && world.written(key).is_some() => {
            holding_gathered(key, role, scope, world, plan)
        }
        Some(own) => held(&own.rules, scope, plan),
        None => held(&[], scope, plan),
    }
}

fn holding_unread(role: &Key, scope: &Scope, plan: &mut Plan) -> Result<Requirement> {
    let unread = Unverifiable(format!("the rules of {role} may not be read").into());
    Ok(match stock::certain(role) {
        Some(Certain::Exactly(rules)) => held(&rules, scope, plan)?,
        Some(Certain::AtLeast(rules)) => All(vec![held(&rules, scope, plan)?, unread]),
        None => unread,
    })
}

/// A controller fills in a new aggregated role some time after it is written: before its binding, or after.
fn holding_gathered(
    key: &Key,
    role: &Object,
    scope: &Scope,
    world: &World<'_>,
    plan: &mut Plan,
) -> Result<Requirement> {
    let (gathered, is_complete) = world.gathered_by(role);
    let filled = held(&gathered, scope, plan)?;
    let mut all = vec![match world.facts.get(key, Reader::Identity) {
        Read::Found(_) => filled,
        Read::Absent | Read::Forbidden | Read::Failed(_) | Read::Pending => {
            Either(vec![filled, Requirement::NOTHING])
        }
    }];
    if !is_complete {
        all.push(Unverifiable(
            format!("the rules that {key} will gather are not known").into(),
        ));
    }
    Ok(All(all))
}
