//! The report as short whole sentences. Helm 4 prints a hook's log as one quoted line, where no layout survives.

use std::collections::BTreeSet;

use super::group::Group;
use super::{Report, fit, groups, printable, ways_out};
use crate::model::some_of;

const TERMINATION_BYTES: usize = 1000;

pub fn all(report: &Report) -> Vec<String> {
    let mut groups = groups::of(report);
    let hidden_lines = if report.verbose {
        0
    } else {
        fit::fit(&mut groups, fit::ROWS)
    };
    let mut sentences = vec![format!("{}: {}", report.verdict_word(), report.summary())];
    sentences.extend(groups.iter().flat_map(of_group));
    if hidden_lines > 0 {
        sentences.push(format!("There are {hidden_lines} more"));
    }
    for way in ways_out::by_values(report) {
        sentences.push(format!("With {} it {}", way.flags, way.effect));
    }
    for note in &report.results.notes {
        sentences.push(format!("Note: {note}"));
    }
    sentences
        .iter()
        .map(|sentence| finished(sentence))
        .collect()
}

/// With a full stop, and without the quotes that Helm would escape.
fn finished(sentence: &str) -> String {
    let stop = if sentence.ends_with(['.', '?']) {
        ""
    } else {
        "."
    };
    format!("{}{stop}", printable(sentence).replace('"', "'"))
}

fn of_group(group: &Group) -> Vec<String> {
    let (initial, rest) = group.label().split_at(1);
    let mut sentences = vec![format!(
        "{}{rest}: {}",
        initial.to_uppercase(),
        group.heading
    )];
    let subject = if group.code.is_none() { "It " } else { "" };
    let mut sources: BTreeSet<&String> = group.sources.iter().collect();
    for line in &group.lines {
        sentences.push(format!("{subject}{}", line.parts.join(" ")));
        sources.extend(&line.sources);
    }
    if !sources.is_empty() {
        sentences.push(format!("This comes from {}", some_of(sources, 1)));
    }
    for hint in &group.hints {
        sentences.push(format!("Hint: {hint}"));
    }
    sentences
}

/// The first sentences, for a pod's status.
pub fn termination_message(report: &Report) -> String {
    let mut message = all(report).join(" ");
    if message.len() > TERMINATION_BYTES {
        message.truncate(message.floor_char_boundary(TERMINATION_BYTES));
        if let Some(last_stop) = message.rfind(". ") {
            message.truncate(last_stop + 1);
        }
        message += " The log has the rest.";
    }
    message
}
