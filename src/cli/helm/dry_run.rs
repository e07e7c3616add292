//! The renders that together give the objects of the real command, and the lookups that its chart makes.

mod against_cluster;
mod independence;
mod lookups;
mod probe;
mod rendered_text;

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::relay::Relay;
use super::render::{Fault, Rendered, Renderer, Request, Wanted};
use crate::derive::install::Stage;
use crate::facts::Facts;
use crate::model::{Catalog, Finding, Object, Query, Scope};
use crate::source::Source;
pub use independence::Dependence;
use rendered_text::may_call_lookup;

pub struct DryRun<'a> {
    pub renderer: &'a Renderer<'a>,
    pub source: &'a Source,
    pub facts: &'a Facts,
}

pub struct Outcome {
    pub crds: Vec<Arc<Object>>,
    /// None if a refused lookup kept the chart from rendering.
    pub templates: Option<Rendered>,
    /// What the templates saw as served.
    pub catalog: Catalog,
    /// Why the chart does not render against the cluster. The objects are then from a render without it.
    pub failure: Option<Finding>,
    /// What Helm read of the cluster. None if the objects are from a render without it.
    pub reads: Option<HashSet<Query>>,
    pub lookups: Vec<Query>,
}

impl Outcome {
    /// Those of `crds/`, and then the templates'.
    pub fn objects(&self) -> Vec<Arc<Object>> {
        let templates = self.templates.iter().flat_map(|rendered| &rendered.objects);
        self.crds.iter().chain(templates).cloned().collect()
    }
}

impl DryRun<'_> {
    pub async fn run(&self) -> Result<Outcome> {
        if !self.facts.offline {
            return self.against_cluster().await;
        }
        // A remote chart is downloaded once. The draft reports a failure.
        _ = self.renderer.chart.local().await?;
        let mut outcome = self.offline().await?;
        // Only now does the chart have the subcharts that `--dependency-update` fetches.
        if self.may_render(may_call_lookup).await {
            self.add_lookups(&mut outcome).await?;
        }
        Ok(outcome)
    }

    /// One render with no cluster and no post-renderer, which sees `catalog` as served.
    pub async fn draft(&self, catalog: &Catalog) -> Result<Outcome> {
        let draft = self.without_cluster(Wanted::Draft, catalog);
        Ok(self.outcome_of_draft(self.or_refuse(draft.await?).await?.objects))
    }

    fn outcome_of_draft(&self, mut objects: Vec<Arc<Object>>) -> Outcome {
        let crds = Stage::Crds.pick(&objects);
        objects.retain(|object| Stage::of(object) != Stage::Crds);
        Outcome {
            catalog: self.catalog_with(&crds),
            crds,
            templates: Some(Rendered {
                objects,
                release: None,
            }),
            failure: None,
            reads: None,
            lookups: Vec::new(),
        }
    }

    async fn offline(&self) -> Result<Outcome> {
        let mut outcome = self.draft(&self.facts.catalog).await?;
        if self.renderer.has_post_renderer() || self.may_ask_about(&outcome.crds).await {
            let rendered = self
                .without_cluster(Wanted::Templates, &outcome.catalog)
                .await?;
            outcome.templates = Some(self.or_refuse(rendered).await?);
        }
        Ok(outcome)
    }

    /// Whether a template may test for the APIs of these CRDs.
    async fn may_ask_about(&self, crds: &[Arc<Object>]) -> bool {
        let chart = &self.renderer.chart;
        if crds.is_empty() || self.renderer.command.options.skip_crds {
            return false;
        }
        let Some(text) = chart.text().await else {
            return true;
        };
        let mentions = |word: &str| text.all("templates").any(|file| file.contains(word));
        let mut apis = crds.iter().flat_map(|crd| crd.defined_apis());
        mentions("APIVersions") && apis.any(|api| mentions(&api.group))
    }

    /// The templates and their lookups, on a cluster that serves `catalog`. None if they do not render.
    pub async fn again(&self, catalog: &Catalog) -> Result<(Option<Rendered>, Vec<Query>)> {
        if self.facts.offline {
            return Ok((
                self.without_cluster(Wanted::Templates, catalog).await?.ok(),
                Vec::new(),
            ));
        }
        let relay = self.relay(catalog);
        let rendered = self.through(&relay, Wanted::Templates).await?.ok();
        let objects = rendered.as_ref().map(|rendered| &rendered.objects[..]);
        let lookups = self.lookups_among(&relay.into_reads(), objects.unwrap_or_default(), catalog);
        Ok((rendered, lookups))
    }

    async fn or_refuse(&self, rendered: Result<Rendered, Fault>) -> Result<Rendered> {
        match rendered {
            Ok(rendered) => Ok(rendered),
            Err(fault) => bail!(self.renderer.describe(&fault).await),
        }
    }

    async fn without_cluster(
        &self,
        wanted: Wanted,
        catalog: &Catalog,
    ) -> Result<Result<Rendered, Fault>> {
        let request = Request {
            wanted,
            catalog,
            kubeconfig: None,
            values: None,
        };
        self.renderer.render(request).await
    }

    pub fn relay<'a>(&'a self, catalog: &'a Catalog) -> Relay<'a> {
        let version = self.renderer.version.as_ref();
        Relay::new(self.source, self.facts, catalog, version)
    }

    async fn through(&self, relay: &Relay<'_>, wanted: Wanted) -> Result<Result<Rendered, Fault>> {
        let folder = self.renderer.program.folder()?;
        let render = async |kubeconfig: &std::path::Path| {
            let request = Request {
                wanted,
                catalog: relay.catalog,
                kubeconfig: Some(kubeconfig),
                values: None,
            };
            self.renderer.render(request).await
        };
        relay.serve_while(folder, render).await
    }

    fn catalog_with(&self, crds: &[Arc<Object>]) -> Catalog {
        let mut catalog = self.facts.catalog.clone();
        if !self.renderer.command.options.skip_crds {
            catalog.extend(crds.iter().flat_map(|crd| crd.defined_apis()).cloned());
        }
        catalog
    }

    /// The dry run itself reads each ordinary object. Its other reads are the chart's.
    fn lookups_among(
        &self,
        reads: &[(Query, bool)],
        objects: &[Arc<Object>],
        catalog: &Catalog,
    ) -> Vec<Query> {
        let helms_own = self.queries(objects, catalog);
        let reads = reads.iter().map(|(query, _)| query);
        reads
            .filter(|query| !helms_own.contains(query))
            .cloned()
            .collect()
    }

    /// The reads of the ordinary ones among these objects.
    fn queries(&self, objects: &[Arc<Object>], catalog: &Catalog) -> HashSet<Query> {
        let mut queries = HashSet::new();
        for object in Stage::Ordinary.pick(objects) {
            if let Some(api) = catalog.kind(&object.api_version, &object.kind)
                && !object.metadata.name.is_empty()
            {
                let namespace = object.namespace_or(&self.renderer.namespace);
                queries.insert(Query::new(
                    api,
                    &Scope::of(namespace),
                    &object.metadata.name,
                ));
            }
        }
        queries
    }
}
