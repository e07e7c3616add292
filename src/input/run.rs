//! The folder of a recorded run: its values, its audit logs, and what else a template would have seen.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::file::{display_name, read_text};
use super::values::{Sources, Values};
use super::yaml;
use crate::limits;
use crate::model::lenient::typed;
use crate::model::{Api, Object, Text};

const RUNS_FOLDER: &str = "runs";
const VALUES_FILE: &str = "values.yaml";
const SETTING_FILE: &str = "run.yaml";
const LOG_ENDINGS: [&str; 2] = [".jsonl", ".jsonl.gz"];

pub struct RunFiles {
    pub name: Text,
    pub values: Values,
    pub logs: Vec<PathBuf>,
    pub setting: Setting,
}

/// What a run's values and logs do not say.
#[derive(Default)]
pub struct Setting {
    pub namespace: Option<Text>,
    pub target_namespaces: Vec<Text>,
    pub user: Option<Text>,
    pub apis: Vec<Arc<Api>>,
    pub objects: Vec<Arc<Object>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct SettingFile {
    namespace: Option<Text>,
    target_namespaces: Vec<Text>,
    user: Option<Text>,
    apis: Vec<String>,
    objects: Vec<Value>,
}

/// The folders of the runs that a template's folder keeps.
pub fn of_template(template: &Path) -> Result<Vec<PathBuf>> {
    let folder = template.join(RUNS_FOLDER);
    let mut runs = Vec::new();
    if folder.is_dir() {
        runs = entries(&folder)?;
    }
    if let Some(stray) = runs.iter().find(|path| !path.is_dir() && !is_a_note(path)) {
        bail!("{} is in no run's folder", stray.display());
    }
    runs.retain(|path| path.is_dir());
    ensure!(
        !runs.is_empty(),
        "{} has no runs; keep each in {RUNS_FOLDER}/NAME, with {VALUES_FILE} and *.jsonl",
        template.display()
    );
    Ok(runs)
}

pub fn read(folder: &Path) -> Result<RunFiles> {
    let (logs, others): (Vec<PathBuf>, _) =
        entries(folder)?.into_iter().partition(|path| is_log(path));
    // A log or a setting under another name would be left out unseen.
    let is_misnamed = |path: &&PathBuf| {
        !path.ends_with(VALUES_FILE) && !path.ends_with(SETTING_FILE) && !is_a_note(path)
    };
    if let Some(stray) = others.iter().find(is_misnamed) {
        bail!(
            "{} would not be read; a run has {VALUES_FILE}, {SETTING_FILE}, *.jsonl and *.jsonl.gz, and notes in *.md",
            stray.display()
        );
    }
    ensure!(
        !logs.is_empty(),
        "{} is no run, since it has no *.jsonl",
        folder.display()
    );
    let path = folder.join(SETTING_FILE);
    let mut setting = Setting::default();
    if path.exists() {
        let name = display_name(&path);
        let document = yaml::single(&read_text(&path, limits::TEXT_BYTES)?, &name)?;
        setting = read_setting(&document).context(name)?;
    }
    let name = folder.file_name().unwrap_or(folder.as_os_str());
    Ok(RunFiles {
        name: name.to_string_lossy().into(),
        values: Sources::from_files(&[folder.join(VALUES_FILE)])?.merge()?,
        logs,
        setting,
    })
}

fn read_setting(document: &Value) -> Result<Setting> {
    let file: Option<SettingFile> = typed(document)?;
    let file = file.unwrap_or_default();
    let mut objects = Vec::new();
    for (index, value) in file.objects.iter().enumerate() {
        let object = Object::new(value).with_context(|| format!("objects[{index}]"))?;
        objects.push(Arc::new(object));
    }
    Ok(Setting {
        namespace: file.namespace,
        target_namespaces: file.target_namespaces,
        user: file.user,
        apis: file
            .apis
            .iter()
            .map(|text| api(text))
            .collect::<Result<_>>()?,
        objects,
    })
}

fn api(text: &str) -> Result<Arc<Api>> {
    let parts: Vec<&str> = text.split('/').collect();
    let ([group, version, resource, kind] | [group, version, resource, kind, "cluster"]) =
        parts[..]
    else {
        bail!(
            "apis: write {text} as GROUP/VERSION/RESOURCE/KIND, and add /cluster if it has no namespace"
        );
    };
    Ok(Arc::new(Api {
        group: group.into(),
        version: version.into(),
        resource: resource.into(),
        kind: kind.into(),
        namespaced: parts.len() == 4,
        subresources: vec!["status".into(), "scale".into()],
        ..Api::default()
    }))
}

fn is_log(path: &Path) -> bool {
    let name = path.to_string_lossy();
    LOG_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// What a person or their tools keep beside the runs, such as `README.md` or `.gitignore`.
fn is_a_note(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with(".md") || name.starts_with('.') && !name.contains(".jsonl")
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let list = || {
        fs::read_dir(folder)?
            .map(|entry| Ok(entry?.path()))
            .collect()
    };
    let listed: std::io::Result<Vec<PathBuf>> = list();
    let mut paths = listed.with_context(|| format!("cannot read {}", folder.display()))?;
    paths.sort();
    Ok(paths)
}
