//! What Helm may render of a chart: its templates, and whatever they can hand to `tpl`.

use std::sync::LazyLock;

use regex::Regex;

use super::DryRun;
use crate::cli::helm::values;
use crate::model::pattern;

static LOOKUP: LazyLock<Regex> = LazyLock::new(|| word("lookup"));
static TPL: LazyLock<Regex> = LazyLock::new(|| word("tpl"));
static FILES: LazyLock<Regex> = LazyLock::new(|| word("Files"));

/// In a quoted value, the space before a word may be an escape.
fn word(word: &str) -> Regex {
    pattern(&format!(r"(?-u)(?:\b|\\[nrt]){word}\b"))
}

pub fn may_call_lookup(text: &str) -> bool {
    LOOKUP.is_match(text)
}

impl DryRun<'_> {
    /// Whether Helm may render a text that passes this test. That holds too if some of the text is not known.
    pub(super) async fn may_render(&self, test: impl Fn(&str) -> bool) -> bool {
        let Some(text) = self.renderer.chart.text().await else {
            return true;
        };
        if text.all("templates").any(&test) {
            return true;
        }
        if !text.all("templates").any(|file| TPL.is_match(file)) {
            return false;
        }
        // There is no text here of the chart's other files.
        let reads_files = |text: &str| FILES.is_match(text);
        let may_pass = |text: &str| test(text) || reads_files(text);
        if text.all("templates").any(reads_files)
            || text.all("values.yaml").any(may_pass)
            || text.all("Chart.yaml").any(may_pass)
        {
            return true;
        }
        match values::given(self.renderer).await {
            Ok(Some(given)) => may_pass(&given.to_string()),
            Ok(None) | Err(_) => true,
        }
    }
}
