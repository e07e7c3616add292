//! `learn`: prints a draft template.

use std::path::PathBuf;

use anyhow::Result;

use super::{heed_only, run_in};
use crate::cli::args::Cli;
use crate::cli::output;
use crate::derive::audit::{self, Run};

pub fn learn(cli: &Cli, folders: &[PathBuf]) -> Result<i32> {
    heed_only(cli, "learn", &[])?;
    let runs = folders
        .iter()
        .map(|folder| run_in(folder, &cli.common, &[]));
    let draft = audit::draft(&runs.collect::<Result<Vec<Run>>>()?)?;
    output::to_stdout(|out| out.write_all(draft.as_bytes()))?;
    Ok(0)
}
