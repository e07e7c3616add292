//! One template with its values, rendered against what is known of the cluster.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use minijinja::value::{Serde, Value};
use serde_json::Value as Json;

use super::branches::{Agreement, Branches};
use super::cluster::{Cluster, Unread};
use super::engine::{self, Rendered};
use super::error::Refusal;
use super::needs;
use super::output::Output;
use super::probe::Lookup;
use super::schema::Mismatch;
use super::source::Template;
use super::stand_ins::TargetNamespaces;
use crate::derive::world::World;
use crate::input::values::{Values, coalesce};
use crate::model::{Code, Finding, Need, Plan, Text};

/// A template with all that it is rendered from.
pub struct Rendering {
    pub template: Template,
    pub values: Values,
    pub target_namespaces: Vec<Text>,
}

impl Rendering {
    /// Returns the part of the output that the needs come from.
    pub(in crate::derive) fn derive_in(&self, world: World<'_>, plan: &mut Plan) -> Result<Json> {
        self.check_values()?;
        let cluster = Arc::new(Cluster::new(&world, Unread::default()));
        let result = self.run(&world, &cluster);
        let log = cluster.take_log();
        plan.findings.extend(log.findings);
        if log.is_waiting {
            // A guess is still worth its reviews, which then travel with the reads. A failed guess is no fault.
            let guess = result.and_then(|rendered| self.add_needs(rendered, world, plan));
            return Ok(guess.unwrap_or_default());
        }
        let mut branches = Branches::new(self, &world);
        let agreement = branches.explore(log.unread, result.as_ref().ok())?;
        let Branches {
            guessed, findings, ..
        } = branches;
        plan.findings.extend(findings);
        let Agreement::Differ(common) = agreement else {
            return self.add_needs(result?, world, plan);
        };
        let unknown = guessed.iter().map(|read| self.unknown_branch(read));
        plan.findings.extend(unknown);
        match result {
            Ok(mut rendered) => {
                rendered.value = common;
                self.add_needs(rendered, world, plan)
            }
            Err(error) => {
                plan.notes.insert(format!(
                    "a read had no answer, and the template stopped: {error:#}"
                ));
                Ok(Json::Null)
            }
        }
    }

    /// The requests under `tolerated` in an output of `derive_in`.
    pub(in crate::derive) fn tolerated(
        &self,
        output: &Json,
        world: World<'_>,
    ) -> Result<Vec<Need>> {
        let tolerated = Output {
            needs: Output::read(output)?.tolerated,
            ..Output::default()
        };
        let mut plan = Plan::default();
        needs::derive(tolerated, &self.values.origins(), world, &mut plan)?;
        Ok(plan.needs().cloned().collect())
    }

    /// What the template renders to, with its values in place.
    pub fn render_in(&self, world: &World<'_>) -> Result<Json> {
        self.check_values()?;
        let cluster = Arc::new(Cluster::new(world, Unread::default()));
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

    pub(super) fn run(&self, world: &World<'_>, cluster: &Arc<Cluster>) -> Result<Rendered<'_>> {
        engine::render(&self.template, self.context(world, cluster))
            .map_err(|error| self.explain_refusal(error))
    }

    pub(super) fn context(&self, world: &World<'_>, cluster: &Arc<Cluster>) -> Value {
        let (defaults, given) = (&self.template.header.defaults, &self.values.given);
        let account = world.facts.identity.account();
        let objects = Value::from(Serde(&self.values.objects));
        let first = objects
            .get_item_by_index(0)
            .ok()
            .filter(|first| !first.is_undefined());
        minijinja::context! {
            values => Serde(coalesce(defaults, given)),
            defaults => Serde(defaults),
            given => Serde(given),
            objects,
            object => first,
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

    fn add_needs(&self, rendered: Rendered<'_>, world: World<'_>, plan: &mut Plan) -> Result<Json> {
        let output = Output::read(&rendered.value).map_err(|slip| rendered.locate(slip.into()))?;
        needs::derive(output, &self.values.origins(), world, plan)
            .map_err(|error| rendered.locate(error))?;
        Ok(rendered.value)
    }

    fn unknown_branch(&self, read: &Lookup) -> Finding {
        let name = &self.template.name;
        let message =
            format!("what the template {name} needs depends on {read}, which could not be read");
        Finding::unknown(Code::ReadFailed, message)
            .with_hint("run the check as a caller who may read it, or have the template compare the result with \"?\"")
    }
}
