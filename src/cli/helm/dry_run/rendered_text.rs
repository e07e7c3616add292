//! What Helm may render of a chart: its templates, and whatever they can hand to `tpl`.

use std::sync::LazyLock;

use regex::Regex;

use super::DryRun;
use crate::cli::helm::values;
use crate::model::pattern;

/// Its first argument is a string, which no bare word gives. So "used to lookup values", which many CRDs say, is no call,
/// nor is the word before a full stop or a comma.
static LOOKUP: LazyLock<Regex> =
    LazyLock::new(|| word("lookup", r"(?u:[^\sA-Za-z.,]|\s+[^\sA-Za-z]|\s*$)"));
/// Where an action or a pipeline begins, a bare word may be a placeholder that is replaced before `tpl` gets the text.
static LOOKUP_IN_ACTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)(?:\{\{-?|[(|=])[ \t]*lookup\b"));
static TPL: LazyLock<Regex> = LazyLock::new(|| word("tpl", ""));
static FILES: LazyLock<Regex> = LazyLock::new(|| word("Files", ""));

/// In a quoted value, the space before a word may be an escape.
fn word(word: &str, followed_by: &str) -> Regex {
    pattern(&format!(r"(?-u)(?:\b|\\[nrt]){word}\b{followed_by}"))
}

pub fn may_call_lookup(text: &str) -> bool {
    LOOKUP.is_match(text) || LOOKUP_IN_ACTION.is_match(text)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_seen_however_its_first_argument_is_written() {
        for rest in [
            r#" "v1""#,
            r#" \"v1\""#,
            r#"\n\"v1\""#,
            "\n  `v1`",
            " $version",
            " .version",
            " (print .version)",
            " %s",
            "",
        ] {
            assert!(may_call_lookup(&format!("{{{{ lookup{rest}")), "{rest}");
        }
    }

    #[test]
    fn a_call_is_seen_with_a_placeholder_for_its_first_argument() {
        for start in ["{{", "{{- ", "{{ if (", "{{ $found := "] {
            assert!(may_call_lookup(&format!("{start}lookup API")), "{start}");
        }
    }

    #[test]
    fn the_word_in_a_sentence_is_no_call() {
        assert!(!may_call_lookup("The keys are used to lookup values"));
        assert!(!may_call_lookup("the time of a DNS lookup."));
        assert!(!may_call_lookup("concepts during lookup\n    stages"));
    }
}
