//! The renders for a real cluster: a draft with no cluster, and Helm's dry run through the relay.
//!
//! An install creates what is in `crds/` before it renders, so the dry run needs the draft to tell what that is.

use std::sync::Arc;

use anyhow::{Result, bail};
use tokio::sync::SetOnce;

use super::{Dependence, DryRun, Outcome};
use crate::cli::helm::chart::ChartText;
use crate::cli::helm::render::{Fault, Mode, Rendered, Wanted};
use crate::derive::install::Stage;
use crate::input::manifests;
use crate::model::{Catalog, Code, Finding, Object, Query, Severity, Text};

/// One dry run.
struct Relayed {
    /// What it saw as served.
    catalog: Catalog,
    rendered: Result<Rendered, Fault>,
    /// Each with whether it was answered.
    reads: Vec<(Query, bool)>,
}

/// What runs against the cluster while the draft renders.
enum Early {
    Nothing,
    /// The chart's lookups, none of which found anything on a cluster that serves the catalog.
    EmptyLookups(Catalog, Vec<Query>),
    DryRun(Relayed),
}

impl DryRun<'_> {
    pub(super) async fn against_cluster(&self) -> Result<Outcome> {
        let (drafted, early) = self.first_renders().await?;
        let (crds, crds_fault) = match &drafted {
            Some(objects) => (Stage::Crds.pick(objects), None),
            None => match self.crds_without_draft().await? {
                Ok(crds) => (crds.objects, None),
                Err(fault) => (Vec::new(), Some(fault)),
            },
        };
        let catalog = self.catalog_with(&crds);
        if let Some(draft) = &drafted {
            let lookups = match (self.dependence(draft).await, &early) {
                (Dependence::None, _) => Some(Vec::new()),
                (Dependence::OnLookups, Early::EmptyLookups(served, lookups))
                    if *served == catalog =>
                {
                    tracing::debug!("no lookup finds anything, so the draft is final");
                    Some(lookups.clone())
                }
                _ => None,
            };
            if let Some(lookups) = lookups {
                let outcome = self.outcome_of_draft(draft.clone());
                return Ok(Outcome { lookups, ..outcome });
            }
        }
        let Relayed {
            catalog,
            rendered,
            reads,
        } = match early {
            Early::DryRun(early) if early.catalog == catalog => early,
            _ => tokio::join!(self.prefetch(drafted.as_deref()), self.relayed(catalog)).1?,
        };

        let (templates, failure) = match (rendered, crds_fault) {
            (Ok(rendered), None) => (Some(rendered), None),
            (_, Some(fault)) | (Err(fault), None) => {
                let is_cut_short = reads.iter().any(|(_, was_answered)| !was_answered);
                self.fall_back(&fault, &catalog, is_cut_short).await?
            }
        };
        let objects = templates.as_ref().map(|rendered| &rendered.objects[..]);
        let lookups = self.lookups_among(&reads, objects.unwrap_or_default(), &catalog);
        let reads = reads.into_iter().map(|(query, _)| query);
        Ok(Outcome {
            lookups,
            reads: failure.is_none().then(|| reads.collect()),
            crds,
            templates,
            catalog,
            failure,
        })
    }

    /// The draft, if one is required and renders. If the chart's text shows that it may depend on the cluster, a run
    /// against that starts at the same time, on the guess that all of `crds/` is installed.
    async fn first_renders(&self) -> Result<(Option<Vec<Arc<Object>>>, Early)> {
        let renderer = self.renderer;
        let updates_dependencies = renderer.command.is_on("dependency-update");
        if renderer.mode != Mode::Install && !(renderer.has_post_renderer() && updates_dependencies)
        {
            return Ok((None, Early::Nothing));
        }
        // A remote chart is downloaded once. The draft reports a failure.
        _ = renderer.chart.local().await?;
        let drafted = SetOnce::new();
        let draft = async {
            let draft = self.without_cluster(Wanted::Draft, &self.facts.catalog);
            _ = drafted.set(draft.await?.ok().map(|draft| draft.objects));
            anyhow::Ok(())
        };
        let early = async {
            // Such a chart's text is whole only after the draft.
            if updates_dependencies {
                return Ok(Early::Nothing);
            }
            self.run_early(&drafted).await
        };
        let ((), early) = tokio::try_join!(biased; draft, early)?;
        Ok((drafted.into_inner().flatten(), early))
    }

    async fn run_early(&self, drafted: &SetOnce<Option<Vec<Arc<Object>>>>) -> Result<Early> {
        let dependence = self.dependence(&[]).await;
        let text = self.renderer.chart.text().await;
        let Some(text) = text.filter(|_| dependence != Dependence::None) else {
            return Ok(Early::Nothing);
        };
        let catalog = self.catalog_with_all_crds(text);
        if dependence == Dependence::OnLookups
            && let Some(lookups) = self.empty_lookups(&catalog).await?
        {
            return Ok(Early::EmptyLookups(catalog, lookups));
        }
        let prefetch = async { self.prefetch(drafted.wait().await.as_deref()).await };
        let ((), relayed) = tokio::join!(prefetch, self.relayed(catalog));
        relayed.map(Early::DryRun)
    }

    async fn relayed(&self, catalog: Catalog) -> Result<Relayed> {
        let relay = self.relay(&catalog);
        let rendered = self.through(&relay, Wanted::Templates).await?;
        let reads = relay.into_reads();
        Ok(Relayed {
            catalog,
            rendered,
            reads,
        })
    }

    /// Helm reads the objects one after another. Fetched together here, they are at hand when it asks.
    async fn prefetch(&self, draft: Option<&[Arc<Object>]>) {
        let Some(draft) = draft.filter(|_| !self.renderer.has_post_renderer()) else {
            return;
        };
        let expected = self.queries(draft, &self.facts.catalog);
        let read_all = || {
            for query in &expected {
                _ = self.facts.read(query.clone());
            }
        };
        self.facts.complete(self.source, read_all).await;
    }

    /// For a chart that renders only with its lookups answered, or with its own CRDs served.
    async fn crds_without_draft(&self) -> Result<Result<Rendered, Fault>> {
        if self.renderer.mode != Mode::Install {
            return Ok(Ok(Rendered::default()));
        }
        let catalog = match self.renderer.chart.text().await {
            Some(text) if text.all("crds").next().is_none() => return Ok(Ok(Rendered::default())),
            Some(text) => self.catalog_with_all_crds(text),
            None => self.facts.catalog.clone(),
        };
        self.through(&self.relay(&catalog), Wanted::Crds).await
    }

    /// A file that is invalid fails a later render, unless its subchart is switched off.
    pub fn catalog_with_all_crds(&self, text: &ChartText) -> Catalog {
        let files = text.all("crds");
        let parsed = files.flat_map(|file| manifests::parse(file, &Text::default()));
        self.catalog_with(&Vec::from_iter(parsed.flatten()))
    }

    /// The other findings are still worth having if the chart renders without the cluster.
    async fn fall_back(
        &self,
        fault: &Fault,
        catalog: &Catalog,
        is_cut_short: bool,
    ) -> Result<(Option<Rendered>, Option<Finding>)> {
        let message = self.renderer.describe(fault).await;
        let rendered = self.without_cluster(Wanted::Templates, catalog).await?.ok();
        let severity = if is_cut_short {
            Severity::Unknown
        } else if rendered.is_some() {
            Severity::Error
        } else {
            bail!(message);
        };
        let finding = Finding::new(severity, Code::RenderFailed, message);
        Ok((rendered, Some(finding)))
    }
}
