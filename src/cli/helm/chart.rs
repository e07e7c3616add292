//! The chart of a command: where it is, and its own text. Only Helm interprets that text.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Component, MAIN_SEPARATOR, Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use tokio::sync::OnceCell;
use walkdir::WalkDir;

use super::command::Command;
use super::flags::{Effect, HELM_4};
use super::program::{Complaint, Program};
use crate::limits;

/// Real charts nest their archives two or three deep.
const ARCHIVE_NESTING: usize = 16;

pub struct Chart<'a> {
    command: &'a Command,
    program: &'a Program,
    cache: ChartCache,
}

/// What is fetched and read once, however many commands name the chart.
#[derive(Clone, Default)]
pub struct ChartCache {
    download: Rc<OnceCell<Result<PathBuf, Complaint>>>,
    text: Rc<OnceCell<ChartText>>,
}

impl<'a> Chart<'a> {
    pub fn new(command: &'a Command, program: &'a Program) -> Self {
        Self {
            command,
            program,
            cache: ChartCache::default(),
        }
    }

    pub fn sharing(self, cache: &ChartCache) -> Self {
        Self {
            cache: cache.clone(),
            ..self
        }
    }

    async fn is_remote(&self) -> Result<bool> {
        // Helm 3 prefers a path that exists even to `--repo`.
        Ok(!Path::new(&self.command.chart).exists()
            || self.command.is_on("repo") && self.program.version().await? >= HELM_4)
    }

    /// The flags that find the chart, and its name. After a download, Helm gets that copy.
    pub fn reference(&self) -> (Vec<String>, String) {
        match self.cache.download.get() {
            Some(Ok(copy)) => (Vec::new(), copy.to_string_lossy().into()),
            _ => (self.fetch_flags(), self.command.chart.clone()),
        }
    }

    fn fetch_flags(&self) -> Vec<String> {
        self.command
            .arguments(|effect| matches!(effect, Effect::Fetch))
    }

    /// The chart on this machine. A remote one is downloaded, once.
    pub async fn local(&self) -> Result<Result<&Path, &Complaint>> {
        if !self.is_remote().await? {
            return Ok(Ok(Path::new(&self.command.chart)));
        }
        let download = self.cache.download.get_or_try_init(|| self.pull()).await?;
        Ok(download.as_deref())
    }

    async fn pull(&self) -> Result<Result<PathBuf, Complaint>> {
        let folder = self.program.folder()?.make("download", &[])?;
        let mut arguments = vec!["pull".into(), format!("--destination={}", folder.display())];
        arguments.extend(self.fetch_flags());
        arguments.extend(["--".into(), self.command.chart.clone()]);
        if let Err(complaint) = self.program.run(&arguments, None, &[]).await? {
            return Ok(Err(complaint));
        }
        for entry in folder.read_dir()? {
            let path = entry?.path();
            if path.extension().is_none_or(|extension| extension != "prov") {
                return Ok(Ok(path));
            }
        }
        anyhow::bail!("helm pull left no chart")
    }

    /// It only ever serves as a guide, so a chart that cannot be read has none.
    pub async fn text(&self) -> Option<&ChartText> {
        let read = async || match self.local().await? {
            Ok(path) => ChartText::read(path),
            Err(_) => anyhow::bail!("the chart cannot be downloaded"),
        };
        self.cache.text.get_or_try_init(read).await.ok()
    }
}

/// The files of a chart and of its subcharts, by their paths from the chart's root.
#[derive(Default)]
pub struct ChartText {
    pub files: BTreeMap<String, String>,
    bytes: u64,
}

impl ChartText {
    fn read(path: &Path) -> Result<Self> {
        let mut text = Self::default();
        if !path.is_dir() {
            text.add_archive(None, &mut File::open(path)?, 0)?;
            return Ok(text);
        }
        let is_hidden = |entry: &walkdir::DirEntry| {
            entry.depth() == 1 && entry.file_name().to_string_lossy().starts_with('.')
        };
        let entries = WalkDir::new(path).follow_links(true).into_iter();
        for entry in entries.filter_entry(|entry| !is_hidden(entry)).flatten() {
            let name = name_in_chart(entry.path().strip_prefix(path)?);
            if entry.file_type().is_file() && is_wanted(&name) {
                text.add(&name, &mut File::open(entry.path())?, 0)?;
            }
        }
        Ok(text)
    }

    fn add(&mut self, name: &str, content: &mut dyn Read, depth: usize) -> Result<()> {
        if name.ends_with(".tgz") {
            let (folder, _) = name.rsplit_once('/').context("an archive is in charts/")?;
            return self.add_archive(Some(folder), content, depth + 1);
        }
        let mut bytes = Vec::new();
        let room = limits::MANIFEST_BYTES - self.bytes;
        content.take(room + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= room, "the chart is too large");
        self.bytes += bytes.len() as u64;
        self.files
            .insert(name.into(), String::from_utf8_lossy(&bytes).into());
        Ok(())
    }

    /// An archive holds one folder: the chart's root, or that of a subchart in `parent`.
    fn add_archive(
        &mut self,
        parent: Option<&str>,
        content: &mut dyn Read,
        depth: usize,
    ) -> Result<()> {
        ensure!(depth <= ARCHIVE_NESTING, "the chart is nested too deep");
        let mut archive = tar::Archive::new(GzDecoder::new(content).take(limits::MANIFEST_BYTES));
        for entry in archive.entries()? {
            let mut entry = entry?;
            // Helm also reads an archive that was made with Windows' paths.
            let path = entry.path()?.to_string_lossy().replace('\\', "/");
            let name = match parent {
                Some(parent) => format!("{parent}/{path}"),
                None => path.split_once('/').map_or("", |(_, rest)| rest).into(),
            };
            if entry.header().entry_type().is_file() && is_wanted(&name) {
                self.add(&name, &mut entry, depth)?;
            }
        }
        Ok(())
    }

    /// The texts of one file or folder, such as `templates`, in the chart and in each subchart.
    pub fn all(&self, part: &str) -> impl Iterator<Item = &str> {
        let files = self.files.iter();
        files
            .filter(move |(name, _)| part_of(name) == Some(part))
            .map(|(_, text)| text.as_str())
    }
}

/// An archive may name any path.
pub fn stays_in_chart(path: &Path) -> bool {
    let mut steps = path.components();
    steps.all(|step| matches!(step, Component::Normal(_)))
}

/// Helm puts `/` between the steps on every system.
pub fn name_in_chart(path: &Path) -> String {
    path.to_string_lossy().replace(MAIN_SEPARATOR, "/")
}

/// `templates` for both `templates/a.yaml` and `charts/sub/templates/a.yaml`.
pub fn part_of(name: &str) -> Option<&str> {
    name.split('/').step_by(2).find(|step| *step != "charts")
}

fn is_wanted(name: &str) -> bool {
    match part_of(name) {
        None => name.ends_with(".tgz"),
        Some("templates" | "crds") => !name.ends_with(".tgz"),
        Some(file) => matches!(
            file,
            "Chart.yaml" | "requirements.yaml" | "values.yaml" | "values.schema.json"
        ),
    }
}

#[cfg(test)]
impl ChartText {
    pub fn of(files: &[(&str, &str)]) -> Self {
        let files = files.iter();
        Self {
            files: files
                .map(|(name, text)| ((*name).into(), (*text).into()))
                .collect(),
            bytes: 0,
        }
    }
}
