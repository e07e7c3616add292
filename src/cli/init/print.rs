//! The text of `templates/preflight.yaml`.

use std::collections::{BTreeMap, BTreeSet};

use super::switches::Switches;

const LINE_WIDTH: usize = 120;
const INDENT: &str = "    ";
const HEAD: &str = r#"{{- /* Stops an install whose pods would lack what this chart's RBAC gives them, also when that RBAC is switched off.
The files are those with RBAC, a ServiceAccount, a workload or a CRD. `rbac-preflight init` finds them. */}}
{{ include "rbac-preflight.hook" (dict
  "context" .
"#;

pub fn template(
    files: &BTreeSet<String>,
    switches: &Switches,
    required: &BTreeMap<String, BTreeSet<String>>,
) -> String {
    let mut text = String::from(HEAD);
    if !switches.is_empty() {
        let pairs = switches.iter().map(|(path, on)| format!("{path:?} {on}"));
        text += &argument("rbacOn", "dict", &pairs.collect::<Vec<_>>());
        let mut pairs = Vec::new();
        for (file, paths) in required {
            let paths: Vec<String> = paths.iter().map(|path| format!("{path:?}")).collect();
            let file = file.strip_prefix("templates/").unwrap_or(file);
            pairs.push(format!("{file:?} (list {})", paths.join(" ")));
        }
        if !pairs.is_empty() {
            text += &argument("rbacRequires", "dict", &pairs);
        }
    }
    text += &argument("files", "list", &names(files));
    text + ") }}\n"
}

/// The chart's own come first. Those of one folder share it, as in `server/{role,rolebinding}.yaml`.
fn names(files: &BTreeSet<String>) -> Vec<String> {
    let mut folders: BTreeMap<(bool, &str), Vec<&str>> = BTreeMap::new();
    for file in files {
        let own = file.strip_prefix("templates/");
        let name = own.unwrap_or(file);
        let (folder, file) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
        folders
            .entry((own.is_none(), folder))
            .or_default()
            .push(file);
    }
    let mut names = Vec::new();
    for ((_, folder), files) in folders {
        let room = LINE_WIDTH.saturating_sub(INDENT.len() + folder.len() + r#""{}.yaml")"#.len());
        let mut stems = Vec::new();
        for file in files {
            match file.strip_suffix(".yaml") {
                Some(stem) if !folder.is_empty() && !stem.contains(',') => stems.push(stem),
                _ => names.push(format!("\"{folder}{file}\"")),
            }
        }
        for group in wrap(&stems, ",", room) {
            if group.contains(',') {
                names.push(format!("\"{folder}{{{group}}}.yaml\""));
            } else {
                names.push(format!("\"{folder}{group}.yaml\""));
            }
        }
    }
    names
}

/// On one line if it fits.
fn argument(name: &str, function: &str, items: &[String]) -> String {
    let line = format!("  {name:?} ({function} {})\n", items.join(" "));
    if line.len() <= LINE_WIDTH {
        return line;
    }
    let lines = wrap(items, " ", LINE_WIDTH - INDENT.len() - 1);
    format!(
        "  {name:?} ({function}\n{INDENT}{})\n",
        lines.join(&format!("\n{INDENT}"))
    )
}

fn wrap(items: &[impl AsRef<str>], separator: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for item in items.iter().map(AsRef::as_ref) {
        match lines.last_mut() {
            Some(line) if line.len() + separator.len() + item.len() <= width => {
                line.extend([separator, item]);
            }
            _ => lines.push(item.into()),
        }
    }
    lines
}
