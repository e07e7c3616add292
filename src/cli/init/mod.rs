//! `init`: prints the template that adds the hook to a chart.
//!
//! It names the chart's files and its RBAC switches, and no account or rule. The hook renders those files itself, so it
//! follows whatever values a user gives.

mod advice;
mod copy;
mod files;
mod print;
mod required;
mod switches;
mod trial;

use anyhow::{Result, bail, ensure};

use super::helm::chart::{Chart, ChartText};
use super::helm::flags::Effect;
use super::helm::{Command, Program, complaint};
use super::output;
use crate::source::Overrides;

use trial::{RELEASE, Trials};

pub async fn run(chart: &str, flags: &[String]) -> Result<i32> {
    let mut words = vec!["install".into(), RELEASE.into(), chart.into()];
    words.extend_from_slice(flags);
    let command = Command::parse(&words, Overrides::default(), &|_| None)?;
    let program = Program::find().await?;
    let source = Chart::new(&command, &program);
    let path = match source.local().await? {
        Ok(path) => path,
        Err(complaint) => bail!(
            "there is no chart at {chart}. {}",
            complaint::describe(complaint, &ChartText::default())
        ),
    };
    let copy = copy::make(path, &program.folder()?.path().join("chart"))?;
    let no_text = ChartText::default();
    let trials = Trials {
        program: &program,
        chart: &copy.root,
        text: source.text().await.unwrap_or(&no_text),
        values: command.arguments(|effect| matches!(effect, Effect::Values)),
    };

    let defaults = trials.defaults().await?;
    let mut files = files::by_their_text(&copy.templates);
    files.extend(defaults.files());
    copy::empty_large_files(&copy, &files)?;
    let texts = files::expanded(&copy.templates, &files);
    let (found, widest) = switches::find(&trials, &texts).await?;
    files.extend(widest.files());
    ensure!(
        !widest.bound_accounts().is_empty() || texts.iter().any(|text| files::may_bind(text)),
        "{chart} binds no role, so its own RBAC says nothing about its needs; give the hook a template or expect"
    );

    let required = required::find(&copy.templates, &files, &widest.values);
    let text = print::template(&files, &found.switches, &required.values);
    output::to_stdout(|out| out.write_all(text.as_bytes()))?;
    output::print_notes(&advice::findings(&defaults, &found, &required));
    advice::print_steps(&advice::steps(&copy));
    Ok(0)
}
