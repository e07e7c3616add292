//! OLM's part of a command: it installs a bundle, and starts the operator of a CSV that the installer has applied.

use std::sync::Arc;

use anyhow::Result;

use super::duplicates::{self, Survivor};
use super::fields::{self, Validation};
use super::installer::Action;
use super::knowledge::Cluster;
use super::run::Run;
use super::write::{Difference, Method, Prior};
use crate::derive::olm::{self, Expansion, Origin, Placement};
use crate::derive::server::Demand;
use crate::derive::world::Placed;
use crate::model::{Api, Awaited, Key, Object, RBAC_GROUP, Requirement};

const WRITES: &str =
    "OLM writes each object of a bundle, as the OperatorGroup's ServiceAccount if it names one";

#[derive(Clone, Default)]
pub struct Operators {
    /// The bundles' objects and what their CSVs become, in the order in which OLM writes them.
    bundled: Vec<Arc<Object>>,
    /// What comes of the CSVs that the installer applies. OLM's own rights serve for these.
    started: Vec<Arc<Object>>,
}

impl Operators {
    /// Takes out of `objects` what OLM writes: the bundles, and any other CSV unless the installer `applies_csvs`.
    pub fn take(
        objects: &mut Vec<Arc<Object>>,
        applies_csvs: bool,
        placement: &Placement<'_>,
    ) -> Result<(Self, Expansion)> {
        let is_olms = |object: &Object| object.in_bundle || olm::is_csv(object) && !applies_csvs;
        let origin_of = |object: &Object| {
            if is_olms(object) {
                Origin::Subscribed
            } else {
                Origin::Applied
            }
        };
        let all = olm::expand_all(objects, origin_of, placement)?;
        objects.retain(|object| !is_olms(object));
        let mut operators = Self::default();
        let mut summary = Expansion::default();
        for (object, expansion) in all {
            if is_olms(&object) {
                operators.bundled.push(object);
                operators.bundled.extend(expansion.objects);
            } else {
                operators.started.extend(expansion.objects);
            }
            summary.findings.extend(expansion.findings);
            summary.notes.extend(expansion.notes);
        }
        // OLM creates CRDs first and bindings last, whatever the files are called.
        operators
            .bundled
            .sort_by_key(|object| (object.defined_apis().is_empty(), object.binding().is_some()));
        Ok((operators, summary))
    }

    pub fn has_bundle(&self) -> bool {
        !self.bundled.is_empty()
    }

    pub fn objects(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.bundled.iter().chain(&self.started)
    }

    pub fn play(&self, run: &mut Run<'_>) -> Result<()> {
        run.world.expect(&self.bundled);
        if run.action == Action::Uninstall {
            for object in &self.bundled {
                if let Some(target) = place(run, object) {
                    run.request(
                        &["delete"],
                        &target,
                        "an uninstall deletes each object of a bundle",
                    );
                    run.forget(&target, true);
                }
            }
            return Ok(());
        }
        let keys: Vec<Key> = self
            .bundled
            .iter()
            .map(|object| run.world.key_of(object))
            .collect();
        for finding in duplicates::losses(
            keys.iter().zip(self.bundled.iter().map(Arc::as_ref)),
            Survivor::Last,
        ) {
            run.fault(finding);
        }
        for object in &self.bundled {
            if let Some(target) = place(run, object) {
                write(run, &target)?;
            }
        }
        for object in &self.started {
            run.journal_started(object);
            let key = run.appear(object);
            run.launch(&key, object, None, Awaited::Nothing);
        }
        Ok(())
    }
}

/// A bundle can be checked against a cluster that has no OLM yet.
fn place(run: &mut Run<'_>, object: &Arc<Object>) -> Option<Placed> {
    if !olm::is_csv(object)
        || run
            .world
            .catalog
            .kind(&object.api_version, &object.kind)
            .is_some()
    {
        return run.place(object);
    }
    if run.knowledge.cluster == Cluster::Live {
        run.plan.notes.insert(
            "the cluster serves no ClusterServiceVersions; OLM is taken to be installed first"
                .into(),
        );
    }
    let api = Api {
        group: object.group().into(),
        resource: "clusterserviceversions".into(),
        namespaced: true,
        ..Api::default()
    };
    Some(Placed::new(object, &Arc::new(api), &run.world.namespace))
}

/// OLM posts an object, and if that exists it reads and rewrites it. A CSV is never rewritten, and a Deployment is
/// read first.
fn write(run: &mut Run<'_>, target: &Placed) -> Result<()> {
    let object = &target.object;
    for fault in fields::faults(object, &target.key, Validation::Drops) {
        run.fault(fault);
    }
    let prior = if olm::is_csv(object) {
        Prior::Absent
    } else {
        run.prior(target, run.action != Action::Install)
    };
    let may_exist = !matches!(prior, Prior::Absent);
    let is_deployment = object.is("apps", "Deployment");
    if may_exist || is_deployment {
        run.request(&["get"], target, WRITES);
    }
    if may_exist && !is_deployment {
        run.need(
            Demand::new(Requirement::Allowed(target.by_kind("create")), WRITES),
            Some(object),
        );
    }
    let method = if ["", RBAC_GROUP].contains(&object.group()) {
        Method::Patch
    } else {
        Method::Replace
    };
    run.put(target, &prior, method, WRITES, |_| Difference::ASSUMED)?;
    run.launch(&target.key, object, None, Awaited::Nothing);
    Ok(())
}
