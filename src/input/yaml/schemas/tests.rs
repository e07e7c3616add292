//! The parser is the judge: what is left unread must be what it accepts, and of the length that it gives.

use fastrand::Rng;

use super::*;

const SCHEMA: &str = r#"description: |-
  A "widget", with \ and a colon: here.

    # Indented, and no comment.
  The end
properties:
  size:
    default: 1.0
    description: A text that
      goes on - for [three]
      "lines".
    pattern: ^(\+|-)?[0-9]+$
    x-kubernetes-int-or-string: true
  # A comment.
  "on":
    enum:
    - ""
    - a#b
    - 0x10
    - null
    items: {}
  name:
    anyOf:
      - type: string
        format:
          byte
      - - nested
    description: 'Quoted: it''s
      long'
    example: >
      Folded é,
      with	a tab
    required: [a, "b"]
    empty:
type: object
"#;

fn crd(schema: &str) -> String {
    let schema: String = schema
        .lines()
        .map(|line| format!("        {line}\n"))
        .collect();
    let version = |name| format!("  - name: {name}\n    schema:\n      {KEY}:\n{schema}");
    format!(
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nspec:\n  versions:\n{}    served: true\n{}",
        version("v1"),
        version("v2")
    )
}

/// Whether the schemas are left unread. If so, it also compares all that is known of them with the parser's result.
fn is_left_unread(text: &str) -> bool {
    let Some((outline, unread)) = parse_without(text, &mut { Room::OF_A_FILE }) else {
        return false;
    };
    let whole = parse(text, Dialect::Installer, &mut { Room::OF_A_FILE });
    let mut whole = whole.unwrap_or_else(|fault| panic!("{}\n{text:?}", fault.cause));
    let mut object = crate::model::Object::default();
    object.unread_schemas = Some(unread.into());
    assert_eq!(object.json_length(), whole.to_string().len(), "{text:?}");
    assert_eq!(object.body(), whole);
    for (at, version) in lenient::items(&outline["spec"]["versions"])
        .iter()
        .enumerate()
    {
        if version["schema"].get(KEY) == Some(&Value::Null) {
            whole["spec"]["versions"][at]["schema"][KEY] = Value::Null;
        }
    }
    assert_eq!(outline, whole, "{text:?}");
    true
}

#[test]
fn the_usual_forms_are_left_unread_with_either_line_ending() {
    assert!(is_left_unread(&crd(SCHEMA)));
    assert!(is_left_unread(&crd(SCHEMA).replace('\n', "\r\n")));
    assert!(is_left_unread(crd(SCHEMA).trim_end()));
}

#[test]
fn a_schema_that_is_invalid_is_not() {
    for schema in [
        "a: b: c",
        "a: b\n  c: d",
        "a:\n    b: c\n  d: e",
        "a: b\n- c",
        "a: 'open\nb: c",
        "a: .inf",
        "null: a",
        "a: *missing",
        "a:\n  \tb",
        "a: \u{1b}",
        "# \u{1b}\na: b",
        "a: |-\n    b\n  c",
    ] {
        assert!(!is_left_unread(&crd(schema)), "{schema}");
    }
}

#[test]
fn a_schema_past_a_limit_is_not() {
    let nested = |level| format!("{}a:\n", " ".repeat(level));
    let deep: String = (0..crate::limits::DOCUMENT_NESTING).map(nested).collect();
    assert!(!is_left_unread(&crd(&deep)));
    let long = "- a\n".repeat(crate::limits::NODES_PER_DOCUMENT / 2);
    assert!(!is_left_unread(&crd(&long)));
}

#[test]
fn the_key_anywhere_else_is_read() {
    let plain = crd("type: object");
    let annotation =
        format!("metadata:\n  annotations:\n    copy: |\n      {KEY}:\n        a: b\n");
    assert!(!is_left_unread(&format!("{annotation}{plain}")));
    assert!(!is_left_unread(
        &plain.replace("CustomResourceDefinition", "Widget")
    ));
    let in_brackets = plain.replace("schema:", "schema: {");
    assert!(!is_left_unread(
        &in_brackets.replace("object\n", "object\n      }\n")
    ));
}

#[test]
fn whatever_is_left_unread_after_a_slip_is_as_the_parser_reads_it() {
    const SLIPS: [&str; 40] = [
        " ", "  ", "\n", "\n\n", "\r", "\r\n", "\t", ":", ": ", "- ", "-", "#", " #", "'", "\"",
        "\\", "[", "]", "{", "}", ",", "|", "|-", "|+", ">", "2", "&a ", "*a", "!", "!!int ", "? ",
        "%", "<<: ", "~", ".nan", "y", "é", "\u{85}", "\u{feff}", "\0",
    ];
    let factor = std::env::var("RBAC_PREFLIGHT_TEST_ROUNDS");
    let rounds = 3_000 * factor.map_or(1, |factor| factor.parse().unwrap());
    let mut unread = 0;
    for seed in 0..rounds {
        let mut random = Rng::with_seed(seed);
        let mut lines: Vec<String> = crd(SCHEMA).split_inclusive('\n').map(Into::into).collect();
        for _ in 0..random.usize(1..4) {
            let (at, other) = (random.usize(7..lines.len()), random.usize(7..lines.len()));
            let line = &mut lines[at];
            let margin = line.len() - line.trim_start_matches(' ').len();
            let after_key = line.find(": ").map_or(margin, |colon| colon + 2);
            let anywhere = line.floor_char_boundary(random.usize(..=line.len()));
            let places = [0, margin, after_key, anywhere, line.trim_end().len()];
            let place = random.choice(places).unwrap();
            match random.u8(..8) {
                0 if place < line.len() => _ = line.remove(place),
                1 => line.replace_range(place.., "\n"),
                2 => lines[at] = lines[other].clone(),
                3 => _ = lines.remove(at),
                _ => line.insert_str(place, random.choice(SLIPS).unwrap()),
            }
        }
        unread += u64::from(is_left_unread(&lines.concat()));
    }
    assert!(unread > rounds / 5 && unread < rounds * 4 / 5, "{unread}");
}
