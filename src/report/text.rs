//! The report for a terminal.

use std::collections::BTreeSet;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

use super::group::Group;
use super::ways_out::Way;
use super::{Report, fit, groups, plural, printable, ways_out};
use crate::model::{Severity, Verdict, some_of};

/// Longer flags get a line of their own.
const FLAGS_COLUMN: usize = 36;

struct Painter {
    has_colour: bool,
}

impl Painter {
    fn paint(&self, style: Style, text: &str) -> String {
        let text = printable(text);
        if self.has_colour && !text.is_empty() {
            format!("{style}{text}{style:#}")
        } else {
            text.into_owned()
        }
    }
}

fn bold(colour: AnsiColor) -> Style {
    colour.on_default().bold()
}

pub fn write(report: &Report, has_colour: bool, out: &mut dyn Write) -> io::Result<()> {
    let painter = Painter { has_colour };
    if !report.is_listing {
        let colour = match report.verdict {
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
    let budget = if report.is_listing {
        usize::MAX
    } else {
        fit::ROWS
    };
    let hidden_lines = if report.verbose {
        0
    } else {
        fit::fit(&mut groups, budget)
    };
    for group in &groups {
        write_group(group, report, &painter, out)?;
    }

    write_ways_out(report, &painter, out)?;

    let closing = closing_lines(report, hidden_lines);
    if !closing.is_empty() {
        writeln!(out)?;
    }
    for line in closing {
        writeln!(out, "{}", printable(&line))?;
    }
    Ok(())
}

fn closing_lines(report: &Report, hidden_lines: usize) -> Vec<String> {
    let results = &report.results;
    let mut lines: Vec<String> = results
        .notes
        .iter()
        .map(|note| format!("note: {note}"))
        .collect();
    let features = results.features.iter();
    let off: Vec<&str> = features
        .filter(|(_, is_on)| !**is_on)
        .map(|(name, _)| name.as_str())
        .collect();
    if !off.is_empty() && !report.is_listing {
        lines.push(format!("features that are off: {}", off.join(", ")));
    }
    if hidden_lines > 0 {
        lines.push(format!(
            "To see {}, add --verbose",
            plural(hidden_lines, "more line")
        ));
    }
    lines
}

fn write_ways_out(report: &Report, painter: &Painter, out: &mut dyn Write) -> io::Result<()> {
    let ways = ways_out::of(report);
    if ways.is_empty() {
        return Ok(());
    }
    writeln!(out, "\n{}", painter.paint(Style::new().bold(), "Ways out"))?;
    let lengths = ways.iter().map(|way| way.flags.len());
    let width = lengths
        .filter(|length| *length <= FLAGS_COLUMN)
        .max()
        .unwrap_or_default();
    for Way { flags, effect } in &ways {
        let (flags, effect) = (printable(flags), printable(effect));
        if flags.len() > FLAGS_COLUMN {
            writeln!(out, "  {flags}\n  {:width$}  {effect}", "")?;
        } else {
            writeln!(out, "  {flags:width$}  {effect}")?;
        }
    }
    Ok(())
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
    let heading = painter.paint(Style::new().bold(), &group.heading);
    writeln!(out, "\n{}{heading}", painter.paint(bold(colour), &label))?;

    // Lines in a row that have the same sources name them once.
    for lines in group.lines.chunk_by(|a, b| a.sources == b.sources) {
        for line in lines {
            writeln!(out, "  {}", printable(&line.parts.join("  ")))?;
        }
        write_sources(&lines[0].sources, group.named_sources, painter, out)?;
    }
    if group.hidden_lines > 0 {
        writeln!(out, "  and {}", plural(group.hidden_lines, "more line"))?;
    }
    write_sources(&group.sources, group.named_sources, painter, out)?;
    for hint in &group.hints {
        writeln!(
            out,
            "  {} {}",
            painter.paint(bold(AnsiColor::Cyan), "hint:"),
            printable(hint)
        )?;
    }
    Ok(())
}

/// The last source that is named stands for the rest too.
fn write_sources(
    sources: &BTreeSet<String>,
    named: usize,
    painter: &Painter,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut lines: Vec<String> = sources.iter().take(named - 1).cloned().collect();
    if sources.len() >= named {
        lines.push(some_of(sources.iter().skip(named - 1), 1));
    }
    for line in lines {
        writeln!(
            out,
            "    {}",
            painter.paint(Style::new().dimmed(), &format!("from {line}"))
        )?;
    }
    Ok(())
}
