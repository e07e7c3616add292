//! Where a program that calls Helm's library departs from the command line.

use crate::model::{Key, Text};

pub struct Caller {
    /// It has put a poller in the place of Helm 4's watcher.
    pub poller: Option<Poller>,
    /// It marks a pending revision as failed, and so can upgrade it.
    pub unlocks: bool,
    /// It drops `--force-replace` under server-side apply, where Helm would stop.
    pub drops_force: bool,
    /// How its user has the namespace created, for a hint.
    pub create_namespace: &'static str,
    /// How its user has an existing object taken over, for a hint.
    pub take_ownership: &'static str,
    /// How its user has the name of an uninstalled release used again, for a hint.
    pub replace: &'static str,
}

pub struct Poller {
    /// The groups and kinds whose health it reads from the object alone. An empty kind is any of its group.
    pub self_contained_kinds: Vec<(Text, Text)>,
}

impl Poller {
    pub fn reads_only_the_object(&self, key: &Key) -> bool {
        let mut kinds = self.self_contained_kinds.iter();
        kinds.any(|(group, kind)| *group == key.group && (kind.is_empty() || *kind == key.kind))
    }
}

impl Caller {
    pub const COMMAND_LINE: Self = Self {
        poller: None,
        unlocks: false,
        drops_force: false,
        create_namespace: "--create-namespace",
        take_ownership: "add --take-ownership",
        replace: "--replace",
    };
}
