//! Which version of a quota, a range or a namespace is in force at each step of a command.

use std::collections::HashMap;
use std::ops::{Deref, Range};
use std::sync::Arc;

use super::journal::{Event, Step};
use crate::model::Object;

pub struct InForce<T> {
    value: T,
    moments: Range<usize>,
}

impl<T> InForce<T> {
    pub fn holds_at(&self, moment: usize) -> bool {
        self.moments.contains(&moment)
    }

    pub fn with<U>(&self, value: U) -> InForce<U> {
        InForce {
            value,
            moments: self.moments.clone(),
        }
    }
}

impl<T> Deref for InForce<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

pub struct Version {
    pub object: Arc<Object>,
    /// Its namesake when the command starts.
    pub live: Option<Arc<Object>>,
}

/// The versions of the objects of one kind and scope, by name and then by time.
pub fn versions<'a>(
    live: &[Arc<Object>],
    steps: impl Iterator<Item = &'a Step>,
) -> Vec<InForce<Version>> {
    let mut all = Vec::new();
    let mut latest = HashMap::new();
    for object in live {
        latest.insert(&object.metadata.name, all.len());
        let value = Version {
            object: object.clone(),
            live: Some(object.clone()),
        };
        all.push(InForce {
            value,
            moments: 0..usize::MAX,
        });
    }
    for step in steps {
        let mut live = None;
        if let Some(index) = latest.remove(&step.key.name) {
            all[index].moments.end = step.moment + 1;
            live.clone_from(&all[index].live);
        }
        if !matches!(step.event, Event::Deleted(_)) {
            latest.insert(&step.key.name, all.len());
            let value = Version {
                object: step.object.clone(),
                live,
            };
            all.push(InForce {
                value,
                moments: step.moment + 1..usize::MAX,
            });
        }
    }
    all.sort_by(|a, b| a.object.metadata.name.cmp(&b.object.metadata.name));
    all
}

pub fn at<T>(versions: &[InForce<T>], moment: usize) -> impl Iterator<Item = &T> {
    let in_force = versions
        .iter()
        .filter(move |version| version.holds_at(moment));
    in_force.map(|version| &version.value)
}
