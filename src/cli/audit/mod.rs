//! The commands that read recorded runs, and use no cluster.

mod learn;
mod test;
mod test_report;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub use learn::learn;
pub use test::{TestArgs, test};

use super::args::{Cli, Common, Origin};
use super::{load, output};
use crate::derive::Inputs;
use crate::derive::audit::{Recorder, Recording, Run};
use crate::input::audit_log;
use crate::input::run::{self, RunFiles};
use crate::model::Text;

/// The flags that give what a run's folder holds.
const RUN_FLAGS: [&str; 7] = [
    "values",
    "set",
    "set-string",
    "set-json",
    "set-file",
    "set-literal",
    "audit-log",
];

/// Adds `--audit-log` to the inputs of `check` or `needs`.
pub fn with_logs(
    mut inputs: Inputs,
    logs: &[PathBuf],
    user: Option<&Text>,
    as_self: bool,
) -> Result<Inputs> {
    if !logs.is_empty() {
        inputs.recording = Some(record(logs, user)?);
        inputs.is_recording_for_the_caller = as_self || user.is_some();
    }
    Ok(inputs)
}

/// What one identity did in these logs, which are read in the order given.
fn record(logs: &[PathBuf], user: Option<&Text>) -> Result<Recording> {
    let mut recorder = Recorder::new(user);
    for path in logs {
        audit_log::read(path, |event, location| recorder.add(event, location))?;
    }
    recorder.finish()
}

fn run_in(folder: &Path, common: &Common, targets: &[Text]) -> Result<Run> {
    let files = run::read(folder)?;
    replay(files, common, targets).with_context(|| format!("the run {}", folder.display()))
}

/// The flags give what the run itself does not say.
fn replay(files: RunFiles, common: &Common, targets: &[Text]) -> Result<Run> {
    let RunFiles {
        name,
        values,
        logs,
        mut setting,
    } = files;
    let namespace = common.namespace.clone().filter(|name| !name.is_empty());
    setting.namespace = setting.namespace.or(namespace);
    if setting.target_namespaces.is_empty() {
        setting.target_namespaces = load::target_namespaces(targets);
    }
    let recording = record(&logs, setting.user.as_ref().or(common.user.as_ref()))?;
    Ok(Run {
        name,
        logs,
        values,
        recording,
        setting,
    })
}

/// Refuses the flags whose input or output would be lost, and notes the others that have no effect.
fn heed_only(cli: &Cli, command: &str, heeded: &[&str]) -> Result<()> {
    let mut notes = Vec::new();
    for (flag, origin) in &cli.given {
        let flag = flag.as_str();
        let is_heeded = heeded.contains(&flag)
            || ["namespace", "as", "offline", "timeout", "target-namespaces"].contains(&flag);
        if is_heeded || !matches!(origin, Origin::CommandLine) {
            continue;
        }
        let would_be_lost = [
            "template",
            "pending",
            "manifests",
            "values-from",
            "expect",
            "output",
            "watches",
            "from",
        ];
        ensure!(
            !would_be_lost.contains(&flag) && !RUN_FLAGS.contains(&flag),
            "{command} does not take --{flag}"
        );
        notes.push(format!("--{flag} has no effect on {command}"));
    }
    output::print_notes(&notes);
    Ok(())
}
