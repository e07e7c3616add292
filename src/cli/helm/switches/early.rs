//! The start of the search, beside the real render. Most searches take one trial, and so are over when that is.

use super::search::first_groups;
use super::settings::{Selection, Settings};
use super::suspects;
use crate::cli::helm::dry_run::{Dependence, DryRun};
use crate::cli::helm::render::{Mode, Rendered, Request, Wanted};
use crate::cli::helm::values;
use crate::model::Catalog;

/// A trial with no cluster.
pub struct EarlyTrial {
    pub reverted: Selection,
    /// What it saw as served.
    pub catalog: Catalog,
    pub rendered: Rendered,
}

/// Has the values read, and renders the search's first trial if it has only one. The search itself reports a failure.
pub async fn try_early(dry_run: &DryRun<'_>) -> Option<EarlyTrial> {
    let renderer = dry_run.renderer;
    // An upgrade's dry run prints the values itself.
    if renderer.mode == Mode::Upgrade {
        return None;
    }
    let given = values::given(renderer).await.ok()??;
    if given.is_null()
        || renderer.mode != Mode::Install
        || dry_run.dependence(&[]).await == Dependence::Any
    {
        return None;
    }
    let text = renderer.chart.text().await?;
    let settings = Settings::new(given, &values::defaults(text));
    let suspects = suspects::among(&settings.changed, text);
    let [reverted] = first_groups(&settings, &suspects).try_into().ok()?;
    let catalog = dry_run.catalog_with_all_crds(text);
    let request = Request {
        wanted: Wanted::Templates,
        catalog: &catalog,
        kubeconfig: None,
        values: Some(&settings.without(&reverted)),
    };
    let rendered = renderer.render(request).await.ok()?.ok()?;
    Some(EarlyTrial {
        reverted,
        catalog,
        rendered,
    })
}
