//! The file that stands for a finding.
//!
//! A cause's place need not be a file. It may be standard input, a built-in template, a flag, or a file inside a chart.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use crate::model::Finding;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// What a command line names. None of it has to exist.
#[derive(Clone, Debug, Default)]
pub struct Files {
    /// The chart of a `helm` command.
    pub chart: Option<PathBuf>,
    /// What may stand for a finding that has no file of its own, best first.
    pub inputs: Vec<PathBuf>,
    /// Where the SARIF is written.
    pub report: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Place {
    /// Relative to the working folder.
    pub uri: String,
    pub line: usize,
}

impl Place {
    pub fn working_folder() -> Self {
        Self {
            uri: ".".into(),
            line: 1,
        }
    }

    fn is_outside(&self) -> bool {
        self.uri.starts_with("../")
    }
}

pub struct Places<'a> {
    files: &'a Files,
    uris: HashMap<PathBuf, Option<String>>,
}

impl<'a> Places<'a> {
    pub fn new(files: &'a Files) -> Self {
        Self {
            files,
            uris: HashMap::new(),
        }
    }

    /// Code scanning can show only a repository's files, so any inside the working folder comes before those outside.
    pub fn of(&mut self, finding: &Finding) -> Option<Place> {
        let files = self.files;
        let inputs = files.inputs.iter().map(|path| (path.clone(), 1));
        let mut outside = None;
        for (path, line) in files.behind(finding).chain(inputs) {
            match self.place(path, line) {
                Some(place) if place.is_outside() => outside = outside.or(Some(place)),
                Some(place) => return Some(place),
                None => {}
            }
        }
        outside.or_else(|| self.place(files.report.clone()?, 1))
    }

    fn place(&mut self, path: PathBuf, line: usize) -> Option<Place> {
        let known = self.uris.entry(path).or_insert_with_key(|path| uri(path));
        Some(Place {
            uri: known.clone()?,
            line,
        })
    }
}

impl Files {
    /// For each cause: its object, its value, and the chart's file that the object was rendered from.
    fn behind(&self, finding: &Finding) -> impl Iterator<Item = (PathBuf, usize)> {
        finding.causes.iter().flat_map(|cause| {
            let written = [&cause.manifest, &cause.location]
                .into_iter()
                .flatten()
                .filter(|location| location.line > 0)
                .map(|location| (PathBuf::from(location.file.as_str()), location.line));
            let rendered = cause.chart_file.iter();
            written.chain(rendered.map(|file| (self.in_chart(file), 1)))
        })
    }

    /// Helm begins the path with the chart's name, which need not be that of its folder.
    fn in_chart(&self, file: &str) -> PathBuf {
        match (&self.chart, file.split_once('/')) {
            (Some(chart), Some((_name, inside))) => chart.join(inside),
            _ => file.into(),
        }
    }
}

/// None for what is no regular file, such as a pipe, and for a file on another drive.
fn uri(path: &Path) -> Option<String> {
    let file = fs::canonicalize(path).ok().filter(|file| file.is_file())?;
    let working_folder = fs::canonicalize(".").ok()?;
    let (levels_up, rest) = working_folder
        .ancestors()
        .enumerate()
        .find_map(|(levels_up, folder)| Some((levels_up, file.strip_prefix(folder).ok()?)))?;
    let segments: Vec<String> = rest
        .iter()
        .map(|segment| percent_encode(segment.as_encoded_bytes(), ESCAPED).to_string())
        .collect();
    Some("../".repeat(levels_up) + &segments.join("/"))
}
