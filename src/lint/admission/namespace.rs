//! The rules of one namespace: live, in the input, or both. As in `cluster`, no read waits for another.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::cluster::{Cluster, has_pods, mentions, readable};
use super::journal::Step;
use super::limit_range::LimitRange;
use super::mutators::Labels;
use super::quantity::NoQuantity;
use super::quota::Quota;
use super::security::ENFORCE;
use super::timeline::{InForce, Version, at, versions};
use super::usage::BY_STORAGE_CLASS;
use super::{Outcome, no_quantity};
use crate::facts::Facts;
use crate::model::{Key, Object, Read, Reader, Scope, Text};

pub struct Namespace<'a> {
    pub name: &'a Text,
    pub cluster: &'a Cluster,
    pub quotas: Vec<InForce<Quota>>,
    pub ranges: Vec<InForce<LimitRange>>,
    /// A range that could not be read may give any container its requests and limits.
    pub has_unread_ranges: bool,
    pub has_unread_labels: bool,
    pub is_openshift: bool,
    /// The names of the claims that exist or are in the input. A StatefulSet takes over those that are named for it.
    pub claims: BTreeSet<Text>,
    labels: Vec<InForce<Labels>>,
}

impl<'a> Namespace<'a> {
    /// `steps` are those inside the namespace, and `own_steps` those on the Namespace itself.
    pub fn read(
        facts: &Facts,
        cluster: &'a Cluster,
        name: &'a Text,
        steps: &[&Step],
        own_steps: &[&Step],
        outcome: &mut Outcome,
    ) -> Self {
        let scope = Scope::of(name);
        let starts_pods = steps.iter().any(|step| has_pods(step));
        let is_new = own_steps.first().is_some_and(|step| step.creates());
        let mut list = |is_needed: bool, kind: &str, what: &'static str| {
            if !is_needed {
                return (Vec::new(), false);
            }
            let live = readable(facts.list("", kind, &scope, Reader::Anyone));
            let is_unread = live.is_none() && !is_new;
            if is_unread {
                outcome.note_unread(what, name);
            }
            let written = steps
                .iter()
                .copied()
                .filter(|step| step.object.is("", kind));
            (
                versions(live.as_deref().unwrap_or_default(), written),
                is_unread,
            )
        };
        let (quotas, _) = list(true, "ResourceQuota", "the ResourceQuotas");
        let has_claims = steps.iter().any(|step| step.is_claim());
        let (ranges, has_unread_ranges) =
            list(starts_pods || has_claims, "LimitRange", "the LimitRanges");

        let mut claims = BTreeSet::new();
        if steps
            .iter()
            .any(|step| mentions(step, "volumeClaimTemplates"))
        {
            let live = readable(facts.list("", "PersistentVolumeClaim", &scope, Reader::Anyone));
            if live.is_none() && !is_new && !quotas.is_empty() {
                outcome.note_unread("the PersistentVolumeClaims", name);
            }
            let written = steps
                .iter()
                .filter(|step| step.is_claim())
                .map(|step| &step.object);
            let all = live.as_deref().unwrap_or_default().iter().chain(written);
            claims.extend(all.map(|claim| claim.metadata.name.clone()));
        }

        let read = if starts_pods {
            facts.get(&Key::namespace(name), Reader::Anyone)
        } else {
            Read::Absent
        };
        let live = readable(read.and_then(|object| Read::Found(Arc::from([object]))));
        let has_unread_labels = live.is_none() && !is_new;
        let live = live.unwrap_or_default();
        let is_labelled = |step: &&Step| step.object.metadata.labels.contains_key(ENFORCE);
        if has_unread_labels && !own_steps.iter().any(is_labelled) {
            outcome.note_unread("the Pod Security level", name);
        }
        let own_versions = versions(&live, own_steps.iter().copied());
        let namespace = Self {
            name,
            cluster,
            quotas: parsed(
                &quotas,
                |quota| Quota::read(&quota.object, quota.live.as_deref()),
                outcome,
            ),
            ranges: parsed(&ranges, |range| LimitRange::read(&range.object), outcome),
            has_unread_ranges,
            has_unread_labels,
            is_openshift: facts.is_openshift(live.first().map(Arc::as_ref)),
            claims,
            labels: own_versions
                .iter()
                .map(|version| version.with(labels(version)))
                .collect(),
        };
        namespace.note_unread_classes(outcome);
        namespace
    }

    /// Those of a namespace that the installer creates by a flag are only its name.
    pub fn labels_at(&self, moment: usize) -> Labels {
        let mut labels = at(&self.labels, moment).next().cloned().unwrap_or_default();
        labels.insert("kubernetes.io/metadata.name".into(), self.name.to_string());
        labels
    }

    pub fn has_level(&self) -> bool {
        self.labels
            .iter()
            .any(|labels| labels.contains_key(ENFORCE))
    }

    /// Only where a quota makes them matter.
    fn note_unread_classes(&self, outcome: &mut Outcome) {
        let cluster = self.cluster;
        for quota in &self.quotas {
            if cluster.priority_classes.is_unread && quota.has_scope("PriorityClass") {
                outcome.note_unread("the default PriorityClass", self.name);
            }
            if cluster.storage_classes.is_unread
                && quota
                    .hard
                    .keys()
                    .any(|name| name.contains(BY_STORAGE_CLASS))
            {
                outcome.note_unread("the default StorageClass", self.name);
            }
            if cluster.runtime_classes.is_unread {
                outcome.note_unread("the overhead of RuntimeClasses", self.name);
            }
        }
        if cluster.is_version_unread && self.has_level() {
            outcome.note_unread("the Kubernetes version", self.name);
        }
    }
}

/// An installer leaves alone the labels that others have set.
fn labels(version: &Version) -> Labels {
    let objects = version.live.iter().chain([&version.object]);
    objects
        .flat_map(|object: &Arc<Object>| object.metadata.labels.clone())
        .collect()
}

fn parsed<T>(
    versions: &[InForce<Version>],
    parse: impl Fn(&Version) -> Result<T, NoQuantity>,
    outcome: &mut Outcome,
) -> Vec<InForce<T>> {
    let mut all = Vec::new();
    for version in versions {
        match parse(version) {
            Ok(value) => all.push(version.with(value)),
            Err(field) => outcome.findings.push(no_quantity(&version.object, &field)),
        }
    }
    all
}
