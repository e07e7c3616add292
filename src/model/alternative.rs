//! Values with which a chart's gaps close.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Text, Verdict};

/// Other values for a failed `helm` command, which were rendered and judged as the command itself was.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Alternative {
    /// Each goes after a `--set`, at the end of the command.
    pub set: Vec<String>,
    /// The flag that has to go with them, since an upgrade that is given a value forgets the stored ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reuse_flag: Option<String>,
    /// What the check gives with those values.
    pub verdict: Verdict,
    /// How many errors are left.
    pub remaining: usize,
    /// `Kind/name` of each object that those errors are about.
    pub remaining_objects: Vec<Text>,
    /// The check passes if the command has `--skip-crds` too.
    pub passes_with_skip_crds: bool,
    /// How many permissions the chart then no longer gives to a workload that it keeps, in any namespace.
    pub rights_lost: usize,
    /// `Kind/name` of each object that the chart then leaves out, workloads and CRDs first.
    pub removes: Vec<Text>,
    /// `Kind/name` of each object that it then has besides.
    pub adds: Vec<Text>,
}
