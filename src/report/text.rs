//! The report for a terminal.

use std::collections::BTreeSet;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

use super::groups::{self, Group};
use super::{Report, printable};
use crate::model::{Severity, Verdict, some_of};

/// About two screens.
const ROWS: usize = 80;

struct Painter(bool);

impl Painter {
    fn paint(&self, style: Style, text: &str) -> String {
        let text = printable(text);
        if self.0 && !text.is_empty() {
            format!("{style}{text}{style:#}")
        } else {
            text.into_owned()
        }
    }
}

fn bold(colour: AnsiColor) -> Style {
    colour.on_default().bold()
}

pub fn write(report: &Report, colour: bool, out: &mut dyn Write) -> io::Result<()> {
    let painter = Painter(colour);
    if !report.is_listing {
        let colour = match report.verdict() {
            Verdict::Pass => AnsiColor::Green,
            Verdict::Fail => AnsiColor::Red,
            Verdict::Unknown => AnsiColor::Yellow,
        };
        write!(
            out,
            "{}  ",
            painter.paint(bold(colour), report.verdict_word())
        )?;
    }
    writeln!(out, "{}", printable(&report.summary()))?;

    let mut groups = groups::of(report);
    let hidden = if report.verbose {
        0
    } else {
        super::fit::fit(
            &mut groups,
            if report.is_listing { usize::MAX } else { ROWS },
        )
    };
    for group in &groups {
        write_group(group, report, &painter, out)?;
    }
    let mut closing: Vec<String> = report
        .results
        .notes
        .iter()
        .map(|note| format!("note: {note}"))
        .collect();
    let off: Vec<&str> = report
        .results
        .features
        .iter()
        .filter(|(_, is_on)| !**is_on)
        .map(|(name, _)| name.as_str())
        .collect();
    closing.extend(
        (!off.is_empty() && !report.is_listing)
            .then(|| format!("features that are off: {}", off.join(", "))),
    );
    closing.extend((hidden > 0).then(|| {
        format!(
            "To see {}, add --verbose",
            super::plural(hidden, "more line")
        )
    }));
    if !report.is_listing && !report.results.fix.grants.is_empty() {
        closing.push("To print the RBAC that closes these gaps, add -o fix".into());
    }
    if !closing.is_empty() {
        writeln!(out)?;
    }
    closing
        .iter()
        .try_for_each(|line| writeln!(out, "{}", printable(line)))
}

fn write_group(
    group: &Group,
    report: &Report,
    painter: &Painter,
    out: &mut dyn Write,
) -> io::Result<()> {
    let is_error = group.severity == Severity::Error && !group.ignored;
    let label = match &group.code {
        Some(code) => format!("{}[{code}]: ", group.label()),
        None if report.is_listing || is_error => String::new(),
        None => format!("{}: ", group.label()),
    };
    let colour = if is_error {
        AnsiColor::Red
    } else {
        AnsiColor::Yellow
    };
    writeln!(
        out,
        "\n{}{}",
        painter.paint(bold(colour), &label),
        painter.paint(Style::new().bold(), &group.heading)
    )?;
    let write_sources = |sources: &BTreeSet<String>, out: &mut dyn Write| {
        // The last one that is named stands for the rest too.
        let apart = group.named - 1;
        let lines = sources
            .iter()
            .take(apart)
            .cloned()
            .chain([some_of(sources.iter().skip(apart), 1)]);
        lines.filter(|line| !line.is_empty()).try_for_each(|line| {
            writeln!(
                out,
                "    {}",
                painter.paint(Style::new().dimmed(), &format!("from {line}"))
            )
        })
    };
    // Lines in a row that have the same sources name them once.
    for run in group.lines.chunk_by(|a, b| a.sources == b.sources) {
        run.iter()
            .try_for_each(|line| writeln!(out, "  {}", printable(&line.parts.join("  "))))?;
        write_sources(&run[0].sources, out)?;
    }
    write_sources(&group.sources, out)?;
    let hint_label = painter.paint(bold(AnsiColor::Cyan), "hint:");
    group
        .hints
        .iter()
        .try_for_each(|hint| writeln!(out, "  {hint_label} {}", printable(hint)))
}
