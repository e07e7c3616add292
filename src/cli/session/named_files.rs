//! The files that a command line names, for SARIF to point at. They are known even if the run reads none of them.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use super::Subject;
use crate::cli::args::{Cli, InputArgs};
use crate::cli::helm::streams::csv_fields;
use crate::cli::{helm, kubectl};
use crate::derive::template::Template;
use crate::input::folder;
use crate::report::{Files, Format};

/// Each of these says what its folder is.
const MAIN_FILES: [&str; 5] = [
    "Chart.yaml",
    "kustomization.yaml",
    "kustomization.yml",
    "Kustomization",
    "template.yaml.j2",
];

pub fn of(cli: &Cli, subject: Subject<'_>) -> Result<Files> {
    let common = &cli.common;
    let variable = |name: &str| env::var(name).ok();
    let (mut paths, chart) = match subject {
        Subject::Files(args) => (of_flags(args), None),
        Subject::Helm(words) => {
            let command = helm::Command::parse(words, common.overrides(), &variable)?;
            (of_helm(cli, &command), Some(command.chart.into()))
        }
        Subject::Kubectl(words) => {
            let command = kubectl::Command::parse(words, common.overrides(), &variable)?;
            (kubectl::named_paths(&command), None)
        }
    };
    paths.extend_from_slice(&common.expect);
    paths.extend(workflow());
    let mut outputs = common.output.iter().filter(|to| to.format == Format::Sarif);
    Ok(Files {
        chart,
        inputs: paths.into_iter().filter_map(file_for).collect(),
        report: outputs.find_map(|to| to.file.clone()),
    })
}

fn of_flags(args: &InputArgs) -> Vec<PathBuf> {
    let template = own_template(args.template.as_deref());
    [
        args.from.as_slice(),
        template.as_slice(),
        &args.values,
        &args.manifests,
        &args.audit_log,
        &args.pending,
        args.watches.as_slice(),
    ]
    .concat()
}

/// An archive comes after the values, since nobody can read it in a browser.
fn of_helm(cli: &Cli, command: &helm::Command) -> Vec<PathBuf> {
    let chart = Path::new(&command.chart);
    let mut paths = Vec::new();
    if !command.chart.is_empty() {
        paths.push(chart.join("Chart.yaml"));
    }
    for given in &command.flags {
        if given.flag.name == "values" {
            paths.extend(csv_fields(&given.value).into_iter().map(PathBuf::from));
        }
    }
    paths.extend(own_template(cli.operator.template.as_deref()));
    if chart.is_file() {
        paths.push(chart.into());
    }
    paths
}

fn own_template(name: Option<&str>) -> Option<PathBuf> {
    name.filter(|name| !Template::built_in_names().contains(name))
        .map(PathBuf::from)
}

/// Under GitHub Actions, the command line itself is written in this file.
fn workflow() -> Option<PathBuf> {
    // OWNER/REPOSITORY/PATH@REF
    let reference = env::var("GITHUB_WORKFLOW_REF").ok()?;
    let (path, _) = reference.splitn(3, '/').nth(2)?.split_once('@')?;
    Some(Path::new(&env::var_os("GITHUB_WORKSPACE")?).join(path))
}

/// A folder is stood for by its main file, or else by its first manifest.
fn file_for(path: PathBuf) -> Option<PathBuf> {
    if !path.is_dir() {
        return Some(path);
    }
    let manifests = WalkDir::new(&path)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .map(walkdir::DirEntry::into_path)
        .filter(|file| folder::has_extension(&file.to_string_lossy()));
    let main_files = MAIN_FILES.iter().map(|name| path.join(name));
    main_files.chain(manifests).find(|file| file.is_file())
}
