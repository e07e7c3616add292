//! A template as it is opened: from a built-in's name, a file, a folder or a string.

mod built_in;
mod files;
mod header;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

pub use files::{File, Files};
pub use header::{Header, misplaced_header};

use super::schema::Schema;
use crate::limits;
use crate::model::Text;

const MAIN_FILE: &str = "template.yaml.j2";

#[derive(Clone)]
pub struct Template {
    pub name: Text,
    pub header: Header,
    pub(super) main: File,
    pub(super) files: Arc<Files>,
    pub(super) schema: Option<Arc<Schema>>,
}

impl Template {
    /// Opens what `--template` names. A built-in wins over a file of the same name.
    pub fn load(name_or_path: &str) -> Result<Self> {
        let names = Self::built_in_names();
        if names.contains(&name_or_path) {
            return Self::built_in(name_or_path);
        }
        let path = Path::new(name_or_path);
        ensure!(
            path.exists() || path == "-",
            "{name_or_path} is no file, and no built-in template ({})",
            names.join(", ")
        );
        Self::from_path(path)
    }

    pub fn built_in_names() -> Vec<&'static str> {
        built_in::names()
    }

    pub fn built_in(name: &str) -> Result<Self> {
        let folder = built_in::find(name)?;
        Self::new(File::new(name, folder.main), folder.files())
    }

    /// A built-in's whole folder as one text, which opens as the same template.
    pub fn built_in_source(name: &str) -> Result<String> {
        let folder = built_in::find(name)?;
        Ok(folder.files().append_to(folder.main))
    }

    /// Opens a file, or a folder that holds `template.yaml.j2`.
    pub fn from_path(path: &Path) -> Result<Self> {
        if path.is_dir() {
            let main = File::read(&path.join(MAIN_FILE))?;
            return Self::new(main, Files::read(path, MAIN_FILE)?);
        }
        Self::new(File::read(path)?, Files::default())
    }

    /// Opens the text of a template. Errors call it `name`.
    pub fn from_source(name: &str, text: &str) -> Result<Self> {
        ensure!(
            text.len() as u64 <= limits::TEXT_BYTES,
            "{name} is larger than the limit of {} MB",
            limits::TEXT_BYTES / 1_000_000
        );
        let text = text.trim_start_matches('\u{feff}');
        Self::new(File::new(name, text), Files::default())
    }

    fn new(mut main: File, mut files: Files) -> Result<Self> {
        files.take_sections_of(&mut main)?;
        let header = Header::take_from(&mut main)?;
        let place = &header.location;
        let schema = match &header.schema {
            None => None,
            Some(Value::String(name)) => Some(
                files
                    .data(name)
                    .with_context(|| format!("{place}: header: schema"))?,
            ),
            Some(inline) => Some(inline.clone()),
        };
        let schema = match schema {
            None => None,
            Some(document @ Value::Object(_)) => {
                Some(Arc::new(Schema::new(document, place.clone())))
            }
            Some(_) => bail!(
                "{place}: header: schema must be a map, or the name of a data file that holds one"
            ),
        };
        Ok(Self {
            schema,
            name: main.start.file.clone(),
            header,
            main,
            files: Arc::new(files),
        })
    }
}
