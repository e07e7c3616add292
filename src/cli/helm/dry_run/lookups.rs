//! The `lookup` calls of a chart that is checked with no cluster.
//!
//! Helm makes none in a plain render. So a chart that may have one is rendered once more, against a relay that finds
//! nothing, as the plain render did.

use std::collections::HashSet;

use anyhow::Result;
use serde_json::json;

use super::{DryRun, Outcome};
use crate::cli::helm::relay::Relay;
use crate::cli::helm::render::Wanted;
use crate::model::{Code, Finding, Object};
use crate::rbac::stock;

impl DryRun<'_> {
    pub(super) async fn add_lookups(&self, outcome: &mut Outcome) -> Result<()> {
        let (major, minor) = stock::VERSION;
        let version = json!({
            "major": major.to_string(), "minor": minor.to_string(), "gitVersion": format!("v{major}.{minor}.0"),
        });
        let (catalog, nothing) = (&outcome.catalog, HashSet::new());
        let relay =
            Relay::new(self.source, self.facts, catalog, Some(&version)).repeating(&nothing);
        let mut objects = outcome.objects();
        let is_served = |object: &Object| catalog.kind(&object.api_version, &object.kind).is_some();
        match self.through(&relay, Wanted::Draft).await? {
            Ok(draft) => objects.extend(draft.objects),
            // Helm 4 stops at such a kind after it has rendered, and that is a finding of its own.
            Err(_) if !objects.iter().all(|object| is_served(object)) => {}
            Err(fault) => {
                let cause = self.renderer.describe(&fault).await;
                let message = format!("what the chart looks up is not known: {cause}");
                outcome.failure = Some(Finding::unknown(Code::RenderFailed, message));
            }
        }
        outcome.lookups = self.lookups_among(&relay.into_reads(), &objects, catalog);
        Ok(())
    }
}
