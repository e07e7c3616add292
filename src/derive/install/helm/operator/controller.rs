//! What a Helm operator requests besides Helm's own steps: its informers, its resource and its lease.

use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::derive::install::run::Run;
use crate::derive::served;
use crate::derive::server::Demand;
use crate::derive::world::Placed;
use crate::model::Requirement::{self, Allowed, ForSomeName, InSomeNamespace};
use crate::model::{Access, Api, Object, Scope, Text};

/// How one operator is set up, and the custom resource that it is given.
pub struct Controller {
    /// Its name and namespace are the release's.
    pub resource: Arc<Object>,
    /// The kind of each entry in `watches.yaml`, as an object without a name.
    pub watched_kinds: Vec<Object>,
    /// Where its informers list and watch.
    pub scopes: Vec<Scope>,
    pub watches_dependents: bool,
    pub has_overrides: bool,
    pub forces_upgrade: bool,
    pub forces_rollback: bool,
    pub election: Option<Election>,
    pub guards_metrics: bool,
}

/// The Lease. A part is none if it comes from a variable whose value is not known.
pub struct Election {
    pub namespace: Option<Text>,
    pub name: Option<Text>,
}

impl Controller {
    pub(super) fn start(&self, run: &mut Run<'_>) -> Result<()> {
        for kind in &self.watched_kinds {
            if let Some(api) = run.world.catalog.kind(&kind.api_version, &kind.kind) {
                let reason = "the operator watches each kind in watches.yaml";
                run.need(Demand::new(self.informer(api), reason), None);
            } else {
                run.fault(served::kind_fault(&run.world.catalog, kind));
            }
        }
        self.keep_resource(run)?;
        if let Some(election) = &self.election {
            election.hold(run);
        }
        if self.guards_metrics {
            let reviews = [
                Access::new("create", "authentication.k8s.io", "tokenreviews"),
                Access::new("create", "authorization.k8s.io", "subjectaccessreviews"),
            ];
            let reviews = reviews.map(|access| access.within(&Scope::Cluster));
            let reason = "the operator has the flag --metrics-require-rbac";
            run.need(Demand::new(Requirement::all_allowed(reviews), reason), None);
        }
        Ok(())
    }

    pub(super) fn watch_dependents(&self, run: &mut Run<'_>, targets: &[Placed]) {
        const REASON: &str = "the operator watches each kind in the release, unless watchDependentResources is false";
        if !self.watches_dependents {
            return;
        }
        for target in targets {
            let demand = Demand::new(self.informer(&target.api), REASON);
            run.need(demand, Some(&target.object));
        }
    }

    /// An informer covers all that the operator watches, wherever the release is.
    fn informer(&self, api: &Api) -> Requirement {
        let scopes = if api.namespaced {
            &self.scopes[..]
        } else {
            &[Scope::Cluster]
        };
        Requirement::all_allowed(scopes.iter().flat_map(|scope| {
            ["list", "watch"].map(|verb| Access::new(verb, &api.group, &api.resource).within(scope))
        }))
    }

    fn keep_resource(&self, run: &mut Run<'_>) -> Result<()> {
        let resource = &self.resource;
        // `start` has reported a kind that is not served.
        let catalog = &run.world.catalog;
        let Some(api) = catalog.kind(&resource.api_version, &resource.kind) else {
            return Ok(());
        };
        ensure!(
            api.namespaced,
            "{} is cluster-scoped, so its release has no namespace; only a namespaced resource can be checked",
            resource.label()
        );
        let target = Placed::new(resource, api, &run.world.namespace);
        run.request(&["get"], &target, "the operator reads its resource");
        run.request(
            &["update"],
            &target,
            "the operator adds a finalizer to its resource",
        );
        for (subresource, reason) in [
            ("status", "the operator writes its resource's status"),
            // The release's Secrets always have one, whatever the chart holds.
            (
                "finalizers",
                "a server that enforces owner references checks them",
            ),
        ] {
            let path = format!("{}/{subresource}", target.api.resource);
            let access = Access::new("update", &target.api.group, &path).named(&target.key.name);
            let requirement = Allowed(access.within(&target.key.scope));
            run.need(Demand::new(requirement, reason), Some(resource));
        }
        if self.has_overrides {
            let reason = "the operator records an event for each of its overrideValues";
            run.want(Demand::new(events(&target.key.scope), reason));
        }
        Ok(())
    }
}

impl Election {
    fn hold(&self, run: &mut Run<'_>) {
        let scope = self.namespace.as_deref().map_or(Scope::Cluster, Scope::of);
        let placed = |requirement| match self.namespace {
            Some(_) => requirement,
            None => InSomeNamespace(Box::new(requirement)),
        };
        let lease = |verb| Access::new(verb, "coordination.k8s.io", "leases");
        let by_name = |verb| match &self.name {
            Some(name) => Allowed(lease(verb).named(name).within(&scope)),
            None => ForSomeName(Box::new(Allowed(lease(verb).within(&scope)))),
        };
        let create = Allowed(lease("create").within(&scope));
        let requests = Requirement::All(vec![create, by_name("get"), by_name("update")]);
        let reason = "the operator has the flag --leader-elect";
        run.need(Demand::new(placed(requests), reason), None);
        let reason = "the operator records an event when it becomes the leader";
        run.want(Demand::new(placed(events(&scope)), reason));
    }
}

/// A repeated event is patched.
fn events(scope: &Scope) -> Requirement {
    Requirement::all_allowed(
        ["create", "patch"].map(|verb| Access::new(verb, "", "events").within(scope)),
    )
}
