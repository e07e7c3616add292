//! Sees a chart's lookups without the rest of Helm's dry run, which costs a millisecond for each object.
//!
//! On a first install they seldom find anything. Each then gives what it gives with no cluster, so the draft is right.

use anyhow::Result;

use super::DryRun;
use crate::cli::helm::render::{Fault, Wanted};
use crate::model::{Catalog, Query};

/// The first step after the render. If Helm words it otherwise, that only costs a whole dry run.
const HAS_RENDERED: &str = "Error: unable to build kubernetes objects from release manifest";

impl DryRun<'_> {
    /// All of the chart's lookups, if it renders and none of them gives anything.
    pub(super) async fn empty_lookups(&self, catalog: &Catalog) -> Result<Option<Vec<Query>>> {
        let relay = self.relay(catalog);
        let rendered = tokio::select! {
            biased;
            () = relay.gives_something() => return Ok(None),
            rendered = self.through(&relay, Wanted::Lookups) => rendered?,
        };
        let Err(Fault::Helm(complaint)) = rendered else {
            return Ok(None);
        };
        let mut lines = complaint.0.lines();
        let error = lines.find(|line| line.starts_with("Error:"));
        let has_rendered = error.is_some_and(|error| error.starts_with(HAS_RENDERED));
        let lookups = relay.into_reads().into_iter().map(|(query, _)| query);
        Ok(has_rendered.then(|| lookups.collect()))
    }
}
