//! A pod's requests and limits, as they are after the server's defaults.

use serde_json::Value;

use super::pod::{Pod, container_name};
use super::quantity::{Amounts, NoQuantity, Quantity, add_to, amounts, fill_in};
use crate::model::lenient::items;

/// The minor versions of Kubernetes from which these features are on by default.
const SIDECARS: u32 = 29;
const POD_LEVEL_RESOURCES: u32 = 34;

#[derive(Clone, Default)]
pub struct Requirements {
    pub requests: Amounts,
    pub limits: Amounts,
}

impl Requirements {
    pub fn read(resources: &Value) -> Result<Self, NoQuantity> {
        Ok(Self {
            requests: amounts(resources, "requests")?,
            limits: amounts(resources, "limits")?,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.requests.is_empty() && self.limits.is_empty()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Init,
    Sidecar,
    Main,
}

#[derive(Clone)]
pub struct Container {
    /// Such as `container main`.
    pub name: String,
    pub requirements: Requirements,
    role: Role,
}

impl Container {
    pub fn is_main(&self) -> bool {
        self.role == Role::Main
    }
}

#[derive(Clone)]
pub struct Resources {
    pub containers: Vec<Container>,
    /// The pod's own `resources`, which stand for the sums over its containers.
    pub pod_level: Requirements,
}

impl Resources {
    /// With the defaults that every Pod gets, before any LimitRange sees it.
    pub fn of(pod: Pod<'_>, server: u32) -> Result<Self, NoQuantity> {
        let init_containers = items(&pod.spec["initContainers"]).len();
        let mut containers = Vec::new();
        for (index, container) in pod.containers().enumerate() {
            let name = container_name(container);
            let mut requirements = Requirements::read(&container["resources"])
                .map_err(|NoQuantity(field)| NoQuantity(format!("{field} of {name}")))?;
            fill_in(&mut requirements.requests, &requirements.limits);
            let role = if index >= init_containers {
                Role::Main
            } else if server >= SIDECARS && container["restartPolicy"] == "Always" {
                Role::Sidecar
            } else {
                Role::Init
            };
            containers.push(Container {
                name,
                requirements,
                role,
            });
        }
        let mut resources = Self {
            containers,
            pod_level: Requirements::default(),
        };
        if server >= POD_LEVEL_RESOURCES {
            let mut own = Requirements::read(&pod.spec["resources"])?;
            if !own.limits.is_empty() {
                let mut requested = resources.of_containers().requests;
                requested.retain(|name, _| is_cpu_or_memory(name));
                fill_in(&mut own.requests, &requested);
                fill_in(&mut own.requests, &own.limits);
            }
            resources.pod_level = own;
        }
        Ok(resources)
    }

    pub fn fill_in(&mut self, defaults: &Requirements) {
        for Container { requirements, .. } in &mut self.containers {
            fill_in(&mut requirements.requests, &defaults.requests);
            fill_in(&mut requirements.limits, &defaults.limits);
        }
    }

    /// The most that the containers take at any one time.
    pub fn of_containers(&self) -> Requirements {
        Requirements {
            requests: self.peak(|requirements| &requirements.requests),
            limits: self.peak(|requirements| &requirements.limits),
        }
    }

    pub fn total(&self) -> Requirements {
        let mut total = self.of_containers();
        total.requests.extend(self.pod_level.requests.clone());
        total.limits.extend(self.pod_level.limits.clone());
        total
    }

    /// Each init container runs by itself, beside the sidecars that came before it.
    fn peak(&self, list: fn(&Requirements) -> &Amounts) -> Amounts {
        let (mut running, mut peak) = (Amounts::new(), Amounts::new());
        for container in &self.containers {
            let own = list(&container.requirements);
            for (name, amount) in own {
                let now = *amount + running.get(name).copied().unwrap_or_default();
                let highest = peak.entry(name.clone()).or_default();
                *highest = now.max(*highest);
            }
            if container.role != Role::Init {
                add_to(&mut running, own);
            }
        }
        peak
    }

    pub fn is_best_effort(&self) -> bool {
        let asks = |requirements: &Requirements| {
            let mut amounts = requirements.requests.iter().chain(&requirements.limits);
            amounts.any(|(name, amount)| is_cpu_or_memory(name) && *amount > Quantity::ZERO)
        };
        if self.pod_level.is_empty() {
            !asks(&self.of_containers())
        } else {
            !asks(&self.pod_level)
        }
    }
}

pub fn is_cpu_or_memory(resource: &str) -> bool {
    resource == "cpu" || resource == "memory"
}
