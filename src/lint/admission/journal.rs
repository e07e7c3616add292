//! What a command writes and deletes, in order. This is all that admission knows of an installer.

use std::sync::Arc;

use crate::model::{Key, Object, Text};

/// The moment after a command's last step.
pub const END: usize = usize::MAX - 1;

/// What was in an object's place.
#[derive(Clone)]
pub enum Before {
    Absent,
    Present(Arc<Object>),
    /// It is so like the manifest that the installer may send nothing.
    Matching(Arc<Object>),
    /// It could not be read, and may well be there.
    Unseen,
}

pub enum Event {
    /// It is not live yet, but will be there when the command starts.
    Inherited,
    Written(Before),
    Deleted(Before),
}

pub struct Step {
    pub key: Key,
    /// The plural by which a quota counts it.
    pub resource: Text,
    pub object: Arc<Object>,
    pub event: Event,
    /// Its place among the command's steps.
    pub moment: usize,
    /// The installer runs it as a hook.
    pub is_hook: bool,
}

impl Step {
    pub fn creates(&self) -> bool {
        matches!(self.event, Event::Written(Before::Absent))
    }

    pub fn is_over_the_unseen(&self) -> bool {
        matches!(
            self.event,
            Event::Written(Before::Unseen) | Event::Deleted(Before::Unseen)
        )
    }

    /// Whether its pod has finished before the command goes on.
    pub fn runs_to_its_end(&self) -> bool {
        self.is_hook && (self.object.is("batch", "Job") || self.is_pod())
    }

    pub fn is_pod(&self) -> bool {
        self.object.is("", "Pod")
    }

    pub fn is_claim(&self) -> bool {
        self.object.is("", "PersistentVolumeClaim")
    }

    /// When its pods or claims meet the namespace's rules. A controller keeps creating pods, so the last rules count.
    pub fn admitted_at(&self) -> usize {
        if self.runs_to_its_end() || self.is_pod() || self.is_claim() {
            self.moment
        } else {
            END
        }
    }

    /// Such as `Deployment web`, also for an object that has only a `generateName`.
    pub fn name(&self) -> String {
        self.object.label().replacen('/', " ", 1)
    }
}
