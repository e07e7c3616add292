//! Results to text, one file for each format.

pub mod conditions;
mod escalation;
mod fit;
mod fix;
mod gaps;
mod group;
mod groups;
pub mod json;
mod junit;
mod objects;
mod printable;
mod sarif;
pub mod sentences;
mod summary;
mod text;
mod ways_out;

use std::io::{self, Write};

pub use printable::printable;
pub use sarif::Files;

use crate::check::Results;
use crate::model::{Alternative, Finding, Verdict};
use crate::policy::Policy;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

impl Format {
    pub const BY_NAME: [(&str, Self); 9] = [
        ("text", Self::Text),
        ("sentences", Self::Sentences),
        ("json", Self::Json),
        ("fix", Self::Fix),
        ("rbac", Self::Rbac),
        ("junit", Self::Junit),
        ("sarif", Self::Sarif),
        ("conditions", Self::Conditions),
        ("features", Self::Features),
    ];

    pub fn shows_notes(self) -> bool {
        matches!(
            self,
            Self::Text | Self::Sentences | Self::Json | Self::Conditions
        )
    }

    /// Whether a long report is cut in this format, unless it is verbose.
    pub fn is_cut(self) -> bool {
        matches!(self, Self::Text | Self::Sentences | Self::Conditions)
    }
}

pub struct Report {
    pub results: Results,
    pub verdict: Verdict,
    pub policy: Policy,
    /// It lists needs, held or not. Its verdict only says whether the list is whole, and is not shown.
    pub is_listing: bool,
    /// How many pending roles and bindings were checked, where they are the only input.
    pub wiring_checked: usize,
    pub verbose: bool,
    /// For a failed `helm` command, best first.
    pub alternatives: Vec<Alternative>,
}

impl Report {
    fn counted(&self) -> impl Iterator<Item = &Finding> {
        self.results
            .findings
            .iter()
            .filter(|finding| !finding.ignored)
    }

    fn verdict_word(&self) -> &'static str {
        match self.verdict {
            Verdict::Pass => "PASS",
            Verdict::Fail => "FAIL",
            Verdict::Unknown => "UNKNOWN",
        }
    }

    pub fn headline(&self) -> String {
        format!("{}: {}", self.verdict_word(), self.summary())
    }

    /// The rest of a sentence that begins with the verdict.
    fn summary(&self) -> String {
        summary::of(self)
    }

    /// What a person must see of a format whose text may go straight to another program.
    pub fn notes_on(&self, format: Format) -> Vec<String> {
        match format {
            Format::Fix => fix::notes(self),
            Format::Rbac => fix::lasting::notes(self),
            Format::Sarif => sarif::notes(self),
            _ => Vec::new(),
        }
    }

    /// Nothing is written unless all of it is.
    fn write_yaml(
        &self,
        write: fn(&Self, &mut dyn Write) -> anyhow::Result<()>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let mut yaml = Vec::new();
        write(self, &mut printable::JsonGuard(&mut yaml)).map_err(io::Error::other)?;
        out.write_all(&yaml)
    }

    pub fn write(&self, format: Format, colour: bool, out: &mut dyn Write) -> io::Result<()> {
        match format {
            Format::Text => text::write(self, colour, out),
            Format::Sentences => writeln!(out, "{}", sentences::all(self).join("\n")),
            Format::Json if self.is_listing => json::write(&json::Listing::new(self), out),
            Format::Json => json::write(&json::Document::new(self), out),
            Format::Fix => self.write_yaml(fix::write, out),
            Format::Rbac => self.write_yaml(fix::lasting::write, out),
            Format::Junit => junit::write(self, out),
            Format::Sarif => json::write(&sarif::document(self), out),
            Format::Conditions => json::write(&conditions::Document::new(self), out),
            Format::Features => json::write(&self.results.features, out),
        }
    }
}

fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn causes(finding: &Finding) -> Vec<String> {
    let causes = finding.causes.iter().map(ToString::to_string);
    causes.filter(|cause| !cause.is_empty()).collect()
}

/// The message, then each cause and the hint on a line of its own.
fn in_full(finding: &Finding) -> String {
    let mut text = printable(&finding.message()).into_owned();
    for cause in causes(finding) {
        text += &format!("\nbecause: {}", printable(&cause));
    }
    if let Some(hint) = finding.best_hint() {
        text += &format!("\nhint: {}", printable(hint));
    }
    text
}
