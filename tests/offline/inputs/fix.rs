//! `-o fix` is YAML that kubectl and Helm read as it was meant, whatever a name holds.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{draw, read_by_helm};
use crate::support::{Cmd, Helm, file, items, preflight, text, tool};

const PARTS: [&str; 48] = [
    "a",
    "on",
    "N",
    "null",
    "~",
    "0x1F",
    "1e3",
    "089",
    "1_0",
    ".inf",
    "2024-01-02",
    "<<",
    "=",
    "?",
    ":",
    ": ",
    ",",
    "*",
    "&",
    "!",
    "|",
    ">",
    "'",
    "\"",
    "\\",
    "%",
    "@",
    "`",
    "#",
    " #",
    "-",
    "- ",
    "---",
    "[",
    "]",
    "{",
    "}",
    " ",
    "\t",
    "\n",
    "\r",
    "\0",
    "\u{7f}",
    "\u{85}",
    "\u{2028}",
    "\u{feff}",
    "é",
    "😀",
];

/// Each part alone and inside a word, then some drawn at random. A leading `?` would mean a name that is not known.
fn names() -> BTreeSet<String> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut names: BTreeSet<String> = (0..300)
        .map(|_| draw(&mut random, &PARTS, 4).concat())
        .collect();
    for part in PARTS {
        names.extend([part.to_owned(), format!("a{part}"), format!("a{part}b")]);
    }
    names.retain(|name| !name.starts_with('?'));
    names
}

#[test]
fn kubectl_and_helm_read_every_name_back() {
    let (names, user) = (names(), "on: [a?] #\u{2028}\u{85}b");
    let template = file(
        "needs: [{because: x, rules: [{apiGroups: [''], resources: [pods], verbs: [get], \
         resourceNames: {{ values.names }} }]}]",
    );
    let fix = preflight("check --offline -o fix -n 0755 -f - --template")
        .arg(template.path())
        .args(["--as", user])
        .stdin(json!({"names": names}).to_string())
        .exits(1)
        .stdout;
    let is_as_meant = |role: &Value, binding: &Value| {
        let granted = items(&role["rules"])
            .iter()
            .flat_map(|rule| items(&rule["resourceNames"]));
        assert_eq!(
            granted
                .map(|name| text(name).to_owned())
                .collect::<BTreeSet<_>>(),
            names
        );
        assert_eq!(role["metadata"]["namespace"], "0755");
        assert_eq!(binding["subjects"][0]["name"], user);
    };

    let kubectl = Cmd::new(tool("k8s/bin/kubectl")).words("annotate --local -f - a=b -o json");
    let printed = kubectl.stdin(&fix).succeeds().stdout;
    let objects = serde_json::Deserializer::from_str(&printed).into_iter::<Value>();
    let objects: Vec<Value> = objects.map(Result::unwrap).collect();
    is_as_meant(&objects[0], &objects[1]);

    let documents: Vec<String> = fix.split("\n---\n").map(String::from).collect();
    let [_comments, Some(role), Some(binding)] = &read_by_helm(Helm::V4, &documents)[..] else {
        panic!("Helm does not read {fix}");
    };
    is_as_meant(role, binding);
}
