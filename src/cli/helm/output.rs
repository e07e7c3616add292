//! What Helm prints, to objects. No error here repeats that text, which holds the values.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::chart::{ChartText, part_of};
use crate::input::{cores, manifests, yaml};
use crate::limits;
use crate::model::lenient::or_default;
use crate::model::{Location, Object, Text};

const SOURCE: &str = "\n---\n# Source: ";
/// How far reading may be ahead of an error, or of the limit on objects.
const PARTS_AT_ONCE: usize = 256;

/// Why Helm's output cannot be read, in words that hold no value.
pub struct Unreadable(pub String);

/// What Helm printed for one file of the chart.
pub struct Part {
    /// None where a post-renderer dropped the comment.
    file: Option<Text>,
    text: String,
}

/// What `helm upgrade --dry-run --output=json` prints.
#[derive(Deserialize)]
pub struct Release {
    /// Required, so that no other line passes for a release.
    #[serde(rename = "name")]
    _name: Text,
    /// The revision.
    #[serde(default)]
    pub version: u32,
    #[serde(default)]
    manifest: String,
    #[serde(default, deserialize_with = "or_default")]
    hooks: Vec<Hook>,
    /// The given values, with the stored ones that Helm reuses.
    #[serde(default)]
    pub config: Value,
    #[serde(default)]
    pub chart: ReleasedChart,
}

#[derive(Default, Deserialize)]
pub struct ReleasedChart {
    /// With `--reuse-values`, all values of the stored release.
    #[serde(default)]
    pub values: Value,
}

#[derive(Deserialize)]
struct Hook {
    path: Text,
    manifest: String,
}

impl Release {
    /// It is the last line; Helm's progress may come before.
    pub fn find(printed: &[u8]) -> Result<Self, Unreadable> {
        let mut lines = printed.rsplit(|byte| *byte == b'\n');
        lines
            .find_map(|line| serde_json::from_slice(line).ok())
            .ok_or_else(|| Unreadable("Helm printed no release".into()))
    }

    pub fn parts(&self) -> Vec<Part> {
        let hooks = self.hooks.iter().map(|hook| Part {
            file: Some(hook.path.clone()),
            text: hook.manifest.clone(),
        });
        split(&self.manifest).into_iter().chain(hooks).collect()
    }
}

/// Helm reports downloads on standard output, before the `---` with which it begins each document.
pub fn without_progress(printed: &[u8]) -> &[u8] {
    let lines = printed.split_inclusive(|byte| *byte == b'\n');
    let progress = lines.take_while(|line| line.trim_ascii_end() != b"---");
    &printed[progress.map(<[u8]>::len).sum()..]
}

pub fn parts(printed: &[u8]) -> Result<Vec<Part>, Unreadable> {
    str::from_utf8(printed).map(split).map_err(|error| {
        let before = split(&String::from_utf8_lossy(&printed[..error.valid_up_to()]));
        unreadable(before.last(), "text that is not UTF-8")
    })
}

fn split(text: &str) -> Vec<Part> {
    let text = format!("\n{text}");
    let mut pieces = text.split(SOURCE);
    let unnamed = Part {
        file: None,
        text: format!("{}\n", pieces.next().unwrap_or_default()),
    };
    let named = pieces.map(|piece| {
        let (file, text) = piece.split_once('\n').unwrap_or((piece, ""));
        Part {
            file: Some(file.trim().into()),
            text: format!("{text}\n"),
        }
    });
    std::iter::once(unnamed).chain(named).collect()
}

impl Part {
    fn objects(&self) -> Result<Vec<Arc<Object>>, Unreadable> {
        let mut objects = manifests::parse(&self.text, &Text::default())
            .map_err(|_| unreadable(Some(self), fault(&self.text)))?;
        for object in &mut objects {
            let own = Arc::make_mut(object);
            own.chart_file = self.file.clone();
            own.location = self.file.clone().map(|file| Location { file, line: 0 });
        }
        Ok(objects)
    }

    pub fn is_from_crds(&self) -> bool {
        let file = self.file.as_deref().unwrap_or_default();
        file.split_once('/')
            .is_some_and(|(_chart, name)| part_of(name) == Some("crds"))
    }
}

/// A file in `crds/` that `helm template` once wrote has `# Source:` comments of its own, which look like Helm's.
pub fn may_hide_crds(parts: &[Part]) -> bool {
    parts.windows(2).any(|pair| {
        pair[0].is_from_crds()
            && !pair[1].is_from_crds()
            && (pair[0].text.trim().is_empty() || pair[1].text.contains("CustomResourceDefinition"))
    })
}

/// Gives such parts back to the file in `crds/` that they stand in.
pub fn restore_crds(parts: &mut [Part], chart: &ChartText) {
    for at in 1..parts.len() {
        let Part { file, text } = &parts[at];
        let whole = format!("# Source: {}\n{text}", file.as_deref().unwrap_or_default());
        if parts[at - 1].is_from_crds()
            && !parts[at].is_from_crds()
            && chart.all("crds").any(|crds| crds.contains(whole.trim()))
        {
            parts[at].file = parts[at - 1].file.clone();
        }
    }
}

pub fn objects(parts: &[Part]) -> Result<Vec<Arc<Object>>, Unreadable> {
    let mut objects = Vec::new();
    for batch in parts.chunks(PARTS_AT_ONCE) {
        let bytes = batch.iter().map(|part| part.text.len()).sum();
        for parsed in cores::read_each(batch, bytes, Part::objects) {
            objects.extend(parsed?);
        }
        if objects.len() > limits::OBJECTS {
            let what = format!("more than the limit of {} objects", limits::OBJECTS);
            return Err(unreadable(None, &what));
        }
    }
    Ok(objects)
}

fn fault(text: &str) -> &'static str {
    for document in yaml::documents(text, &Text::default()) {
        let Ok(document) = document else {
            return "YAML that is invalid, or past a limit";
        };
        let (value, metadata) = (&document.value, &document.value["metadata"]);
        let is_set = |field: &Value| field.as_str().is_some_and(|text| !text.is_empty());
        if value.is_null() || value["items"].is_array() {
            continue;
        } else if !is_set(&value["kind"]) || !is_set(&value["apiVersion"]) {
            return "a document with no kind or no apiVersion";
        } else if !is_set(&metadata["name"]) && !is_set(&metadata["generateName"]) {
            return "an object whose metadata.name is missing, or is no string";
        }
    }
    "an object with an invalid field"
}

fn unreadable(part: Option<&Part>, what: &str) -> Unreadable {
    let file = part.and_then(|part| part.file.as_deref());
    Unreadable(format!("{} renders to {what}", file.unwrap_or("the chart")))
}
