//! Results to text, one file for each format.

mod conditions;
mod fit;
mod fix;
mod groups;
pub mod json;
mod junit;
mod printable;
mod sarif;
mod sentences;
mod text;

use std::io::Write;

use anyhow::Result;
use clap::ValueEnum;

pub use printable::printable;
pub use sentences::termination_message;

use crate::check::Results;
use crate::model::{Code, Finding, Severity, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Sentences,
    Json,
    Fix,
    Rbac,
    Junit,
    Sarif,
    Conditions,
    Features,
}

pub struct Report {
    pub results: Results,
    /// Warnings fail too.
    pub strict: bool,
    /// It lists needs, held or not, and has no verdict.
    pub is_listing: bool,
    pub verbose: bool,
}

impl Report {
    fn counted(&self) -> impl Iterator<Item = &Finding> {
        self.results
            .findings
            .iter()
            .filter(|finding| !finding.ignored)
    }

    fn fails(&self, finding: &Finding) -> bool {
        !finding.ignored
            && (finding.severity == Severity::Error
                || self.strict && finding.severity == Severity::Warning)
    }

    pub fn verdict(&self) -> Verdict {
        if self.counted().any(|finding| self.fails(finding)) {
            Verdict::Fail
        } else if self
            .counted()
            .any(|finding| finding.severity == Severity::Unknown)
        {
            Verdict::Unknown
        } else {
            Verdict::Pass
        }
    }

    fn verdict_word(&self) -> &'static str {
        match self.verdict() {
            Verdict::Pass => "PASS",
            Verdict::Fail => "FAIL",
            Verdict::Unknown => "UNKNOWN",
        }
    }

    /// The identity and the counts, as the rest of a sentence that begins with the verdict.
    fn summary(&self) -> String {
        let Results {
            identity,
            checked,
            findings,
            ..
        } = &self.results;
        let count = |wanted: &dyn Fn(&Finding) -> bool| {
            self.counted().filter(|finding| wanted(finding)).count()
        };
        let missing = findings
            .iter()
            .filter(|finding| finding.is(Code::MissingPermission))
            .count();
        let optional =
            count(&|it| it.is(Code::MissingPermission) && it.severity == Severity::Warning);
        let others = |severity: Severity| {
            count(&|it| it.severity == severity && !it.is(Code::MissingPermission))
        };
        let is_unsure = findings
            .iter()
            .any(|it| it.severity == Severity::Unknown || it.is(Code::UnverifiedPermission));
        let who = match findings
            .iter()
            .any(|finding| finding.who().username().is_some())
        {
            true => format!("{} (with the accounts that it asked as)", identity.label()),
            false => identity.label().to_owned(),
        };
        let mut summary = match missing {
            _ if self.is_listing => {
                return format!(
                    "{who} needs {}",
                    plural(
                        findings.iter().filter(|it| it.permission.is_some()).count(),
                        "permission"
                    )
                );
            }
            0 if is_unsure => format!("{who} could not be fully checked"),
            0 if *checked == 0 => format!("the input needs no permission of {who}"),
            0 => format!(
                "{who} has the {} that it needs",
                plural(*checked, "permission")
            ),
            _ => format!(
                "{who} lacks {missing} of {}",
                plural(missing.max(*checked), "permission")
            ),
        };
        if optional > 0 {
            summary += &format!(", {optional} for optional features");
        }
        let extras = [
            (
                others(Severity::Error),
                if missing == 0 { "error" } else { "other error" },
            ),
            (others(Severity::Unknown), "unknown"),
            (others(Severity::Warning), "warning"),
        ];
        let ignored = (findings.len() - self.counted().count(), "ignored finding");
        for (count, noun) in extras
            .into_iter()
            .chain([ignored])
            .filter(|(count, _)| *count > 0)
        {
            summary += &format!("; {}", plural(count, noun));
        }
        summary
    }

    pub fn write(&self, format: Format, colour: bool, out: &mut dyn Write) -> Result<()> {
        match format {
            Format::Text => text::write(self, colour, out)?,
            Format::Sentences => sentences::all(self)
                .iter()
                .try_for_each(|line| writeln!(out, "{line}"))?,
            Format::Json if self.is_listing => json::write(&json::Listing::new(self), out)?,
            Format::Json => json::write(&json::Document::new(self), out)?,
            Format::Fix | Format::Rbac => fix::write(self, &mut printable::JsonGuard(out))?,
            Format::Junit => junit::write(self, out)?,
            Format::Sarif => json::write(&sarif::document(self), out)?,
            Format::Conditions => json::write(&conditions::document(self), out)?,
            Format::Features => json::write(&self.results.features, out)?,
        }
        Ok(())
    }
}

fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn causes(finding: &Finding) -> Vec<String> {
    finding
        .causes
        .iter()
        .map(ToString::to_string)
        .filter(|cause| !cause.is_empty())
        .collect()
}

/// The message, then each cause and the hint on a line of its own.
fn in_full(finding: &Finding) -> String {
    let causes = causes(finding)
        .into_iter()
        .map(|cause| format!("because: {cause}"));
    let lines = std::iter::once(finding.message.clone())
        .chain(causes)
        .chain(finding.best_hint().map(|hint| format!("hint: {hint}")));
    lines
        .map(|line| printable(&line).into_owned())
        .collect::<Vec<_>>()
        .join("\n")
}
