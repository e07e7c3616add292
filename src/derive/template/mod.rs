//! A template and values to needs.

mod cluster;
mod engine;
mod filters;
mod interpolate;
mod needs;
mod output;
mod source;
mod stand_ins;

use std::sync::Arc;

use anyhow::{Context, Result};
use minijinja::value::{Serde, Value};

pub use output::Output;
pub use source::{BUILT_IN, Template};

use super::world::World;
use crate::facts::Facts;
use crate::input::values::{Values, coalesce};
use crate::model::lenient::typed;
use crate::model::{Plan, Text};

/// A template with all that it is rendered from.
pub struct Rendering {
    pub template: Template,
    pub values: Values,
    pub target_namespaces: Vec<Text>,
}

impl Rendering {
    pub(super) fn derive(
        &self,
        facts: &Arc<Facts>,
        world: World<'_>,
        plan: &mut Plan,
    ) -> Result<()> {
        let rendered = self.render_in(facts, &world, plan)?;
        let output: Option<Output> =
            typed(&rendered).with_context(|| format!("the output of {}", self.template.name))?;
        needs::derive(
            output.unwrap_or_default(),
            &self.values.origins(),
            world,
            plan,
        )
        .with_context(|| format!("the output of {}", self.template.name))
    }

    /// What the template renders to, with its values in place.
    pub fn render(&self, inputs: &super::Inputs, facts: &Arc<Facts>) -> Result<serde_json::Value> {
        self.render_in(
            facts,
            &World::new(facts, &inputs.namespace, &inputs.pending),
            &mut Plan::default(),
        )
    }

    fn render_in(
        &self,
        facts: &Arc<Facts>,
        world: &World<'_>,
        plan: &mut Plan,
    ) -> Result<serde_json::Value> {
        let (defaults, given) = (&self.template.header.defaults, &self.values.given);
        let cluster = Arc::new(cluster::Cluster::new(facts, world));
        let context = minijinja::context! {
            values => Serde(coalesce(defaults, given)),
            defaults => Serde(defaults),
            given => Serde(given),
            objects => Serde(&self.values.objects),
            object => Serde(self.values.objects.first()),
            namespace => world.namespace.as_str(),
            target_namespaces => Value::from_object(stand_ins::TargetNamespaces(self.target_namespaces.clone())),
            account => facts.identity.account().map(|(namespace, name)| minijinja::context!(namespace, name)),
            cluster => Value::from_dyn_object(cluster.clone()),
        };
        let rendered = engine::render(&self.template, context);
        plan.findings.extend(cluster.take_findings());
        rendered
    }
}
