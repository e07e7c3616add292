//! A LimitRange's defaults and bounds, as the LimitRanger admission plugin applies them.

use serde_json::Value;

use super::fault::{Faults, Fields, THE_POD};
use super::quantity::{Amounts, NoQuantity, Quantity, amounts, fill_in};
use super::resources::{Requirements, Resources};
use crate::model::lenient::items;
use crate::model::{Object, Text};

#[derive(Default)]
pub struct LimitRange {
    pub name: Text,
    /// For each container.
    pub defaults: Requirements,
    container: Bounds,
    pod: Bounds,
    claim: Bounds,
}

#[derive(Default)]
struct Bounds {
    min: Amounts,
    max: Amounts,
    ratio: Amounts,
}

impl LimitRange {
    pub fn read(object: &Object) -> Result<Self, NoQuantity> {
        let mut range = Self {
            name: object.metadata.name.clone(),
            ..Self::default()
        };
        for item in items(&object.body()["spec"]["limits"]) {
            let bounds = Bounds {
                min: amounts(item, "min")?,
                max: amounts(item, "max")?,
                ratio: amounts(item, "maxLimitRequestRatio")?,
            };
            match item["type"].as_str() {
                Some("Container") => {
                    range.defaults = defaults(item, &bounds)?;
                    range.container = bounds;
                }
                Some("Pod") => range.pod = bounds,
                Some("PersistentVolumeClaim") => range.claim = bounds,
                // Other types, such as OpenShift's for images, bound neither pods nor claims.
                _ => {}
            }
        }
        Ok(range)
    }

    /// `written` is the pod before any range's defaults, and `admitted` after those of all.
    pub fn check_pod(&self, written: &Resources, admitted: &Resources) -> Faults {
        let mut faults = Faults::default();
        for container in &admitted.containers {
            let requirements = &container.requirements;
            self.container
                .check(&container.name, requirements, |_| true, &mut faults);
        }
        // A sum may still grow to its minimum while some container adds nothing to it.
        let is_final = |resource: &str| {
            admitted.pod_level.limits.contains_key(resource)
                || (admitted.containers.iter())
                    .all(|container| container.requirements.limits.contains_key(resource))
        };
        self.pod
            .check(THE_POD, &admitted.total(), is_final, &mut faults);
        self.check_defaults(written, admitted, &mut faults.forbidden);
        faults
    }

    /// A default can make a valid pod invalid. It is filled in before any webhook is called.
    fn check_defaults(&self, written: &Resources, admitted: &Resources, refused: &mut Fields) {
        for (before, after) in written.containers.iter().zip(&admitted.containers) {
            for (resource, default) in &self.defaults.limits {
                let is_applied = !before.requirements.limits.contains_key(resource)
                    && after.requirements.limits.get(resource) == Some(default);
                if !is_applied {
                    continue;
                }
                let limit = default.spell(resource);
                let request = after.requirements.requests.get(resource);
                if let Some(request) = request.filter(|request| *request > default) {
                    let request = field("requests", resource, *request);
                    refused.add(
                        &after.name,
                        format!("{request} (above the default limit, {limit})"),
                    );
                }
                let pods_limit = admitted.pod_level.limits.get(resource);
                if let Some(pods) = pods_limit.filter(|pods| *pods < default && after.is_main()) {
                    let pods = field("limits", resource, *pods);
                    refused.add(
                        THE_POD,
                        format!("{pods} (below a container's default limit, {limit})"),
                    );
                }
            }
        }
        let requested = admitted.of_containers().requests;
        for (resource, pods) in &admitted.pod_level.requests {
            let sum = requested.get(resource).copied().unwrap_or_default();
            if self.defaults.requests.contains_key(resource) && sum > *pods {
                let (pods, sum) = (field("requests", resource, *pods), sum.spell(resource));
                refused.add(
                    THE_POD,
                    format!("{pods} (below the {sum} of its containers with their defaults)"),
                );
            }
        }
    }

    /// Only the request of a claim counts.
    pub fn check_claim(&self, owner: &str, storage: Quantity, refused: &mut Fields) {
        let request = field("requests", "storage", storage);
        if let Some(min) = self.claim.min.get("storage").filter(|min| storage < **min) {
            refused.add(
                owner,
                format!("{request} (the minimum is {})", min.spell("storage")),
            );
        }
        if let Some(max) = self.claim.max.get("storage").filter(|max| storage > **max) {
            refused.add(
                owner,
                format!("{request} (the maximum is {})", max.spell("storage")),
            );
        }
    }
}

/// The server completes a range's own defaults from its bounds.
fn defaults(item: &Value, bounds: &Bounds) -> Result<Requirements, NoQuantity> {
    let (mut limits, mut requests) = (amounts(item, "default")?, amounts(item, "defaultRequest")?);
    fill_in(&mut limits, &bounds.max);
    fill_in(&mut requests, &limits);
    fill_in(&mut requests, &bounds.min);
    Ok(Requirements { requests, limits })
}

fn field(list: &str, resource: &str, amount: Quantity) -> String {
    format!("{list}.{resource}={}", amount.spell(resource))
}

impl Bounds {
    fn check(
        &self,
        owner: &str,
        given: &Requirements,
        is_final: impl Fn(&str) -> bool,
        faults: &mut Faults,
    ) {
        let lists = [("requests", &given.requests), ("limits", &given.limits)];
        let mut refuse = |resource: &str, may_grow: bool, what: String| {
            if may_grow && !is_final(resource) {
                faults.unset.add(
                    owner,
                    format!("{resource} in each container, and has {what}"),
                );
            } else {
                faults.forbidden.add(owner, what);
            }
        };
        for (list, amounts) in lists {
            for (resource, amount) in amounts {
                let field = || field(list, resource, *amount);
                if let Some(min) = self.min.get(resource).filter(|min| amount < *min) {
                    refuse(
                        resource,
                        true,
                        format!("{} (the minimum is {})", field(), min.spell(resource)),
                    );
                }
                if let Some(max) = self.max.get(resource).filter(|max| amount > *max) {
                    refuse(
                        resource,
                        false,
                        format!("{} (the maximum is {})", field(), max.spell(resource)),
                    );
                }
            }
        }
        for (resource, ratio) in &self.ratio {
            if let (Some(&request), Some(&limit)) =
                (given.requests.get(resource), given.limits.get(resource))
                && (request.min(limit) == Quantity::ZERO || limit.exceeds_ratio(request, *ratio))
            {
                let (limit, request) = (
                    field("limits", resource, limit),
                    field("requests", resource, request),
                );
                let ratio = ratio.spell("");
                refuse(
                    resource,
                    true,
                    format!(
                        "{limit} with {request} (the highest ratio is {ratio}, and neither may be 0)"
                    ),
                );
            }
        }
        for ((list, amounts), bound) in lists.into_iter().zip([&self.min, &self.max]) {
            for resource in bound.keys().chain(self.ratio.keys()) {
                if !amounts.contains_key(resource) {
                    faults.unset.add(owner, format!("{list}.{resource}"));
                }
            }
        }
    }
}
