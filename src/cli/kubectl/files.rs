//! The objects that `-f` and `-k` name.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

use super::flags::Flags;
use crate::cli::helm::streams::csv_fields;
use crate::cli::{child, system};
use crate::input::{folder, manifests};
use crate::model::Object;

#[derive(Clone, Default)]
pub struct Files {
    /// None if the command has neither flag.
    pub objects: Option<Vec<Arc<Object>>>,
    pub notes: Vec<String>,
}

pub async fn read(flags: &Flags) -> Result<Files> {
    let lists = flags.values("filename").filter(|list| !list.is_empty());
    let paths: Vec<String> = lists.flat_map(csv_fields).collect();
    let is_recursive = flags.is_on("recursive")?;
    if let Some(folder) = flags.text("kustomize") {
        ensure!(
            paths.is_empty() && !is_recursive,
            "kubectl does not take -k with -f or -R"
        );
        return Ok(Files {
            objects: Some(kustomize(folder).await?),
            notes: Vec::new(),
        });
    }
    if paths.is_empty() {
        return Ok(Files::default());
    }
    tokio::task::spawn_blocking(move || load(&paths, is_recursive)).await?
}

fn load(paths: &[String], is_recursive: bool) -> Result<Files> {
    ensure!(
        paths.iter().filter(|path| *path == "-").count() <= 1,
        "standard input can be read only once"
    );
    let (mut files, mut notes) = (Vec::new(), Vec::new());
    for path in paths {
        ensure!(
            !path.starts_with("http://") && !path.starts_with("https://"),
            "-f with a URL cannot be checked; download the file, and give that to both commands"
        );
        if path == "-" || !Path::new(path).is_dir() {
            files.push(path.into());
            continue;
        }
        let (found, has_subfolders) = files_in(Path::new(path), is_recursive)?;
        files.extend(found);
        // kubectl minds an empty folder only if no file has come before it.
        ensure!(
            !files.is_empty(),
            "kubectl fails on {path}, where it finds no .yaml, .yml or .json file{}",
            if has_subfolders && !is_recursive {
                " without -R"
            } else {
                ""
            }
        );
        if has_subfolders && !is_recursive {
            notes.push(format!(
                "without -R, kubectl leaves out the folders in {path}"
            ));
        }
    }
    Ok(Files {
        objects: Some(manifests::load_files(&files)?),
        notes,
    })
}

/// kubectl follows no link to a folder, and knows neither charts nor bundles.
fn files_in(root: &Path, is_recursive: bool) -> Result<(Vec<PathBuf>, bool)> {
    let depth = if is_recursive { usize::MAX } else { 1 };
    let (mut files, mut has_subfolders) = (Vec::new(), false);
    for entry in WalkDir::new(root)
        .min_depth(1)
        .max_depth(depth)
        .sort_by_file_name()
    {
        let entry = entry.with_context(|| format!("cannot read {}", root.display()))?;
        if entry.file_type().is_dir() {
            has_subfolders = true;
        } else if folder::has_extension(&entry.path().to_string_lossy()) {
            files.push(entry.into_path());
        }
    }
    Ok((files, has_subfolders))
}

async fn kustomize(folder: &str) -> Result<Vec<Arc<Object>>> {
    let mut process = tokio::process::Command::new("kubectl");
    // It gets no credentials, and `-k` does not heed a kuberc's defaults for `kubectl kustomize`.
    process
        .args(["kustomize", "--", folder])
        .env("KUBECONFIG", system::EMPTY_FILE)
        .env("KUBERC", "off");
    let Ok(printed) = child::run(process, &[], "kubectl", "-k requires it on PATH").await? else {
        bail!(
            "kubectl cannot build the folder of -k; its words could quote a secret, so run kubectl kustomize to read them"
        );
    };
    let text = String::from_utf8(printed).context("kubectl kustomize printed no UTF-8")?;
    let mut objects = manifests::parse(&text, &"the output of kubectl kustomize".into())?;
    manifests::forget_lines(&mut objects);
    Ok(objects)
}
