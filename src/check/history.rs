//! The changes to roles and bindings, in order, and what each object is before and after them.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use crate::facts::Facts;
use crate::model::{Change, Key, Object, RBAC_GROUP, Read, Reader, Removal, Scope};

/// A point in the history: how many changes have happened, the pending ones included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Epoch(pub usize);

/// RBAC that is in place before any command starts.
#[derive(Clone, Copy, Default)]
pub struct Pending<'a> {
    pub changes: &'a [Change],
    /// The name and namespace of a release whose other roles and bindings go away.
    pub release: Option<(&'a str, &'a str)>,
    /// With a release: the Application whose other roles and bindings are pruned.
    pub argocd_application: Option<&'a str>,
}

impl Pending<'_> {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.release.is_none()
    }
}

/// Each change of one object, with its place among all changes.
pub type Versions<'a> = Vec<(usize, &'a Change)>;

pub struct History<'a> {
    pub facts: &'a Facts,
    pub reader: Reader,
    pub pending: Pending<'a>,
    pub objects: Rc<BTreeMap<&'a Key, Versions<'a>>>,
}

impl<'a> History<'a> {
    /// The pending changes come first, and then those that the command makes.
    pub fn new(facts: &'a Facts, reader: Reader, pending: Pending<'a>, made: &'a [Change]) -> Self {
        // The pending changes are sorted already, so this is quicker than to insert each.
        let mut all: Versions<'a> = pending.changes.iter().chain(made).enumerate().collect();
        all.sort_by_key(|(_, change)| &change.key);
        let by_object = all.chunk_by(|(_, a), (_, b)| a.key == b.key);
        let objects = by_object.map(|versions| (&versions[0].1.key, versions.to_vec()));
        Self {
            facts,
            reader,
            pending,
            objects: Rc::new(objects.collect()),
        }
    }

    /// The same changes, over the live objects as another reader sees them.
    pub fn read_by(&self, facts: &'a Facts, reader: Reader) -> Self {
        Self {
            facts,
            reader,
            pending: self.pending,
            objects: self.objects.clone(),
        }
    }

    /// The epoch at which the command has made `moment` changes.
    pub fn epoch(&self, moment: usize) -> Epoch {
        Epoch(self.pending.changes.len() + moment)
    }

    /// The last change of the object before the epoch.
    pub fn change(&self, key: &Key, epoch: Epoch) -> Option<&Change> {
        last_before(self.objects.get(key)?, epoch)
    }

    /// The last change before the epoch of each object of one kind and scope.
    pub fn changed(&self, kind: &str, scope: &Scope, epoch: Epoch) -> Vec<&Change> {
        let first = Key::new(RBAC_GROUP, kind, scope, "");
        let from_first = self.objects.range::<Key, _>(&first..);
        let alike = from_first.take_while(|(key, _)| key.kind == kind && key.scope == *scope);
        alike
            .filter_map(|(_, versions)| last_before(versions, epoch))
            .collect()
    }

    /// The object before any change.
    pub fn live(&self, key: &Key) -> Read<Arc<Object>> {
        match self.objects.get(key).map(|versions| &versions[0].1.was) {
            None | Some(Read::Pending) => self.facts.get(key, self.reader),
            Some(known) => known.clone(),
        }
    }

    /// The object at the epoch.
    pub fn at(&self, key: &Key, epoch: Epoch) -> Read<Arc<Object>> {
        if let Some(change) = self.change(key, epoch) {
            return change.becomes.clone().into();
        }
        match self.live(key) {
            Read::Found(live) if self.is_retired(&live) => Read::Absent,
            read => read,
        }
    }

    /// Whether a live object that no change touches goes away with the replaced release.
    pub fn is_retired(&self, live: &Object) -> bool {
        let Pending {
            release,
            argocd_application,
            ..
        } = self.pending;
        let is_deleted = release
            .is_some_and(|(release, namespace)| live.belongs_to(release, namespace))
            && !live.is_kept_by_helm(Removal::Upgrade);
        is_deleted || argocd_application.is_some_and(|name| is_pruned_by(name, live))
    }
}

fn last_before<'a>(versions: &Versions<'a>, epoch: Epoch) -> Option<&'a Change> {
    let (_, change) = versions.iter().rfind(|(place, _)| *place < epoch.0)?;
    Some(change)
}

/// Argo CD tracks by an annotation, or else by a label. Either may put the Application's namespace and `_` first.
fn is_pruned_by(application: &str, live: &Object) -> bool {
    let label = |name: &str| live.metadata.labels.get(name).map(|value| &value[..]);
    let tracker = match live.annotation("argocd.argoproj.io/tracking-id") {
        Some(id) => id.split(':').next(),
        None => label("argocd.argoproj.io/instance").or(label("app.kubernetes.io/instance")),
    };
    let options = live
        .annotation("argocd.argoproj.io/sync-options")
        .unwrap_or_default();
    tracker.is_some_and(|name| name.rsplit('_').next() == Some(application))
        && !options
            .split(',')
            .any(|option| option.trim() == "Prune=false")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_application_prunes_what_it_tracks() {
        const ID: &str = "argocd.argoproj.io/tracking-id";
        const OPTIONS: &str = "argocd.argoproj.io/sync-options";
        const LABEL: &str = "app.kubernetes.io/instance";
        let cases = [
            (json!({}), false),
            (
                json!({"annotations": {ID: "web:rbac.authorization.k8s.io/Role:shop/r"}}),
                true,
            ),
            (
                json!({"annotations": {ID: "team_web:rbac.authorization.k8s.io/Role:shop/r"}}),
                true,
            ),
            (
                json!({"annotations": {ID: "db:x/Role:shop/r"}, "labels": {LABEL: "web"}}),
                false,
            ),
            (json!({"labels": {LABEL: "web"}}), true),
            (json!({"labels": {LABEL: "db"}}), false),
            (
                json!({"labels": {"argocd.argoproj.io/instance": "web", LABEL: "db"}}),
                true,
            ),
            (
                json!({"labels": {LABEL: "web"}, "annotations": {OPTIONS: "Replace=true"}}),
                true,
            ),
            (
                json!({"labels": {LABEL: "web"}, "annotations": {OPTIONS: "Replace=true, Prune=false"}}),
                false,
            ),
        ];
        for (metadata, is_pruned) in cases {
            let mut live = Object::default();
            live.metadata = serde_json::from_value(metadata.clone()).unwrap();
            assert_eq!(is_pruned_by("web", &live), is_pruned, "{metadata}");
        }
    }
}
