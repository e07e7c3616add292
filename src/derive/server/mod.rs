//! What the API server itself asks the authorizer while it handles a write, beyond the request's own verb.

mod admission;
mod escalation;
mod route;

use anyhow::Result;

use super::world::{Placed, World};
use crate::model::{Object, Plan, RBAC_GROUP, Requirement, Step, Text};

pub struct Demand {
    pub requirement: Requirement,
    pub reason: Text,
    pub hint: Option<Text>,
    pub step: Step,
}

impl Demand {
    pub fn new(requirement: Requirement, reason: impl Into<Text>) -> Self {
        Self {
            requirement,
            reason: reason.into(),
            hint: None,
            step: Step::Other,
        }
    }

    pub fn in_step(self, step: Step) -> Self {
        Self { step, ..self }
    }

    /// For a write that may change too little to bring this demand. Lacking it is then unknown.
    pub fn perhaps(self) -> Self {
        Self {
            requirement: Requirement::Either(vec![self.requirement, Requirement::NOTHING]),
            ..self
        }
    }
}

#[derive(Clone, Copy)]
pub struct Write<'a> {
    pub target: &'a Placed,
    /// False for a POST, whose URL has no name.
    pub by_name: bool,
    /// The stored object, for an update. The manifest stands in for one that is not known.
    pub over: Option<&'a Object>,
    /// False if the stored object stays as it is, which skips the escalation test.
    pub alters: bool,
}

pub fn demands(write: Write<'_>, world: &World<'_>, plan: &mut Plan) -> Result<Vec<Demand>> {
    let mut demands = admission::ownership(write, world);
    let object = &write.target.object;
    let own = match (object.group(), object.kind.as_str()) {
        (RBAC_GROUP, _) if write.alters => escalation::demand(write, world, plan)?,
        ("admissionregistration.k8s.io", kind) if kind.ends_with("Policy") => {
            admission::policy(write, world)
        }
        ("admissionregistration.k8s.io", _) => admission::policy_binding(object, world),
        ("certificates.k8s.io", "ClusterTrustBundle") => admission::attestation(object),
        (route::GROUP, "Route") => route::demand(write),
        _ => None,
    };
    demands.extend(own);
    Ok(demands)
}

/// What an update demands besides, if the stored object, which could not be read, is not like the manifest.
pub fn demands_over_the_unread(target: &Placed) -> Vec<Demand> {
    let mut demands = Vec::from_iter(admission::ownership_over_the_unread(target));
    if target.object.is(route::GROUP, "Route") {
        demands.extend(route::demand_over_the_unread(target));
    }
    demands
}
