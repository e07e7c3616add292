//! The few places where go-yaml scans a character otherwise than libyaml does.
//!
//! The parser is given a mask in place of each such character: one that Unicode reserves for a program's own use, and
//! that is an ordinary letter to YAML. Once the parser has said what kind of scalar it lies in, the mask is taken off.

use std::borrow::Cow;
use std::sync::LazyLock;

use libyaml_safer::ScalarStyle;
use regex::{Captures, Regex};

use crate::model::pattern;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// What Helm and kubectl read.
    Installer,
    /// The same, but a duplicate key is an error, a key such as `on` stays a string, and so does `?name` in brackets.
    Template,
}

/// Go reads `"\'"` as a quote.
const BACKSLASH: char = '\u{fdd0}';
/// Go lets a plain word end in a colon inside brackets, as in `[oidc:]`.
const COLON: char = '\u{fdd1}';
/// The port panics on a tag that a comma follows inside brackets.
const BANG: char = '\u{fdd2}';
const QUESTION_MARK: char = '\u{fdd3}';
const MASKS: [char; 4] = [BACKSLASH, COLON, BANG, QUESTION_MARK];

pub const RESERVED: std::ops::RangeInclusive<char> = BACKSLASH..=QUESTION_MARK;

static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\[\\']"));
static COLON_BEFORE_END: LazyLock<Regex> = LazyLock::new(|| pattern(r":([,\]}])"));
static TAG_WITH_COMMA: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"!(?:<[!-;=?-~]*>|[0-9A-Za-z_;/?:@&=+$.%!~*'()-]*),"));
static WORD_WITH_QUESTION_MARK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\?([^ \t\r\n])"));

pub fn has_a_mask(text: &str) -> bool {
    !text.is_ascii() && MASKS.iter().any(|mask| text.contains(*mask))
}

pub fn mask(text: &str, dialect: Dialect) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    let mut replace = |regex: &Regex, with: &dyn Fn(&Captures<'_>, &str) -> String| {
        let with = |found: &Captures<'_>| with(found, &text[..found.get_match().start()]);
        if let Cow::Owned(masked) = regex.replace_all(&text, with) {
            text = Cow::Owned(masked);
        }
    };
    replace(&TAG_WITH_COMMA, &|found, _| {
        found[0].replace('!', &BANG.to_string())
    });
    replace(&ESCAPE, &|found, _| {
        found[0].replace(r"\'", &format!("{BACKSLASH}'"))
    });
    replace(
        &COLON_BEFORE_END,
        &|found, before| match before.chars().next_back() {
            Some(last) if !" \t\r\n\"'[]{},".contains(last) => format!("{COLON}{}", &found[1]),
            _ => found[0].to_owned(),
        },
    );
    if dialect == Dialect::Template {
        replace(&WORD_WITH_QUESTION_MARK, &|found, _| {
            format!("{QUESTION_MARK}{}", &found[1])
        });
    }
    text
}

/// The text of a scalar as it was written.
pub fn unmask(text: String, style: ScalarStyle) -> Result<String, &'static str> {
    if !has_a_mask(&text) {
        return Ok(text);
    }
    if style == ScalarStyle::Plain && text.starts_with(BANG) {
        return Err("found a comma in a tag; quote a value that begins with !");
    }
    let original = |character: char| match character {
        BACKSLASH if style == ScalarStyle::DoubleQuoted => None,
        BACKSLASH => Some('\\'),
        COLON => Some(':'),
        BANG => Some('!'),
        QUESTION_MARK => Some('?'),
        other => Some(other),
    };
    Ok(text.chars().filter_map(original).collect())
}
