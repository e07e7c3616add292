//! The tasks of a sync, in the order in which Argo CD takes them.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::annotations::{Part, Phase, wave};
use crate::derive::install::helm::kind_position;
use crate::derive::world::Placed;
use crate::model::{Object, Text};

/// One write of one object. A hook has a task in each of its phases.
#[derive(Clone)]
pub struct Task {
    pub object: Arc<Object>,
    pub is_hook: bool,
    pub phase: Phase,
    pub wave: i64,
}

impl Task {
    pub fn resource(object: &Arc<Object>, phase: Phase) -> Self {
        Self {
            object: object.clone(),
            is_hook: false,
            phase,
            wave: wave(object),
        }
    }

    pub fn all_of(object: &Arc<Object>) -> Vec<Self> {
        match Part::of(object) {
            Part::Resource => vec![Self::resource(object, Phase::Sync)],
            Part::Skipped => Vec::new(),
            Part::Hook(phases) => {
                let hook = |phase| Self {
                    is_hook: true,
                    ..Self::resource(object, phase)
                };
                phases.into_iter().map(hook).collect()
            }
        }
    }

    pub fn step(&self) -> (Phase, i64) {
        (self.phase, self.wave)
    }
}

/// A live object that a sync deletes, in a wave of the phase Sync.
pub struct Pruned {
    pub target: Placed,
    pub wave: i64,
    pub is_last: bool,
}

/// Argo CD took its order of kinds from a Helm that did not have these yet, so they go with the custom ones.
pub fn kind_rank(object: &Object) -> usize {
    let is_unlisted =
        object.kind == "PriorityClass" || object.kind.ends_with("WebhookConfiguration");
    kind_position(&object.kind)
        .filter(|_| !is_unlisted)
        .unwrap_or(usize::MAX)
}

/// `home` is the namespace of the objects that name none, and to Argo CD of the cluster-scoped ones too.
pub fn sorted(mut tasks: Vec<Task>, home: &str) -> Vec<Task> {
    tasks.sort_by_cached_key(|task| {
        (
            task.step(),
            kind_rank(&task.object),
            task.object.metadata.name.clone(),
        )
    });
    let tasks = move_before_first_user(
        tasks,
        |object| {
            object
                .is("", "Namespace")
                .then(|| object.metadata.name.clone())
        },
        |object| Text::from(object.namespace_or(home)),
    );
    move_before_first_user(
        tasks,
        |object| {
            object
                .defined_apis()
                .first()
                .map(|api| (api.group.clone(), api.kind.clone()))
        },
        |object| (object.group().into(), object.kind.clone()),
    )
}

/// A task that provides something joins the phase and wave of the first earlier task that uses it.
fn move_before_first_user<K: std::hash::Hash + Eq>(
    tasks: Vec<Task>,
    provides: impl Fn(&Object) -> Option<K>,
    uses: impl Fn(&Object) -> K,
) -> Vec<Task> {
    // Each group is one task, and before it those that were moved there.
    let mut groups: Vec<Vec<Task>> = Vec::new();
    let mut first_users = HashMap::new();
    for mut task in tasks {
        match provides(&task.object).map(|provided| first_users.get(&provided)) {
            Some(Some(&index)) => {
                let group: &mut Vec<Task> = &mut groups[index];
                (task.phase, task.wave) = group[0].step();
                group.insert(group.len() - 1, task);
            }
            Some(None) => groups.push(vec![task]),
            None => {
                first_users
                    .entry(uses(&task.object))
                    .or_insert(groups.len());
                groups.push(vec![task]);
            }
        }
    }
    groups.concat()
}

/// What was created last is pruned first, and `PruneLast` comes after every wave.
pub fn schedule(pruned: &mut [Pruned], tasks: &[Task]) {
    let waves = Vec::from_iter(BTreeSet::from_iter(pruned.iter().map(|one| one.wave)));
    let applied = tasks
        .iter()
        .filter(|task| task.phase == Phase::Sync)
        .map(|task| task.wave);
    let last = applied.chain(waves.iter().copied()).fold(0, i64::max);
    for one in pruned {
        let earlier = waves.partition_point(|wave| *wave < one.wave);
        one.wave = if one.is_last {
            last.saturating_add(1)
        } else {
            waves[waves.len() - 1 - earlier]
        };
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn order(objects: &[(&str, &str, Value)]) -> Vec<(Text, Phase, i64)> {
        let mut tasks = Vec::new();
        for (api_version, kind, annotations) in objects {
            let spec =
                json!({"group": "a.io", "names": {"kind": "Kettle"}, "versions": [{"name": "v1"}]});
            let metadata = json!({"name": "home", "annotations": annotations});
            let body = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec});
            tasks.extend(Task::all_of(&Arc::new(Object::new(&body).unwrap())));
        }
        let describe = |task: Task| (task.object.kind.clone(), task.phase, task.wave);
        sorted(tasks, "home").into_iter().map(describe).collect()
    }

    #[test]
    fn a_namespace_and_a_crd_move_up_to_what_uses_them() {
        let order = order(&[
            (
                "v1",
                "Secret",
                json!({"argocd.argoproj.io/sync-wave": "-1"}),
            ),
            ("v1", "Namespace", json!({})),
            (
                "apiextensions.k8s.io/v1",
                "CustomResourceDefinition",
                json!({}),
            ),
            (
                "a.io/v1",
                "Kettle",
                json!({"helm.sh/hook": "pre-install", "helm.sh/hook-weight": "3"}),
            ),
        ]);
        let expected = [
            ("Namespace".into(), Phase::PreSync, 3),
            ("CustomResourceDefinition".into(), Phase::PreSync, 3),
            ("Kettle".into(), Phase::PreSync, 3),
            ("Secret".into(), Phase::Sync, -1),
        ];
        assert_eq!(order, expected);
    }
}
