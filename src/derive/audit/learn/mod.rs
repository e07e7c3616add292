//! Drafts a template from recorded runs.
//!
//! Each run is taken apart into `sightings`. Their names and namespaces are traced to `variables`, which makes
//! `patterns` that several runs share. `conditions` joins `atoms` to explain why a pattern is in some runs only, and
//! `print` writes the result.

mod atoms;
mod conditions;
mod fields;
mod patterns;
mod print;
mod sightings;
mod text;
mod variables;

use anyhow::{Context, Result, bail};

use super::{Run, coverage};
use crate::derive::template::Template;
use crate::model::{Finding, Severity, Who};
use sightings::{Sighting, Sightings};

/// A template that covers every one of the runs.
pub fn draft(runs: &[Run]) -> Result<String> {
    for run in runs {
        refuse_unknown(run, &run.recording.blind_spots(&Who::Own, |_| false))?;
    }
    let mut sightings: Vec<Sightings> = runs.iter().map(sightings::of).collect();
    // A template's objects do not say all that a write needs, such as the order of a role and its binding. What a
    // draft leaves uncovered goes into the next one as plain rules.
    loop {
        let text = print::template(runs, &sightings);
        let template = Template::from_source("the draft", &text)?;
        let (mut is_covered, mut has_grown) = (true, false);
        for (run, seen) in runs.iter().zip(&mut sightings) {
            let coverage = coverage::measure(&template, run)
                .with_context(|| format!("the run {}", run.name))?;
            if coverage.gaps.is_empty() {
                refuse_unknown(run, &coverage.blind_spots)?;
            }
            for permission in coverage.gaps.keys() {
                is_covered = false;
                has_grown |= seen.insert(Sighting::request(permission), None).is_none();
            }
        }
        if is_covered {
            return Ok(text);
        }
        if !has_grown {
            bail!(
                "no draft covers all of these runs; learn from fewer, and test the draft against the others"
            );
        }
    }
}

fn refuse_unknown(run: &Run, blind_spots: &[Finding]) -> Result<()> {
    let is_unknown = |finding: &&Finding| finding.severity == Severity::Unknown;
    if let Some(finding) = blind_spots.iter().find(is_unknown) {
        let cure = finding.best_hint().map(|hint| format!("; {hint}"));
        bail!(
            "the run {}: {}{}",
            run.name,
            finding.message(),
            cure.unwrap_or_default()
        );
    }
    Ok(())
}
