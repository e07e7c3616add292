//! What Helm cannot be asked: lines, causes, strictness and limits. `tests/offline/inputs/yaml.rs` compares the rest.

use serde_json::json;

use super::*;

fn value(text: &str) -> Value {
    single(text, &"f".into()).unwrap()
}

fn error(text: &str) -> String {
    let mut documents = documents(text, &Text::from("f"))
        .collect::<Vec<_>>()
        .into_iter();
    documents.find_map(Result::err).unwrap().to_string()
}

fn strict(text: &str) -> Result<Value, String> {
    single_strict(text, &"f".into()).map_err(|error| error.to_string())
}

#[test]
fn an_error_counts_lines_over_the_whole_file() {
    assert!(error("a: 1\n---# c\nb: 2\n...\n---\nc: [\n}").starts_with("f:7: "));
}

#[test]
fn an_open_quote_and_a_key_with_no_colon_are_found_where_they_begin() {
    assert!(error("a: 1\nb: 'x\nc: 2\nd: 3\n").starts_with("f:2: "));
    assert!(error("a: 1\nb\n\nc: 2\n").starts_with("f:2: "));
    assert!(error("a: x\n\tb: 2\n").starts_with("f:2: "));
}

#[test]
fn a_control_character_is_named_with_its_line() {
    assert_eq!(
        error("a: 1\nb: \u{1b}[0m"),
        "f:2: the control character U+001B is not allowed"
    );
    for forbidden in ['\0', '\u{7f}', '\u{9b}', '\u{fdd1}', '\u{ffff}'] {
        for text in ["a: 1\n# @", "a: 1\nb: '@'", "a: 1\n... # @"] {
            let error = error(&text.replace('@', &forbidden.to_string()));
            assert!(error.starts_with("f:2: the control character"), "{error}");
        }
    }
}

#[test]
fn a_slip_that_is_hard_to_see_is_named() {
    assert!(error("a:\n\tb: 1").ends_with("not tabs"));
    assert!(error("```yaml\na: 1").ends_with("Markdown fence"));
    assert!(error("a: 1\r---\rb: 1").contains("lone CR"));
}

#[test]
fn text_that_the_installers_would_ignore_is_refused() {
    for text in [
        "a: 1\n...\nb: 2",
        "  a: 1\n\nb: 2",
        "{a: 1}\n\nb: 2",
        "---\n{}\n{}",
    ] {
        assert!(error(text).starts_with("f:3: the document ended"), "{text}");
    }
}

#[test]
fn no_error_quotes_a_value() {
    for text in [
        "a: *hunter2",
        "a: !!int hunter2",
        "a: \"\\hunter2\"",
        "[hunter2]: 1",
        "a: [hunter2?]",
        "a: !hunter2!x y",
    ] {
        assert!(!error(text).contains("unter2"), "{text}");
    }
}

#[test]
fn a_duplicate_key_is_an_error_only_in_a_template() {
    assert_eq!(value("a: 1\na: 2"), json!({"a": 2}));
    assert_eq!(
        strict("x:\n- a: 1\n  'a': 2").unwrap_err(),
        "f:3: the key `a` is written twice"
    );
    assert!(strict(r#"{"a": 1, "a": 2}"#).is_err());
    assert_eq!(
        strict("{<<: {a: 1, b: 1}, a: 2}"),
        Ok(json!({"a": 2, "b": 1}))
    );
}

#[test]
fn a_template_may_write_an_unknown_name_without_quotes() {
    assert_eq!(strict("[?, ?a, b?]"), Ok(json!(["?", "?a", "b?"])));
}

#[test]
fn a_templates_keys_stay_as_they_are_written() {
    assert_eq!(
        strict("{n: n, on: [on], 0x1F: 1}"),
        Ok(json!({"n": false, "on": [true], "0x1F": 1}))
    );
}

#[test]
fn a_key_is_found_through_aliases_merges_and_lists() {
    let text = "---\nbase: &base\n  a: 1\n  b: 1\nuse:\n- a: 2\n  <<: *base\n  b: 2\n";
    let file = Text::from("f");
    let keys = documents(text, &file).last().unwrap().unwrap().keys();
    let line = |path: &[&str]| keys.location(path).map(|location| location.line);
    assert_eq!(line(&["use", "0", "a"]), Some(3));
    assert_eq!(line(&["use", "0", "b"]), Some(8));
    assert_eq!(line(&["use", "1"]), None);
}

#[test]
fn a_path_that_goes_astray_has_the_line_of_its_last_step() {
    let text = "# c\n---\nneeds:\n- a: [?b]\n- c: 1\n";
    assert_eq!(line_of(text, &["needs", "1", "absent"]), Some(5));
    assert_eq!(line_of(text, &["absent"]), Some(3));
}

#[test]
fn nesting_is_limited_however_it_is_reached() {
    let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    let limit = limits::DOCUMENT_NESTING;
    assert!(value(&nested(limit)).is_array());
    assert!(value(&format!("{{\"a\": {}}}", nested(limit - 1))).is_object());
    for text in [
        nested(limit + 1),
        format!("{{\"a\": {}}}", nested(limit)),
        format!("a: &a {}\nb: [*a]", nested(limit - 1)),
    ] {
        assert!(error(&text).contains("nested deeper than the limit"));
    }
}

fn random_text(random: &mut fastrand::Rng, at_most: usize) -> String {
    let parts = [
        "a", "b", "on", "0x1F", "1", ".", "e", "_", " ", "  ", "\n", "\n", "\r", "\t", ":", ": ",
        "- ", "-", "?", "? ", ",", "[", "]", "{", "}", "#", "&a", "*a", "!", "!!str", "!<", "|",
        ">", "+", "'", "\"", "\\", "%", "%TAG ", "@", "`", "<<", "---", "...", "~", "é", "\u{85}",
        "\u{2028}", "\u{feff}", "\u{f000}", "😀", "\\u", "\\x",
    ];
    (0..random.usize(..=at_most))
        .map(|_| parts[random.usize(..parts.len())])
        .collect()
}

#[test]
fn any_text_is_read_or_refused_at_one_of_its_lines() {
    let (mut random, file) = (fastrand::Rng::with_seed(1), Text::from("f"));
    for _ in 0..30_000 {
        let text = random_text(&mut random, 12);
        _ = single_strict(&text, &file);
        for error in documents(&text, &file).filter_map(Result::err) {
            assert!(error.location.line <= text.lines().count(), "{text:?}");
        }
    }
}

#[test]
fn what_is_written_is_read_back() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..3000 {
        let text = random_text(&mut random, 4);
        let written =
            json!({&text: [[&text, 1.5], {&text: {}, "z": [null]}], "k".repeat(2000): {"a": []}});
        assert_eq!(value(&write(&written).unwrap()), written);
        assert_eq!(value(&write_inline(&[&text, &text])), json!([text, text]));
    }
}
