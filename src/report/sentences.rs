//! The report as short whole sentences. Helm 4 prints a hook's log as one quoted line, where no layout survives.

use std::collections::BTreeSet;

use super::groups::{self, Group};
use super::{Report, printable};
use crate::model::some_of;

const ROWS: usize = 80;
const TERMINATION_BYTES: usize = 1000;

pub fn all(report: &Report) -> Vec<String> {
    let mut groups = groups::of(report);
    let hidden = if report.verbose {
        0
    } else {
        super::fit::fit(&mut groups, ROWS)
    };
    let mut sentences = vec![format!("{}: {}", report.verdict_word(), report.summary())];
    sentences.extend(groups.iter().flat_map(of_group));
    sentences.extend((hidden > 0).then(|| format!("There are {hidden} more")));
    sentences.extend(
        report
            .results
            .notes
            .iter()
            .map(|note| format!("Note: {note}")),
    );
    let finish = |sentence: &String| {
        let stop = if sentence.ends_with(['.', '?']) {
            ""
        } else {
            "."
        };
        format!("{}{stop}", printable(sentence).replace('"', "'"))
    };
    sentences.iter().map(finish).collect()
}

fn of_group(group: &Group) -> Vec<String> {
    let (initial, rest) = group.label().split_at(1);
    let mut sentences = vec![format!(
        "{}{rest}: {}",
        initial.to_uppercase(),
        group.heading
    )];
    let subject = if group.code.is_none() { "It " } else { "" };
    sentences.extend(
        group
            .lines
            .iter()
            .map(|line| format!("{subject}{}", line.parts.join(" "))),
    );
    let sources: BTreeSet<&String> = group
        .lines
        .iter()
        .flat_map(|line| &line.sources)
        .chain(&group.sources)
        .collect();
    sentences
        .extend((!sources.is_empty()).then(|| format!("This comes from {}", some_of(sources, 1))));
    sentences.extend(group.hints.iter().map(|hint| format!("Hint: {hint}")));
    sentences
}

/// The first sentences, for a pod's status.
pub fn termination_message(report: &Report) -> String {
    let mut message = all(report).join(" ");
    if message.len() > TERMINATION_BYTES {
        message.truncate(message.floor_char_boundary(TERMINATION_BYTES));
        message.truncate(message.rfind(". ").map_or(message.len(), |end| end + 1));
        message += " The log has the rest.";
    }
    message
}
