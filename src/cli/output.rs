//! Writes a report to each of its destinations.

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::args::{Common, Destination};
use crate::model::Finding;
use crate::report::{Format, Report, termination_message};

/// The destinations, checked. Text goes to standard output unless something else does.
pub fn destinations(common: &Common, is_listing: bool) -> Result<Vec<Destination>> {
    let mut all = common.output.clone();
    for Destination { format, .. } in &all {
        match is_listing {
            true => {
                ensure!(
                    [Format::Text, Format::Json, Format::Rbac].contains(format),
                    "needs prints text, json or rbac"
                )
            }
            false => {
                ensure!(
                    *format != Format::Rbac,
                    "-o rbac belongs to needs; -o fix prints the RBAC that is missing"
                )
            }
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
    all.extend((printed == 0).then_some(Destination {
        format: Format::Text,
        file: None,
    }));
    Ok(all)
}

/// Marks the findings that `--ignore` accepts. One that several objects cause is accepted if each of them is.
pub fn apply_ignores(findings: &mut [Finding], ignores: &[String]) {
    for finding in findings {
        let scopes = || {
            ignores
                .iter()
                .filter_map(|ignore| ignore.strip_prefix(finding.code.as_str()))
        };
        let accepts = |object: &str| {
            let name = object.split_once('/').map_or(object, |(_, name)| name);
            scopes()
                .filter_map(|scope| scope.strip_prefix(':'))
                .any(|it| it.eq_ignore_ascii_case(object) || it == name)
        };
        finding.ignored = scopes().any(str::is_empty)
            || !finding.causes.is_empty()
                && finding
                    .causes
                    .iter()
                    .all(|cause| cause.object.as_deref().is_some_and(accepts));
    }
}

pub fn publish(report: &Report, destinations: &[Destination], common: &Common) -> Result<()> {
    if common.termination_log.exists() {
        leave_termination_message(&common.termination_log, &termination_message(report));
    }
    let write = |format: Format, colour: bool, out: &mut dyn Write| -> Result<()> {
        let mut out = BufWriter::with_capacity(1 << 16, out);
        report.write(format, colour, &mut out)?;
        Ok(out.flush()?)
    };
    for Destination { format, file } in destinations {
        let Some(file) = file else {
            let colour =
                anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
            // A reader that stops early, as `head` does, must not change the exit code.
            write(*format, colour, &mut io::stdout().lock()).or_else(|error| {
                if is_broken_pipe(&error) {
                    Ok(())
                } else {
                    Err(error)
                }
            })?;
            continue;
        };
        let written = File::create(file)
            .map_err(Into::into)
            .and_then(|mut file| write(*format, false, &mut file));
        written.with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(())
}

pub fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error
        .chain()
        .any(|cause| cause.to_string().starts_with("Broken pipe"))
}

/// The kubelet makes the file; outside a pod there is none, and none is made.
pub fn leave_termination_message(path: &Path, message: &str) {
    _ = OpenOptions::new()
        .write(true)
        .truncate(true)
        .open(path)
        .and_then(|mut file| writeln!(file, "{message}"));
}
