//! One template with its values, rendered against what is known of the cluster.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use minijinja::value::{Serde, Value};
use serde_json::Value as Json;

use super::cluster::{Cluster, Unread};
use super::engine::{self, Rendered};
use super::error::Refusal;
use super::needs;
use super::output::Output;
use super::probe::{Lookup, Use, Uses};
use super::schema::Mismatch;
use super::source::Template;
use super::stand_ins::TargetNamespaces;
use super::unknown::Name;
use crate::derive::world::World;
use crate::input::values::{Values, coalesce};
use crate::model::{Code, Finding, Need, Plan, Text};

/// Following one call of `cluster.namespaces` takes a rendering. More calls than this come from a loop, and count as one.
const TRACED_CALLS: usize = 16;

/// A template with all that it is rendered from.
pub struct Rendering {
    pub template: Template,
    pub values: Values,
    pub target_namespaces: Vec<Text>,
}

/// Reads that had no answer, and whose `"?"` the template took for one.
struct Unguarded {
    reads: BTreeSet<Lookup>,
    /// The template looks inside one of them, so there is no telling what else it might print.
    content_matters: bool,
}

enum Branches {
    Agree,
    /// With the part of the output that is the same in all of them. The rest must not be called a refusal.
    Differ(Json),
}

impl Rendering {
    pub(in crate::derive) fn derive_in(&self, world: World<'_>, plan: &mut Plan) -> Result<()> {
        self.check_values()?;
        let cluster = Arc::new(Cluster::new(&world, Unread::Mark));
        let result = self.run(&world, &cluster);
        let log = cluster.take_log();
        plan.findings.extend(log.findings);
        if log.is_waiting {
            // A guess is still worth its reviews, which then travel with the reads. A failed guess is no fault.
            if let Ok(rendered) = result {
                _ = self.add_needs(&rendered, world, plan);
            }
            return Ok(());
        }
        let Some(unguarded) = self.find_unguarded(log.unread, result.as_ref().ok(), &world)? else {
            return self.add_needs(&result?, world, plan);
        };
        let unknown = unguarded.reads.iter().map(|read| self.unknown_branch(read));
        let mut rendered = match result {
            Ok(rendered) => rendered,
            Err(error) => {
                plan.findings.extend(unknown);
                plan.notes.insert(format!(
                    "a read had no answer, and the template stopped: {error:#}"
                ));
                return Ok(());
            }
        };
        if let Branches::Differ(common) = self.compare_branches(&rendered, &unguarded, &world) {
            plan.findings.extend(unknown);
            rendered.value = common;
        }
        self.add_needs(&rendered, world, plan)
    }

    /// The requests that the template lists under `tolerated`.
    pub(in crate::derive) fn tolerated(&self, world: World<'_>) -> Result<Vec<Need>> {
        let cluster = Arc::new(Cluster::new(&world, Unread::Mark));
        // `derive_in` tells whether a failure is the template's, or comes from a read with no answer.
        let Ok(Ok(output)) = self
            .run(&world, &cluster)
            .map(|rendered| Output::read(&rendered.value))
        else {
            return Ok(Vec::new());
        };
        let tolerated = Output {
            needs: output.tolerated,
            ..Output::default()
        };
        let mut plan = Plan::default();
        needs::derive(tolerated, &self.values.origins(), world, &mut plan)?;
        Ok(plan.needs().cloned().collect())
    }

    /// What the template renders to, with its values in place.
    pub fn render_in(&self, world: &World<'_>) -> Result<Json> {
        self.check_values()?;
        let cluster = Arc::new(Cluster::new(world, Unread::Mark));
        Ok(self.run(world, &cluster)?.value)
    }

    fn check_values(&self) -> Result<()> {
        // `values` holds only the last of objects that disagree, so the template must look at each by itself.
        if let Some(disagreement) = &self.values.disagreement
            && !engine::reads_variable(&self.template, "objects")
        {
            bail!("{disagreement}");
        }
        let Some(schema) = &self.template.schema else {
            return Ok(());
        };
        let values = coalesce(&self.template.header.defaults, &self.values.given);
        schema
            .validate(&values, None)
            .map_err(|error| self.explain_refusal(error))
    }

    /// Whether namespaces were given that the template never looks at.
    pub fn ignores_target_namespaces(&self) -> bool {
        !self.target_namespaces.is_empty()
            && !engine::reads_variable(&self.template, "target_namespaces")
    }

