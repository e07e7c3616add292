//! The status poller that Flux's controllers wait with. It reads each object by name, and never watches.

use super::run::Run;
use crate::derive::server::Demand;
use crate::derive::world::Placed;
use crate::model::{Access, Requirement};

impl Run<'_> {
    /// Waits until the object is ready by the poller's own rules.
    ///
    /// For a Deployment it also lists the Pods of each ReplicaSet, but that refusal does not count against it.
    pub fn poll(&mut self, target: &Placed, reason: &str) {
        self.request(&["get"], target, reason);
        let (group, resource) = match (target.key.group.as_str(), target.key.kind.as_str()) {
            ("apps", "Deployment") => ("apps", "replicasets"),
            ("apps", "ReplicaSet" | "StatefulSet") => ("", "pods"),
            _ => return,
        };
        let list = Access::new("list", group, resource).within(&target.key.scope);
        let reason = "Flux lists what each workload creates while it waits";
        self.need(
            Demand::new(Requirement::Allowed(list), reason),
            Some(&target.object),
        );
    }
}
