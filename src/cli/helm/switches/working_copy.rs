//! A copy of the chart that renders with any values: it has no schema, and `required` and `fail` let everything pass.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use regex::{Captures, Regex};
use serde_json::Value;
use walkdir::WalkDir;

use crate::cli::helm::chart::{name_in_chart, stays_in_chart};
use crate::input::yaml;
use crate::limits;
use crate::model::pattern;

/// Real charts nest two or three deep.
const NESTING: usize = 16;
/// The name of the hook's chart, and its key in a parent's values.
pub const HOOK_CHART: &str = "rbac-preflight";
/// Takes the place of the hook's chart.
const NO_HOOK: &str = r#"{{ define "rbac-preflight.hook" }}{{ end }}"#;

pub struct Template {
    /// As Helm calls it, from the chart's root: a subchart goes by its alias.
    pub name: String,
    pub text: String,
    pub path: PathBuf,
}

pub struct WorkingCopy {
    pub root: PathBuf,
    pub templates: Vec<Template>,
    /// What the original says, for the advice.
    pub metadata: Value,
    pub schema: Value,
    pub ignored: String,
    /// The hook's key in the values, if the chart depends on it already.
    pub hook_key: Option<String>,
}

impl WorkingCopy {
    pub fn make(source: &Path, root: &Path) -> Result<Self> {
        if source.is_dir() {
            copy_folder(source, root)?;
        } else {
            unpack(source, root)?;
        }
        ensure!(
            root.join("Chart.yaml").is_file(),
            "{} is no chart: it has no Chart.yaml",
            source.display()
        );
        let mut copy = Self {
            root: root.into(),
            templates: Vec::new(),
            metadata: read_yaml(root, "Chart.yaml")?,
            schema: read_yaml(root, "values.schema.json")?,
            ignored: fs::read_to_string(root.join(".helmignore")).unwrap_or_default(),
            hook_key: None,
        };
        ensure!(
            copy.metadata["type"] != "library",
            "a library chart installs nothing; give a chart that uses it"
        );
        copy.loosen(root, &[String::new()], 0)?;
        fs::create_dir_all(root.join("templates"))?;
        fs::write(root.join("templates/_rbac-preflight.tpl"), NO_HOOK)?;
        Ok(copy)
    }

    /// `prefixes` are the chart's folders as Helm calls them, one for each alias.
    fn loosen(&mut self, chart: &Path, prefixes: &[String], depth: usize) -> Result<()> {
        ensure!(depth <= NESTING, "the chart is nested too deep");
        for file in ["values.schema.json", "templates/NOTES.txt"] {
            _ = fs::remove_file(chart.join(file));
        }
        self.loosen_templates(chart, prefixes)?;
        let (hooks, dependencies) = take_out_the_hook(chart)?;
        if depth == 0 {
            self.hook_key = hooks.first().map(key_of);
        }
        for folder in subcharts(chart)? {
            let name = key_of(&read_yaml(&folder, "Chart.yaml")?);
            if name == HOOK_CHART {
                fs::remove_dir_all(folder)?;
                continue;
            }
            let entries = dependencies.iter().filter(|entry| entry["name"] == *name);
            let mut keys: Vec<String> = entries.map(key_of).collect();
            if keys.is_empty() {
                keys.push(name);
            }
            let mut inner = Vec::new();
            for prefix in prefixes {
                inner.extend(keys.iter().map(|key| format!("{prefix}charts/{key}/")));
            }
            self.loosen(&folder, &inner, depth + 1)?;
        }
        Ok(())
    }

    fn loosen_templates(&mut self, chart: &Path, prefixes: &[String]) -> Result<()> {
        for entry in WalkDir::new(chart.join("templates")).into_iter().flatten() {
            let path = entry.path();
            if !entry.file_type().is_file() {
                continue;
            }
            let text = String::from_utf8_lossy(&fs::read(path)?).into_owned();
            fs::write(path, without_refusals(&text))?;
            let name = name_in_chart(path.strip_prefix(chart)?);
            self.templates
                .extend(prefixes.iter().map(|prefix| Template {
                    name: format!("{prefix}{name}"),
                    text: text.clone(),
                    path: path.into(),
                }));
        }
        Ok(())
    }
}