    fn run(&self, world: &World<'_>, cluster: &Arc<Cluster>) -> Result<Rendered<'_>> {
        engine::render(&self.template, self.context(world, cluster))
            .map_err(|error| self.explain_refusal(error))
    }

    fn context(&self, world: &World<'_>, cluster: &Arc<Cluster>) -> Value {
        let (defaults, given) = (&self.template.header.defaults, &self.values.given);
        let account = world.facts.identity.account();
        minijinja::context! {
            values => Serde(coalesce(defaults, given)),
            defaults => Serde(defaults),
            given => Serde(given),
            objects => Serde(&self.values.objects),
            object => Serde(self.values.objects.first()),
            namespace => world.namespace.as_str(),
            target_namespaces => Value::from_object(TargetNamespaces(self.target_namespaces.clone())),
            account => account.map(|(namespace, name)| minijinja::context!(namespace, name)),
            cluster => Value::from_dyn_object(cluster.clone()),
        }
    }

    fn explain_refusal(&self, error: anyhow::Error) -> anyhow::Error {
        let why = if let Some(mismatch) = error.downcast_ref::<Mismatch>() {
            mismatch.explain(&self.values.origins())
        } else if let Some(Refusal(message)) = error.downcast_ref() {
            message.clone()
        } else {
            return error;
        };
        anyhow!(
            "the template {} refuses these values: {why}",
            self.template.name
        )
    }

    fn add_needs(&self, rendered: &Rendered<'_>, world: World<'_>, plan: &mut Plan) -> Result<()> {
        let output = Output::read(&rendered.value).map_err(|slip| rendered.locate(slip.into()))?;
        needs::derive(output, &self.values.origins(), world, plan)
            .map_err(|error| rendered.locate(error))
    }

    fn find_unguarded(
        &self,
        mut reads: BTreeSet<Lookup>,
        rendered: Option<&Rendered<'_>>,
        world: &World<'_>,
    ) -> Result<Option<Unguarded>> {
        if rendered.is_some_and(has_unknown_name) {
            self.remove_printed_namespaces(&mut reads, world);
        }
        if reads.is_empty() {
            return Ok(None);
        }
        let uses = Uses::default();
        let cluster = Arc::new(Cluster::new(world, Unread::Watched(uses.clone())));
        let is_complete = engine::watch(&self.template, self.context(world, &cluster))?;
        reads.retain(|read| uses.of(read) != Use::Guarded);
        if reads.is_empty() {
            return Ok(None);
        }
        let content_matters =
            !is_complete || reads.iter().any(|read| uses.of(read) == Use::Content);
        Ok(Some(Unguarded {
            reads,
            content_matters,
        }))
    }

    /// A need in a namespace that is not known is judged as such, so the call that gave it is no guess.
    fn remove_printed_namespaces(&self, reads: &mut BTreeSet<Lookup>, world: &World<'_>) {
        let is_call = |read: &&Lookup| matches!(read, Lookup::Namespaces(_));
        let calls: BTreeSet<Lookup> = reads.iter().filter(is_call).cloned().collect();
        let is_printed = |call: &Lookup| {
            let others = calls.iter().filter(|other| *other != call).cloned();
            let cluster = Arc::new(Cluster::new(world, Unread::Absent(others.collect())));
            self.run(world, &cluster)
                .is_ok_and(|alone| has_unknown_name(&alone))
        };
        let is_traced = (2..=TRACED_CALLS).contains(&calls.len());
        reads.retain(|read| !calls.contains(read) || is_traced && !is_printed(read));
    }

    /// `"?"` took the branch for objects that exist. This renders the one for objects that do not.
    fn compare_branches(
        &self,
        present: &Rendered<'_>,
        unguarded: &Unguarded,
        world: &World<'_>,
    ) -> Branches {
        if unguarded.content_matters {
            return Branches::Differ(Json::Null);
        }
        let cluster = Arc::new(Cluster::new(world, Unread::Absent(unguarded.reads.clone())));
        let Ok(absent) = self.run(world, &cluster) else {
            return Branches::Differ(Json::Null);
        };
        if absent.value == present.value {
            return Branches::Agree;
        }
        let mut common = present.value.clone();
        for (key, entries) in common.as_object_mut().into_iter().flatten() {
            if let Json::Array(entries) = entries {
                let others: HashSet<&Json> =
                    absent.value[key].as_array().into_iter().flatten().collect();
                entries.retain(|entry| others.contains(entry));
            }
        }
        Branches::Differ(common)
    }

    fn unknown_branch(&self, read: &Lookup) -> Finding {
        let name = &self.template.name;
        let message =
            format!("what the template {name} needs depends on {read}, which could not be read");
        Finding::unknown(Code::ReadFailed, message)
            .with_hint("run the check as a caller who may read it, or have the template compare the result with \"?\"")
    }
}

fn has_unknown_name(rendered: &Rendered<'_>) -> bool {
    fn holds_one(node: &Json) -> bool {
        match node {
            Json::String(text) => Name::parse(text) == Name::Unknown,
            Json::Array(items) => items.iter().any(holds_one),
            Json::Object(fields) => fields.values().any(holds_one),
            _ => false,
        }
    }
    holds_one(&rendered.value["needs"])
}
