//! Values with which a chart's gaps close.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Text, Verdict};

/// Other values for a failed `helm` command, which were rendered and judged as the command itself was.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Alternative {
    /// Each goes after a `--set`, at the end of the command.
    pub set: Vec<String>,
    /// What the check gives with those values.
    pub verdict: Verdict,
    /// How many errors are left.
    pub remaining: usize,
    /// `Kind/name` of each object that the chart then leaves out, workloads and CRDs first.
    pub removes: Vec<Text>,
    /// `Kind/name` of each object that it then has besides.
    pub adds: Vec<Text>,
}
