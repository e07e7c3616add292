//! Each rule's description and help, taken from the manual so that they are written once.

use serde_sarif::sarif::{MultiformatMessageString, ReportingDescriptor};

use super::literal;
use crate::model::pattern;

const FINDINGS: &str = include_str!("../../../docs/findings.md");
const BUILT_IN_TEMPLATES: &str = include_str!("../../../docs/builtin-templates.md");
const ANY_OTHER_CODE: &str = "The template that was checked reports this finding, under a code that it chose. \
    Correct the value that its message names, or accept the finding with `--ignore CODE`.";

pub fn describe(code: &str) -> ReportingDescriptor {
    let entry = without_links(&entry(code));
    let first_paragraph = entry.split("\n\n").next().unwrap_or_default();
    let paragraph = first_paragraph.replace('\n', " ");
    let plain = |text: &str| MultiformatMessageString::builder().text(literal(text));
    ReportingDescriptor::builder()
        .id(code)
        .short_description(plain(&title(&paragraph)).build())
        .full_description(plain(&paragraph).build())
        .help(plain(&entry).markdown(literal(&entry)).build())
        .build()
}

fn entry(code: &str) -> String {
    section(&format!("### {code}"))
        .or_else(|| table_row(code))
        .unwrap_or_else(|| ANY_OTHER_CODE.into())
}

fn section(heading: &str) -> Option<String> {
    let mut lines = FINDINGS.lines();
    lines.find(|line| *line == heading)?;
    let body: Vec<&str> = lines.take_while(|line| !line.starts_with("##")).collect();
    Some(body.join("\n").trim().into())
}

/// A built-in template's codes are in rows of the form ``| `code` (severity) | meaning |``.
fn table_row(code: &str) -> Option<String> {
    let start = format!("| `{code}` (");
    let mut lines = BUILT_IN_TEMPLATES.lines();
    let (_severity, meaning) = lines
        .find_map(|line| line.strip_prefix(&start))?
        .split_once(") | ")?;
    Some(format!("{}.", meaning.trim_end_matches([' ', '|', '.'])))
}

/// They are relative, and would lead nowhere.
fn without_links(markdown: &str) -> String {
    let link = pattern(r"\[([^\]]+)\]\([^)]+\)");
    link.replace_all(markdown, "$1").into()
}

/// The first sentence that is not about the severity.
fn title(paragraph: &str) -> String {
    let is_a_severity = |sentence: &&str| {
        ["Error", "Unknown", "Warning"]
            .iter()
            .any(|severity| sentence.starts_with(severity))
    };
    let mut sentences = paragraph.split_inclusive(". ").skip_while(is_a_severity);
    sentences.next().unwrap_or(paragraph).trim().into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Code;

    /// Of a description, in code scanning.
    const MOST_CHARACTERS: usize = 1024;

    #[test]
    fn every_code_has_texts_of_its_own_that_fit() {
        let of_templates = [
            "ignored-value",
            "operator-refuses",
            "operator-version",
            "claim-identity-differs",
            "claim-unclaimable",
            "claim-not-accepted",
            "claim-narrowed",
            "claim-unexpected",
        ];
        let own = Code::ALL.iter().map(|code| code.name());
        for code in own.chain(of_templates) {
            assert_ne!(entry(code), ANY_OTHER_CODE, "{code}");
            let rule = describe(code);
            for description in [rule.short_description, rule.full_description] {
                let text = description.unwrap().text;
                assert!((20..=MOST_CHARACTERS).contains(&text.len()), "{text}");
            }
            assert!(!rule.help.unwrap().text.contains("]("), "{code}");
        }
    }

    #[test]
    fn a_title_leaves_out_the_severity_and_the_advice() {
        assert_eq!(
            title("Warning, or unknown under `--expect`. See `a.b`. Grant it."),
            "See `a.b`."
        );
        assert_eq!(title("It is absent."), "It is absent.");
    }
}
