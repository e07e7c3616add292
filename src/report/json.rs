//! The report for programs.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};

use schemars::JsonSchema;
use serde::Serialize;

use super::printable::JsonGuard;
use super::{Report, causes};
use crate::model::{self, Alternative, Identity, Location, Permission, Severity, Text, Verdict};

const SCHEMA_VERSION: u32 = 1;

/// What `rbac-preflight check -o json` prints.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(title = "Report")]
pub struct Document<'a> {
    schema_version: u32,
    verdict: Verdict,
    identity: &'a Identity,
    #[schemars(with = "Vec<Finding>")]
    #[serde(serialize_with = "one_by_one")]
    findings: &'a [model::Finding],
    /// Each optional feature, and whether the identity has all that it takes.
    features: &'a BTreeMap<Text, bool>,
    /// What was not checked, and later commands that would not pass.
    notes: &'a [String],
    /// For a failed `helm` command: other values that close gaps, best first.
    alternatives: &'a [Alternative],
}

#[derive(Serialize, JsonSchema)]
struct Finding<'a> {
    severity: Severity,
    code: &'a str,
    message: Cow<'a, str>,
    #[serde(flatten)]
    need: Need<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<&'a Text>,
    /// `--ignore` has accepted it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    ignored: bool,
}

#[derive(Serialize, JsonSchema)]
struct Need<'a> {
    because: Vec<String>,
    /// Without a namespace it is cluster-wide.
    #[serde(skip_serializing_if = "Option::is_none")]
    permission: Option<&'a Permission>,
    /// Whom it is about, if not the report's identity.
    #[serde(skip_serializing_if = "Option::is_none")]
    identity: Option<&'a Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    feature: Option<&'a Text>,
    /// `Kind/name` of the first object behind it.
    #[serde(skip_serializing_if = "Option::is_none")]
    object: Option<&'a Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    location: Option<&'a Location>,
}

impl<'a> Need<'a> {
    fn new(finding: &'a model::Finding) -> Self {
        Self {
            because: causes(finding),
            permission: finding.permission.as_ref(),
            identity: finding.who().username(),
            feature: finding
                .causes
                .first()
                .and_then(|cause| cause.feature.as_ref()),
            object: finding
                .causes
                .iter()
                .find_map(|cause| cause.object.as_ref()),
            location: finding.causes.iter().find_map(|cause| cause.place()),
        }
    }
}

/// There may be tens of thousands, so no second copy of them is built.
fn one_by_one<S: serde::Serializer>(
    findings: &&[model::Finding],
    out: S,
) -> Result<S::Ok, S::Error> {
    out.collect_seq(findings.iter().map(|finding| Finding {
        severity: finding.severity,
        code: &finding.code,
        message: finding.message(),
        need: Need::new(finding),
        hint: finding.best_hint(),
        ignored: finding.ignored,
    }))
}

impl<'a> Document<'a> {
    pub fn new(report: &'a Report) -> Self {
        let crate::check::Results {
            identity,
            findings,
            features,
            notes,
            ..
        } = &report.results;
        Self {
            schema_version: SCHEMA_VERSION,
            verdict: report.verdict,
            identity,
            findings,
            features,
            notes,
            alternatives: &report.alternatives,
        }
    }
}

/// What `rbac-preflight needs -o json` prints.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listing<'a> {
    schema_version: u32,
    identity: &'a Identity,
    needs: Vec<Need<'a>>,
    notes: &'a [String],
}

impl<'a> Listing<'a> {
    pub fn new(report: &'a Report) -> Self {
        let needs = report
            .results
            .findings
            .iter()
            .filter(|finding| finding.permission.is_some())
            .map(Need::new);
        Self {
            schema_version: SCHEMA_VERSION,
            identity: &report.results.identity,
            needs: needs.collect(),
            notes: &report.results.notes,
        }
    }
}

pub fn write(document: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer_pretty(JsonGuard(out), document)?;
    writeln!(out)
}
