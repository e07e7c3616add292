//! What objects count for in a quota, by the names that the server's evaluators use.

use serde_json::Value;

use super::pod::Pod;
use super::quantity::{Amounts, NoQuantity, Quantity, add_to, amounts};
use super::resources::{Requirements, Resources, is_cpu_or_memory};
use crate::model::Text;
use crate::model::lenient::{items, string};

pub const BY_STORAGE_CLASS: &str = ".storageclass.storage.k8s.io/";

/// The core resources whose count has a name of its own, beside `count/RESOURCE`.
const NAMED_COUNTS: [&str; 5] = [
    "configmaps",
    "replicationcontrollers",
    "resourcequotas",
    "secrets",
    "services",
];

/// When the server is asked to admit something.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    /// The installer creates it, and stops if it is refused.
    AtOnce,
    /// A controller creates it and keeps trying, so only the end of the command counts.
    Eventually,
    /// The pod of a hook, which has finished when the command goes on.
    Briefly,
}

/// What a quota's scopes select by.
#[derive(Clone)]
pub enum Traits {
    Pod {
        is_terminating: bool,
        is_best_effort: bool,
        has_cross_namespace_affinity: bool,
        priority_class: Text,
    },
    Claim {
        attributes_class: Text,
    },
    Other,
}

#[derive(Clone)]
pub struct Usage {
    pub traits: Traits,
    pub amounts: Amounts,
}

/// Some number of like objects.
#[derive(Clone)]
pub struct Charge {
    pub usage: Usage,
    pub count: u64,
    pub timing: Timing,
}

impl Usage {
    pub fn times(self, count: u64, timing: Timing) -> Charge {
        Charge {
            usage: self,
            count,
            timing,
        }
    }

    /// One object, whatever it holds.
    pub fn of_object(group: &str, resource: &str) -> Self {
        let mut amounts = Amounts::new();
        if !group.is_empty() {
            amounts.insert(format!("count/{resource}.{group}").into(), Quantity::ONE);
        } else {
            amounts.insert(format!("count/{resource}").into(), Quantity::ONE);
            if NAMED_COUNTS.contains(&resource) {
                amounts.insert(resource.into(), Quantity::ONE);
            }
        }
        Self {
            traits: Traits::Other,
            amounts,
        }
    }

    pub fn of_service(spec: &Value) -> Self {
        let mut usage = Self::of_object("", "services");
        let is_balanced = spec["type"] == "LoadBalancer";
        if is_balanced {
            usage
                .amounts
                .insert("services.loadbalancers".into(), Quantity::ONE);
        }
        let allocates = spec["type"] == "NodePort"
            || is_balanced && spec["allocateLoadBalancerNodePorts"] != false;
        let has_node_port =
            |port: &&Value| allocates || is_balanced && port["nodePort"].as_u64() > Some(0);
        let ports = items(&spec["ports"]).iter().filter(has_node_port).count();
        usage
            .amounts
            .insert("services.nodeports".into(), Quantity::ONE * ports as u64);
        usage
    }

    pub fn of_claim(claim: &Value, default_class: &str) -> Result<Self, NoQuantity> {
        let storage = requested_storage(claim)?.rounded_up();
        let mut amounts = Self::of_object("", "persistentvolumeclaims").amounts;
        let class = storage_class(claim).unwrap_or(default_class);
        for (name, amount) in [
            ("persistentvolumeclaims", Quantity::ONE),
            ("requests.storage", storage),
        ] {
            amounts.insert(name.into(), amount);
            if !class.is_empty() {
                amounts.insert(format!("{class}{BY_STORAGE_CLASS}{name}").into(), amount);
            }
        }
        let attributes_class = string(&claim["spec"]["volumeAttributesClassName"]).into();
        Ok(Self {
            traits: Traits::Claim { attributes_class },
            amounts,
        })
    }

    pub fn of_pod(
        pod: Pod<'_>,
        resources: &Resources,
        overhead: &Amounts,
        default_priority_class: &str,
    ) -> Self {
        let Requirements {
            mut requests,
            limits,
        } = resources.total();
        add_to(&mut requests, overhead);
        let mut amounts = Self::of_object("", "pods").amounts;
        amounts.insert("pods".into(), Quantity::ONE);
        let is_compute =
            |resource: &str| is_cpu_or_memory(resource) || resource == "ephemeral-storage";
        for (resource, amount) in requests {
            amounts.insert(format!("requests.{resource}").into(), amount);
            if is_compute(&resource) || resource.starts_with("hugepages-") {
                amounts.insert(resource, amount);
            }
        }
        for (resource, amount) in limits {
            if is_compute(&resource) && amount > Quantity::ZERO {
                let overhead = overhead.get(&resource).copied().unwrap_or_default();
                amounts.insert(format!("limits.{resource}").into(), amount + overhead);
            }
        }
        let priority_class = match string(&pod.spec["priorityClassName"]) {
            "" => default_priority_class,
            named => named,
        };
        let traits = Traits::Pod {
            is_terminating: pod.spec["activeDeadlineSeconds"].is_number(),
            is_best_effort: resources.is_best_effort(),
            has_cross_namespace_affinity: has_cross_namespace_affinity(&pod.spec["affinity"]),
            priority_class: priority_class.into(),
        };
        Self { traits, amounts }
    }
}

pub fn requested_storage(claim: &Value) -> Result<Quantity, NoQuantity> {
    let requests = amounts(&claim["spec"]["resources"], "requests")?;
    Ok(requests.get("storage").copied().unwrap_or_default())
}

/// None if the claim leaves it to the cluster's default. An empty name asks for no class.
pub fn storage_class(claim: &Value) -> Option<&str> {
    let annotated =
        claim["metadata"]["annotations"]["volume.beta.kubernetes.io/storage-class"].as_str();
    annotated.or(claim["spec"]["storageClassName"].as_str())
}

fn has_cross_namespace_affinity(affinity: &Value) -> bool {
    ["podAffinity", "podAntiAffinity"].iter().any(|kind| {
        let required = items(&affinity[kind]["requiredDuringSchedulingIgnoredDuringExecution"]);
        let preferred = items(&affinity[kind]["preferredDuringSchedulingIgnoredDuringExecution"]);
        let preferred = preferred
            .iter()
            .map(|weighted| &weighted["podAffinityTerm"]);
        let mut terms = required.iter().chain(preferred);
        terms.any(|term| {
            !items(&term["namespaces"]).is_empty() || !term["namespaceSelector"].is_null()
        })
    })
}