/// `and MESSAGE VALUE` gives the value, and `and "" MESSAGE` gives nothing. Both work at the end of a pipeline too.
fn without_refusals(text: &str) -> String {
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"((?:\{\{-?|[(|=])\s*)(required|fail)(\s*(?:["`(.$)]|-?\}\}))"#)
    });
    let replaced = CALL.replace_all(text, |call: &Captures<'_>| {
        let function = if &call[2] == "fail" { "and ``" } else { "and" };
        format!("{}{function} {}", &call[1], &call[3])
    });
    replaced.into_owned()
}

/// The hook need not be downloaded yet. Returns its entries among the dependencies, and the others.
fn take_out_the_hook(chart: &Path) -> Result<(Vec<Value>, Vec<Value>)> {
    let (mut hooks, mut others) = (Vec::new(), Vec::new());
    for file in ["Chart.yaml", "requirements.yaml"] {
        let Value::Object(mut metadata) = read_yaml(chart, file)? else {
            continue;
        };
        let mut is_changed = metadata.remove("kubeVersion").is_some();
        if let Some(Value::Array(entries)) = metadata.get_mut("dependencies") {
            hooks.extend(entries.extract_if(.., |entry| entry["name"] == HOOK_CHART));
            others.extend_from_slice(entries);
            is_changed |= !hooks.is_empty();
        }
        if is_changed {
            fs::write(chart.join(file), Value::Object(metadata).to_string())?;
        }
    }
    Ok((hooks, others))
}

fn key_of(dependency: &Value) -> String {
    let key = dependency["alias"].as_str().or(dependency["name"].as_str());
    key.unwrap_or_default().into()
}

/// Null if there is no such file.
fn read_yaml(chart: &Path, file: &str) -> Result<Value> {
    match fs::read(chart.join(file)) {
        Ok(bytes) => yaml::single(&String::from_utf8_lossy(&bytes), &file.into()),
        Err(_) => Ok(Value::Null),
    }
}

/// The folders in `charts/`, once its archives are unpacked.
fn subcharts(chart: &Path) -> Result<Vec<PathBuf>> {
    let entries = chart.join("charts").read_dir().into_iter().flatten();
    let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    for path in &mut paths {
        if path.extension().is_some_and(|extension| extension == "tgz") {
            let folder = path.with_extension("unpacked");
            unpack(path, &folder)?;
            fs::remove_file(&*path)?;
            *path = folder;
        }
    }
    paths.retain(|path| path.join("Chart.yaml").is_file());
    Ok(paths)
}

fn copy_folder(source: &Path, target: &Path) -> Result<()> {
    if !source.join("Chart.yaml").is_file() {
        return Ok(());
    }
    let entries = WalkDir::new(source).follow_links(true).into_iter();
    let mut bytes = 0;
    for entry in entries.filter_entry(|entry| entry.file_name() != ".git") {
        let entry = entry.with_context(|| format!("cannot read {}", source.display()))?;
        let copy = target.join(entry.path().strip_prefix(source)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(copy)?;
        } else if entry.file_type().is_file() {
            bytes += entry.metadata()?.len();
            ensure!(bytes <= limits::MANIFEST_BYTES, "the chart is too large");
            fs::write(copy, fs::read(entry.path())?)?;
        }
    }
    Ok(())
}

/// An archive holds one folder, which becomes `target`. Only plain files are written, and only below it.
fn unpack(archive: &Path, target: &Path) -> Result<()> {
    let write_files = || -> Result<()> {
        let stream = GzDecoder::new(File::open(archive)?).take(limits::MANIFEST_BYTES);
        for entry in tar::Archive::new(stream).entries()? {
            let mut entry = entry?;
            let name: PathBuf = entry.path()?.components().skip(1).collect();
            ensure!(stays_in_chart(&name), "a path in it leaves the chart");
            if entry.header().entry_type().is_file() {
                let path = target.join(name);
                fs::create_dir_all(path.parent().unwrap_or(target))?;
                std::io::copy(&mut entry, &mut File::create(path)?)?;
            }
        }
        Ok(())
    };
    write_files().with_context(|| format!("cannot unpack {}", archive.display()))
}
