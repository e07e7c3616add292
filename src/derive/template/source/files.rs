//! The files of a template, which lie in its folder or follow it as marked sections of one text.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::input::{read_text, yaml};
use crate::limits;
use crate::model::Location;

/// Only this subfolder is read as data, so a template cannot see the YAML files that lie beside it.
const DATA_FOLDER: &str = "data";
const DATA_ENDINGS: [&str; 3] = [".yaml", ".yml", ".json"];
const JINJA_ENDING: &str = ".j2";

const SECTION_START: &str = "{#--- file: ";
const SECTION_END: &str = " ---#}";

#[derive(Clone)]
pub struct File {
    /// Where the text begins. For a section, that is inside another file.
    pub start: Location,
    pub text: String,
}

impl File {
    pub fn new(name: &str, text: impl Into<String>) -> Self {
        let start = Location {
            file: name.into(),
            line: 1,
        };
        Self {
            start,
            text: text.into(),
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path, limits::TEXT_BYTES)?;
        Ok(Self::new(&path.to_string_lossy(), text))
    }

    /// Where a line of the text is, counted from 1.
    pub fn line(&self, line: usize) -> Location {
        Location {
            file: self.start.file.clone(),
            line: self.start.line + line.saturating_sub(1),
        }
    }

    pub fn line_at(&self, offset: usize) -> Location {
        self.line(1 + self.text[..offset].matches('\n').count())
    }

    pub fn parse_yaml(&self) -> Result<Value> {
        // The blank lines make the parser count lines as the whole file does.
        let padded = "\n".repeat(self.start.line - 1) + &self.text;
        yaml::single_strict(&padded, &self.start.file)
    }
}

/// All files but the main one, by their path inside the folder.
#[derive(Clone, Default)]
pub struct Files(BTreeMap<String, File>);

impl FromIterator<(String, File)> for Files {
    fn from_iter<I: IntoIterator<Item = (String, File)>>(files: I) -> Self {
        Self(files.into_iter().collect())
    }
}

impl Files {
    pub fn read(folder: &Path, main_file: &str) -> Result<Self> {
        let mut names = file_names(folder)?;
        names.retain(|name| name != main_file);
        if folder.join(DATA_FOLDER).is_dir() {
            let data = file_names(&folder.join(DATA_FOLDER))?;
            names.extend(data.iter().map(|name| format!("{DATA_FOLDER}/{name}")));
        }
        names
            .into_iter()
            .filter(|name| is_template_file(name))
            .map(|name| File::read(&folder.join(&name)).map(|file| (name, file)))
            .collect()
    }

    /// A file that may be included or imported.
    pub fn jinja(&self, name: &str) -> Option<&File> {
        self.0.get(name).filter(|_| name.ends_with(JINJA_ENDING))
    }

    pub fn all_jinja(&self) -> impl Iterator<Item = &File> {
        self.0.keys().filter_map(|name| self.jinja(name))
    }

    pub fn data(&self, name: &str) -> Result<Value> {
        let file = self.0.get(name).filter(|_| is_data_file(name));
        let file = file.with_context(|| {
            format!(
                "the template has no data file {name}; data files are {DATA_FOLDER}/NAME.yaml, .yml or .json"
            )
        })?;
        file.parse_yaml()
    }

    /// Cuts `main` at its first marker line, and adds each section as the file that its marker names.
    pub fn take_sections_of(&mut self, main: &mut File) -> Result<()> {
        let mut main_text = String::new();
        let mut text = &mut main_text;
        for (index, line) in main.text.split_inclusive('\n').enumerate() {
            let Some(name) = section_name(line) else {
                text.push_str(line);
                continue;
            };
            let marker = main.line(index + 1);
            ensure!(
                is_template_file(name),
                "{marker}: a section is named NAME{JINJA_ENDING} or {DATA_FOLDER}/NAME.yaml, not {name}"
            );
            ensure!(
                !self.0.contains_key(name),
                "{marker}: the template already has a file {name}"
            );
            let section = File {
                start: main.line(index + 2),
                text: String::new(),
            };
            text = &mut self.0.entry(name.into()).or_insert(section).text;
        }
        main.text = main_text;
        Ok(())
    }

    /// The reverse of `take_sections_of`. Every text must end in a line break.
    pub fn append_to(&self, main: &str) -> String {
        let mut text = main.to_owned();
        for (name, file) in &self.0 {
            text += &format!("{SECTION_START}{name}{SECTION_END}\n{}", file.text);
        }
        text
    }
}

/// A comment such as `{#--- file: helpers ---#}` names no file, and stays a comment.
fn section_name(line: &str) -> Option<&str> {
    let name = line.trim().strip_prefix(SECTION_START)?;
    let name = name.strip_suffix(SECTION_END)?;
    Some(name).filter(|name| name.ends_with(JINJA_ENDING) || has_data_ending(name))
}

fn is_template_file(name: &str) -> bool {
    is_data_file(name) || name.ends_with(JINJA_ENDING) && !name.contains('/')
}

fn is_data_file(name: &str) -> bool {
    Path::new(name).parent() == Some(Path::new(DATA_FOLDER)) && has_data_ending(name)
}

fn has_data_ending(name: &str) -> bool {
    DATA_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn file_names(folder: &Path) -> Result<Vec<String>> {
    let cannot_read = || format!("cannot read {}", folder.display());
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).with_context(cannot_read)? {
        let entry = entry.with_context(cannot_read)?;
        if entry.path().is_file() {
            names.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    Ok(names)
}
