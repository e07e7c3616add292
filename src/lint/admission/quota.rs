//! A ResourceQuota: what it selects, and which requests and limits it makes mandatory.

use serde_json::{Value, json};

use super::fault::Fields;
use super::quantity::{Amounts, NoQuantity, Quantity, amounts};
use super::resources::Resources;
use super::usage::{Charge, Traits};
use crate::model::lenient::{items, string};
use crate::model::{Object, Text};

pub struct Quota {
    pub name: Text,
    pub hard: Amounts,
    used: Amounts,
    /// The expressions of `scopeSelector`, and one for each of `scopes`. All must match.
    selectors: Vec<Value>,
}

impl Quota {
    /// `live` is the quota of this name as the server has it.
    pub fn read(object: &Object, live: Option<&Object>) -> Result<Self, NoQuantity> {
        let spec = &object.body()["spec"];
        let mut selectors = items(&spec["scopeSelector"]["matchExpressions"]).to_vec();
        for scope in items(&spec["scopes"]) {
            selectors.push(json!({"scopeName": scope, "operator": "Exists"}));
        }
        let live = live.map(Object::body).unwrap_or_default();
        Ok(Self {
            name: object.metadata.name.clone(),
            hard: amounts(spec, "hard")?,
            used: amounts(&live["status"], "used")?,
            selectors,
        })
    }

    /// Zero until the quota's controller has counted.
    pub fn used(&self, resource: &str) -> Quantity {
        self.used.get(resource).copied().unwrap_or_default()
    }

    pub fn has_scope(&self, scope: &str) -> bool {
        self.selectors
            .iter()
            .any(|selector| selector["scopeName"] == scope)
    }

    pub fn selects(&self, traits: &Traits) -> bool {
        self.selectors
            .iter()
            .all(|selector| matches(selector, traits))
    }

    pub fn amount_of(&self, resource: &str, charge: &Charge) -> Quantity {
        match charge.usage.amounts.get(resource) {
            Some(amount) if self.selects(&charge.usage.traits) => *amount * charge.count,
            _ => Quantity::ZERO,
        }
    }

    /// A quota on CPU or memory makes each container state that amount, unless the pod has resources of its own.
    pub fn unset_in(&self, resources: &Resources) -> Fields {
        let mut unset = Fields::default();
        if !resources.pod_level.is_empty() {
            return unset;
        }
        for container in &resources.containers {
            let given = &container.requirements;
            for resource in ["cpu", "memory"] {
                let (request, limit) =
                    (format!("requests.{resource}"), format!("limits.{resource}"));
                let counts = |name: &str| self.hard.contains_key(name);
                if (counts(resource) || counts(&request)) && !given.requests.contains_key(resource)
                {
                    unset.add(&container.name, request);
                }
                if counts(&limit) && !given.limits.contains_key(resource) {
                    unset.add(&container.name, limit);
                }
            }
        }
        unset
    }
}

fn matches(selector: &Value, traits: &Traits) -> bool {
    let scope = string(&selector["scopeName"]);
    match traits {
        Traits::Pod {
            is_terminating,
            is_best_effort,
            has_cross_namespace_affinity,
            priority_class,
        } => match scope {
            "Terminating" => *is_terminating,
            "NotTerminating" => !is_terminating,
            "BestEffort" => *is_best_effort,
            "NotBestEffort" => !is_best_effort,
            "CrossNamespacePodAffinity" => *has_cross_namespace_affinity,
            "PriorityClass" => matches_class(selector, priority_class),
            _ => false,
        },
        Traits::Claim { attributes_class } => {
            scope == "VolumeAttributesClass" && matches_class(selector, attributes_class)
        }
        Traits::Other => false,
    }
}

fn matches_class(selector: &Value, class: &str) -> bool {
    let is_listed = !class.is_empty()
        && items(&selector["values"])
            .iter()
            .any(|value| value == class);
    match string(&selector["operator"]) {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => !class.is_empty(),
        "DoesNotExist" => class.is_empty(),
        // The server stores no quota with another operator.
        _ => false,
    }
}
