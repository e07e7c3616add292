//! One object with the pods and claims that come of it, and what they count for in a quota.

use serde_json::Value;

use super::journal::{Event, Step};
use super::namespace::Namespace;
use super::pod::{Pod, canonical_body};
use super::quantity::NoQuantity;
use super::replicas::{
    idling_field, is_paused, pods_admitted, pods_running, pods_wanted, replaces_before_it_removes,
    scales_its_template,
};
use super::resources::Resources;
use super::timeline::at;
use super::usage::{Charge, Timing, Usage, storage_class};
use crate::model::lenient::{items, string};
use crate::model::{Object, Text};

pub struct Manifest<'a> {
    pub namespace: &'a Namespace<'a>,
    pub step: &'a Step,
    pub body: Value,
    /// The body of the object in its place; null if there is none, or it is not known.
    pub live: Value,
}

impl<'a> Manifest<'a> {
    pub fn new(namespace: &'a Namespace<'a>, step: &'a Step, live: Option<&Object>) -> Self {
        let has_contents = step.object.pod_template().is_some()
            || step.is_claim()
            || step.object.is("", "Service");
        let body = |object: &Object| {
            if has_contents {
                canonical_body(object)
            } else {
                Value::Null
            }
        };
        Self {
            namespace,
            step,
            body: body(&step.object),
            live: live.map(body).unwrap_or_default(),
        }
    }

    /// An operator makes the pods of a custom resource as it likes.
    pub fn is_custom(&self) -> bool {
        self.step
            .object
            .pod_template()
            .is_some_and(|template| template.is_custom)
    }

