//! `test`: holds a template against recorded runs.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use super::test_report::TestReport;
use super::{RUN_FLAGS, heed_only, replay, run_in};
use crate::cli::args::{Cli, InputArgs};
use crate::cli::{exit_code, load, output};
use crate::derive::audit::{Run, coverage};
use crate::derive::template::Template;
use crate::input::manifests;
use crate::input::run::{self, RunFiles, Setting};
use crate::input::values::Sources;

#[derive(Args, Clone)]
pub struct TestArgs {
    /// A template's folder, with its runs in runs/NAME. With --template, a run's folder
    #[arg(value_name = "FOLDER")]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    inputs: InputArgs,
}

pub fn test(cli: &Cli, args: &TestArgs) -> Result<i32> {
    let TestArgs { folders, inputs } = args;
    let mut heeded = vec!["template", "pending", "verbose", "strict"];
    if folders.is_empty() {
        heeded.extend(RUN_FLAGS);
        heed_only(cli, "test", &heeded)?;
    } else {
        heed_only(cli, "test with a folder", &heeded)?;
    }
    let pending = manifests::load(&inputs.pending)?;
    let mut report = TestReport::new(cli.common.verbose, cli.common.strict);
    let mut hold = |template: &Template, mut run: Run| -> Result<()> {
        run.setting.objects.extend(pending.iter().cloned());
        let coverage =
            coverage::measure(template, &run).with_context(|| format!("the run {}", run.name))?;
        report.add(run.name, coverage);
        Ok(())
    };
    let read = |folder: &PathBuf| run_in(folder, &cli.common, &inputs.target_namespaces);

    match (&inputs.template, &folders[..]) {
        (Some(name), []) => hold(&Template::load(name)?, run_of_flags(cli, inputs)?)?,
        (Some(name), runs) => {
            let template = Template::load(name)?;
            for folder in runs {
                hold(&template, read(folder)?)?;
            }
        }
        (None, [folder]) => {
            let runs = run::of_template(folder)?;
            let template = Template::from_path(folder)?;
            for folder in &runs {
                hold(&template, read(folder)?)?;
            }
        }
        (None, _) => bail!(
            "give one template's folder, or --template with --audit-log or the folders of runs"
        ),
    }
    output::to_stdout(|out| report.write(out))?;
    Ok(exit_code(report.verdict()))
}

fn run_of_flags(cli: &Cli, inputs: &InputArgs) -> Result<Run> {
    let logs = inputs.audit_log.clone();
    ensure!(
        !logs.is_empty(),
        "there is no run to test; give --audit-log, or a run's folder"
    );
    let names: Vec<_> = logs.iter().map(|path| path.to_string_lossy()).collect();
    let files = RunFiles {
        name: names.join(", ").into(),
        values: load::values(inputs, Sources::from_files(&inputs.values)?)?,
        logs,
        setting: Setting::default(),
    };
    replay(files, &cli.common, &inputs.target_namespaces)
}
