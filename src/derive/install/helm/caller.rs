//! Where a program that calls Helm's library departs from the command line.

use crate::model::Text;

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
}

pub struct Poller {
    /// The groups and kinds whose health it reads from the object alone.
    pub self_contained_kinds: Vec<(Text, Text)>,
}

impl Caller {
    pub const COMMAND_LINE: Self = Self {
        poller: None,
        unlocks: false,
        drops_force: false,
        create_namespace: "--create-namespace",
        take_ownership: "add --take-ownership",
    };
}
