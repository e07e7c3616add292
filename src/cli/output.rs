//! Writes a report to each of its destinations.

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::args::{Common, Destination};
use super::watchdog::claim_the_result;
use crate::model::{Finding, Verdict};
use crate::report::{Format, Report, printable, sentences};

const BUFFER_BYTES: usize = 1 << 16;

/// The destinations, checked. Text goes to standard output unless something else does.
pub fn destinations(common: &Common, is_listing: bool) -> Result<Vec<Destination>> {
    let mut all = common.output.clone();
    for Destination { format, .. } in &all {
        if is_listing {
            ensure!(
                [Format::Text, Format::Json, Format::Rbac].contains(format),
                "needs prints text, json or rbac"
            );
        }
    }
    let printed = all
        .iter()
        .filter(|destination| destination.file.is_none())
        .count();
    ensure!(
        printed <= 1,
        "only one format can go to standard output; write the others as -o FORMAT=FILE"
    );
    if printed == 0 {
        all.push(Destination {
            format: Format::Text,
            file: None,
        });
    }
    Ok(all)
}

pub fn publish(report: &Report, destinations: &[Destination], common: &Common) -> Result<()> {
    if common.termination_log.exists() {
        leave_termination_message(
            &common.termination_log,
            &sentences::termination_message(report),
        );
    }
    // Files first: if one cannot be written, the run exits 2 and must not have printed a verdict.
    for Destination { format, file } in destinations {
        if let Some(file) = file {
            to_file(file, report, *format)
                .with_context(|| format!("cannot write {}", file.display()))?;
        }
    }
    for Destination { format, file } in destinations {
        if file.is_none() {
            // On Windows this also switches the console's escape codes on.
            let stream = anstream::AutoStream::auto(io::stdout());
            let colour = stream.current_choice() == anstream::ColorChoice::AlwaysAnsi;
            to_stdout(|out| report.write(*format, colour, out))?;
            if !format.shows_notes() {
                print_notes(&report.results.notes);
            }
            // The grant holds no verdict, so nothing else would explain the exit code.
            if *format == Format::Rbac && !report.is_listing && report.verdict != Verdict::Pass {
                print_notes(&[format!(
                    "the exit code is that of the command as it stands: {}",
                    report.headline()
                )]);
            }
        }
        print_notes(&report.notes_on(*format));
    }
    Ok(())
}

fn to_file(file: &Path, report: &Report, format: Format) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, File::create(file)?);
    report.write(format, false, &mut out)?;
    out.flush()
}

/// A reader that stops early, as `head` does, must not change the exit code.
pub fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    claim_the_result();
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

pub fn print_notes(notes: &[String]) {
    for note in notes {
        _ = writeln!(io::stderr(), "note: {}", printable(note));
    }
}

pub fn print_finding(finding: &Finding) {
    let (severity, code) = (finding.severity.name(), printable(&finding.code));
    _ = writeln!(
        io::stderr(),
        "{severity}[{code}]: {}",
        printable(&finding.message())
    );
}

/// The kubelet makes the file; outside a pod there is none, and none is made.
pub fn leave_termination_message(path: &Path, message: &str) {
    if let Ok(mut file) = OpenOptions::new().write(true).truncate(true).open(path) {
        _ = writeln!(file, "{message}");
    }
}