    pub fn pod_in<'v>(&self, body: &'v Value) -> Option<Pod<'v>> {
        Pod::of(&self.step.object, body)
    }

    pub fn pods_wanted(&self) -> u64 {
        pods_wanted(&self.step.key.kind, &self.body, &self.live)
    }

    /// Whether the written workload has more pods than the live one has of its template.
    pub fn adds_pods(&self) -> bool {
        let before = match idling_field(&self.live) {
            Some(_) => 0,
            None => pods_wanted(&self.step.key.kind, &self.live, &Value::Null),
        };
        self.pods_wanted() > before
    }

    /// Whether the written workload starts no pod of its template.
    pub fn is_idle(&self) -> bool {
        let has_replica_set = self.keeps_the_live_template() && scales_its_template(&self.live);
        self.pods_wanted() == 0 || is_paused(&self.body) && !has_replica_set
    }

    /// The field that keeps the live workload idle, if the manifest leaves it out. It is then reset if an earlier
    /// manifest set it, and stays if someone else did.
    pub fn omitted_idling_field(&self) -> Option<&'static str> {
        idling_field(&self.live).filter(|field| self.body["spec"][field].is_null())
    }

    pub fn keeps_the_live_template(&self) -> bool {
        let (Some(pod), Some(live)) = (self.pod_in(&self.body), self.pod_in(&self.live)) else {
            return false;
        };
        if self.live.is_null() || !matches!(self.step.event, Event::Written(_)) {
            false
        } else if self.step.is_pod() {
            pod.has_same_images(live)
        } else {
            pod.is_same_template(live)
        }
    }

    /// Whether a controller puts new pods in the place of live ones.
    pub fn replaces_pods(&self) -> bool {
        matches!(self.step.event, Event::Written(_))
            && !self.live.is_null()
            && self.pod_in(&self.body).is_some()
            && !self.keeps_the_live_template()
    }

    /// The pod's resources as written, and with the defaults of the ranges that are in force.
    pub fn resources(
        &self,
        pod: Pod<'_>,
        moment: usize,
    ) -> Result<(Resources, Resources), NoQuantity> {
        let written = Resources::of(pod, self.namespace.cluster.server)?;
        let mut admitted = written.clone();
        for range in at(&self.namespace.ranges, moment) {
            admitted.fill_in(&range.defaults);
        }
        Ok((written, admitted))
    }

    pub fn pod_usage(&self, pod: Pod<'_>, admitted: &Resources) -> Result<Usage, NoQuantity> {
        let cluster = self.namespace.cluster;
        Ok(Usage::of_pod(
            pod,
            admitted,
            &cluster.overhead(pod)?,
            cluster.default_priority_class(),
        ))
    }

    /// What the object counts for once it is written.
    pub fn adds(&self) -> Result<Vec<Charge>, NoQuantity> {
        // What a Pod that exists has been given cannot be taken away.
        if self.step.is_pod() && !self.live.is_null() {
            return self.frees();
        }
        let mut charges = self.charges(&self.body, self.pods_wanted(), self.step.admitted_at())?;
        for template in self.claim_templates(&self.body) {
            let usage = self.claim_usage(template)?;
            charges.push(usage.times(self.new_claims(template), Timing::Eventually));
        }
        Ok(charges)
    }

    /// What the object in its place counts for. A StatefulSet's claims outlive it.
    pub fn frees(&self) -> Result<Vec<Charge>, NoQuantity> {
        self.charges(&self.live, self.pods_freed(), 0)
    }

    /// Live pods that were refused give nothing back. For a template that stays, their lack is not this command's doing.
    fn pods_freed(&self) -> u64 {
        if self.keeps_the_live_template() {
            pods_running(&self.step.key.kind, &self.live)
        } else {
            pods_admitted(&self.step.key.kind, &self.live)
        }
    }

    /// The last old pod of a rollout, which runs until all the new ones do.
    pub fn overlap(&self) -> Result<Vec<Charge>, NoQuantity> {
        let overlaps = self.step.object.is("apps", "Deployment")
            && self.replaces_pods()
            && self.pods_freed() > 0
            && replaces_before_it_removes(&self.body["spec"]["strategy"], self.pods_wanted());
        let Some(old) = self.pod_in(&self.live).filter(|_| overlaps) else {
            return Ok(Vec::new());
        };
        let (_, admitted) = self.resources(old, 0)?;
        let usage = self.pod_usage(old, &admitted)?;
        Ok(vec![usage.times(1, Timing::Eventually)])
    }

    /// A Deployment keeps its old ReplicaSet, and makes one for a changed template unless it still has one.
    pub fn revision(&self) -> Vec<Charge> {
        let rolls_out = self.replaces_pods() && !is_paused(&self.body);
        if self.step.object.is("apps", "Deployment") && rolls_out {
            vec![replica_set()]
        } else {
            Vec::new()
        }
    }

    fn charges(&self, body: &Value, pods: u64, moment: usize) -> Result<Vec<Charge>, NoQuantity> {
        let Step {
            key,
            resource,
            object,
            ..
        } = self.step;
        let mut charges = Vec::new();
        if self.step.is_claim() {
            charges.push(self.claim_usage(body)?.times(1, Timing::AtOnce));
        } else if object.is("", "Service") {
            charges.push(Usage::of_service(&body["spec"]).times(1, Timing::AtOnce));
        } else if !self.step.is_pod() {
            charges.push(Usage::of_object(&key.group, resource).times(1, Timing::AtOnce));
        }
        if object.is("apps", "Deployment") {
            charges.push(replica_set());
        } else if object.is("batch", "CronJob") {
            charges.push(Usage::of_object("batch", "jobs").times(pods, Timing::Eventually));
        }
        let Some(pod) = self.pod_in(body).filter(|_| !self.is_custom()) else {
            return Ok(charges);
        };
        let (pods, timing) = if self.step.runs_to_its_end() {
            (pods.min(1), Timing::Briefly)
        } else if self.step.is_pod() {
            (pods, Timing::AtOnce)
        } else {
            (pods, Timing::Eventually)
        };
        let (_, admitted) = self.resources(pod, moment)?;
        let mut usage = self.pod_usage(pod, &admitted)?;
        if self.step.is_pod() {
            // A Pod that has finished is still an object.
            let amounts = usage
                .amounts
                .remove_entry("count/pods")
                .into_iter()
                .collect();
            charges.push(
                Usage {
                    traits: usage.traits.clone(),
                    amounts,
                }
                .times(1, Timing::AtOnce),
            );
        }
        charges.push(usage.times(pods, timing));
        for (_, claim) in ephemeral_claims(pod) {
            charges.push(self.claim_usage(claim)?.times(pods, timing));
        }
        Ok(charges)
    }

    fn claim_usage(&self, claim: &Value) -> Result<Usage, NoQuantity> {
        // A claim that exists keeps the class that it was given.
        let given = storage_class(&self.live);
        Usage::of_claim(
            claim,
            given.unwrap_or(self.namespace.cluster.default_storage_class()),
        )
    }

    fn claim_templates<'v>(&self, body: &'v Value) -> &'v [Value] {
        if self.step.object.is("apps", "StatefulSet") {
            items(&body["spec"]["volumeClaimTemplates"])
        } else {
            &[]
        }
    }

    /// Each claim in the body, with the words that name it.
    pub fn claims<'v>(&self, body: &'v Value) -> Vec<(String, &'v Value)> {
        if self.step.is_claim() {
            return vec![("it".into(), body)];
        }
        let mut claims = Vec::new();
        for template in self.claim_templates(body) {
            claims.push((
                format!(
                    "the claim template {}",
                    string(&template["metadata"]["name"])
                ),
                template,
            ));
        }
        if let Some(pod) = self.pod_in(body) {
            claims.extend(
                ephemeral_claims(pod).map(|(name, claim)| (format!("the volume {name}"), claim)),
            );
        }
        claims
    }

    /// How many of a StatefulSet's new replicas find no claim left by an earlier install.
    fn new_claims(&self, template: &Value) -> u64 {
        let start = self.body["spec"]["ordinals"]["start"].as_u64().unwrap_or(0);
        let running = if self.live.is_null() {
            0
        } else {
            pods_running(&self.step.key.kind, &self.live)
        };
        let ordinals = start.saturating_add(running)..start.saturating_add(self.pods_wanted());
        let prefix = format!(
            "{}-{}-",
            string(&template["metadata"]["name"]),
            self.step.key.name
        );
        let from_prefix = self.namespace.claims.range(Text::from(&prefix)..);
        let suffixes = from_prefix.map_while(|name| name.strip_prefix(&prefix));
        let left = suffixes.filter(|suffix| {
            suffix
                .parse()
                .is_ok_and(|ordinal: u64| ordinals.contains(&ordinal))
        });
        let left = left.count() as u64;
        ordinals
            .end
            .saturating_sub(ordinals.start)
            .saturating_sub(left)
    }
}

fn replica_set() -> Charge {
    Usage::of_object("apps", "replicasets").times(1, Timing::Eventually)
}

/// The name and the claim template of each generic ephemeral volume.
fn ephemeral_claims<'v>(pod: Pod<'v>) -> impl Iterator<Item = (&'v str, &'v Value)> {
    let volumes = items(&pod.spec["volumes"]).iter();
    volumes
        .map(|volume| {
            (
                string(&volume["name"]),
                &volume["ephemeral"]["volumeClaimTemplate"],
            )
        })
        .filter(|(_, claim)| claim.is_object())
}
