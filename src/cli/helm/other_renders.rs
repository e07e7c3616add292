//! What a chart renders for the release's other commands. Only `-o rbac` asks.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;

use super::dry_run::{DryRun, Outcome};
use super::front::Front;
use super::lookup;
use super::render::{Mode, Rendered, Renderer, Request, Wanted};
use crate::derive::install::Stage;
use crate::derive::life::OtherRenders;
use crate::facts::Facts;
use crate::model::{Object, Text};
use crate::source::Source;

pub async fn find(
    front: &Front,
    outcome: &Outcome,
    source: &Source,
    facts: &Facts,
) -> Result<OtherRenders> {
    let mut other = OtherRenders::default();
    let Some(templates) = &outcome.templates else {
        return Ok(other);
    };
    let renderer = front.renderer(&front.command);
    let crds = match renderer.mode {
        Mode::Install => outcome.crds.clone(),
        Mode::Upgrade | Mode::UpgradeFromScratch => {
            crds_of_an_install(front, outcome, templates, &mut other).await?
        }
    };
    let counts_revisions = renderer
        .chart
        .text()
        .await
        .is_none_or(|text| text.all("templates").any(|file| file.contains(".Revision")));
    if counts_revisions {
        let revision = templates
            .release
            .as_ref()
            .map_or(1, |release| release.version);
        let numbered = templates
            .objects
            .iter()
            .filter(|object| has_number(&object.metadata.name, revision));
        other.renamed.extend(numbered.cloned());
    }

    // An upgrade may render other objects than an install, and any second render shows which names are random.
    let mode = if renderer.mode == Mode::Upgrade {
        Mode::Upgrade
    } else {
        Mode::UpgradeFromScratch
    };
    let upgrade = Renderer { mode, ..renderer };
    let dry_run = DryRun {
        renderer: &upgrade,
        source,
        facts: &facts.for_hints(),
    };
    let (rendered, lookups) = dry_run.again(&outcome.catalog).await?;
    other.lookups = lookups.iter().map(lookup).collect();
    let objects = match rendered {
        Some(rendered) => rendered.objects,
        None => {
            let what = "what only an upgrade renders, since the chart does not render as one now; print this again \
                        after the install";
            other.omissions.push(what.into());
            templates.objects.clone()
        }
    };
    other.renamed.extend(renamed(&templates.objects, &objects));
    other.objects.push([crds, objects].concat());
    Ok(other)
}

/// An upgrade leaves `crds/` alone, but the grant has to serve an install too.
async fn crds_of_an_install(
    front: &Front,
    outcome: &Outcome,
    templates: &Rendered,
    other: &mut OtherRenders,
) -> Result<Vec<Arc<Object>>> {
    let renderer = Renderer {
        mode: Mode::Install,
        ..front.renderer(&front.command)
    };
    let has_none = renderer
        .chart
        .text()
        .await
        .is_some_and(|text| text.all("crds").next().is_none());
    if has_none || front.command.options.skip_crds {
        return Ok(Vec::new());
    }
    let request = Request {
        wanted: Wanted::Crds,
        catalog: &outcome.catalog,
        kubeconfig: None,
        values: templates
            .release
            .as_ref()
            .map(|release| &release.config)
            .filter(|values| values.is_object()),
    };
    match renderer.render(request).await? {
        Ok(rendered) => Ok(Stage::Crds.pick(&rendered.objects)),
        Err(_) => {
            other.omissions.push(
                "crds/ on a new install, since the chart does not render without a cluster".into(),
            );
            Ok(Vec::new())
        }
    }
}

/// The objects of the second render that take the place of one with another name, from the same file.
fn renamed(first: &[Arc<Object>], second: &[Arc<Object>]) -> Vec<Arc<Object>> {
    let labels = |objects: &[Arc<Object>]| -> HashSet<Text> {
        objects.iter().map(|object| object.label()).collect()
    };
    let origin = |object: &Object| {
        (
            object.kind.clone(),
            object.chart_file.clone(),
            object.metadata.namespace.clone(),
        )
    };
    let (in_first, in_second) = (labels(first), labels(second));
    let gone = first
        .iter()
        .filter(|object| !in_second.contains(&object.label()));
    let origins: HashSet<_> = gone.map(|object| origin(object)).collect();
    let new = second
        .iter()
        .filter(|object| !in_first.contains(&object.label()));
    new.filter(|object| origins.contains(&origin(object)))
        .cloned()
        .collect()
}

/// Whether a later word of the name is the number, as in `migrate-3` or `migrate-rev3`.
fn has_number(name: &str, number: u32) -> bool {
    let mut words = name.split(['-', '.']).skip(1);
    words.any(|word| {
        word.trim_start_matches(|c: char| c.is_ascii_alphabetic())
            .parse()
            == Ok(number)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_revision_is_a_whole_word_but_not_the_first() {
        assert!(has_number("seed-3", 3) && has_number("seed-rev003-db", 3));
        assert!(!has_number("seed-13", 3) && !has_number("v1.metrics.example", 1));
    }
}
