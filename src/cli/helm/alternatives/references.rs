//! The values that a template's actions name.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::overrides::ValuePath;
use crate::model::pattern;

/// How many keys may stand between a known map and a field, as in a `range` or a nested `with`.
const SKIPPED_KEYS: usize = 2;
/// A field such as `.enabled` is in many maps.
const MOST_MATCHES: usize = 4;

static FIELDS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:\)?\.[A-Za-z_]\w*)+"));
static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#""([^"]*)""#));
static BY_KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:index|dig|get|hasKey|pluck)\s"));

/// For each action, the values that it names, as paths in `values`.
pub fn in_each(actions: &[&str], values: &Value) -> Vec<Vec<ValuePath>> {
    let named: Vec<Names> = actions.iter().map(|action| Names::of(action)).collect();
    // The dot or a variable may be any map that these actions name.
    let mut maps: Vec<&ValuePath> = named.iter().flat_map(|names| &names.whole).collect();
    maps.sort();
    maps.dedup();
    let resolve = |names: &Names| {
        let mut paths = names.whole.clone();
        paths.retain(|path| !path.is_empty());
        for end in &names.ends {
            paths.extend(ending_in(end, &maps, values));
        }
        paths
    };
    named.iter().map(resolve).collect()
}

/// The nearest values under these maps whose paths have this end.
pub fn ending_in(end: &[String], maps: &[&ValuePath], values: &Value) -> Vec<ValuePath> {
    let mut starts: Vec<ValuePath> = maps.iter().copied().cloned().collect();
    for _ in 0..=SKIPPED_KEYS {
        let paths = starts.iter().map(|start| [start, end].concat());
        let found: Vec<ValuePath> = paths
            .filter(|path| at(values, path).is_some())
            .take(MOST_MATCHES)
            .collect();
        if !found.is_empty() {
            return found;
        }
        for start in std::mem::take(&mut starts) {
            let fields = at(values, &start)
                .and_then(Value::as_object)
                .into_iter()
                .flatten();
            starts.extend(fields.map(|(key, _)| [&start[..], std::slice::from_ref(key)].concat()));
        }
    }
    Vec::new()
}

pub fn at<'a>(values: &'a Value, path: &[String]) -> Option<&'a Value> {
    path.iter().try_fold(values, |value, key| value.get(key))
}

pub fn quoted(action: &str) -> impl Iterator<Item = &str> {
    QUOTED
        .captures_iter(action)
        .filter_map(|found| Some(found.get(1)?.as_str()))
}

#[derive(Default)]
struct Names {
    /// What follows `.Values`.
    whole: Vec<ValuePath>,
    /// Fields of the dot, of a variable or of a function's result.
    ends: Vec<ValuePath>,
}

impl Names {
    fn of(action: &str) -> Self {
        let mut names = Self::default();
        for fields in FIELDS.find_iter(&QUOTED.replace_all(action, "")) {
            let keys = fields
                .as_str()
                .split([')', '.'])
                .filter(|key| !key.is_empty());
            let mut keys: ValuePath = keys.map(str::to_owned).collect();
            match keys.iter().position(|key| key == "Values") {
                Some(at) => names.whole.push(keys.split_off(at + 1)),
                None => names.ends.push(keys),
            }
        }
        for arguments in BY_KEY.split(action).skip(1) {
            let arguments = arguments.split([')', '|']).next().unwrap_or_default();
            let keys: ValuePath = quoted(arguments).map(str::to_owned).collect();
            // The last argument of `dig` may be a default.
            if let [path @ .., _] = &keys[..]
                && !path.is_empty()
            {
                names.ends.push(path.to_vec());
            }
            if !keys.is_empty() {
                names.ends.push(keys);
            }
        }
        names
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_found_however_it_is_reached() {
        let values = json!({"a": {"b": {"c": true}, "x.y": 1}, "other": {"c": true}});
        for (actions, wanted) in [
            (&["if $.Values.a.b.c"][..], "a/b/c"),
            (&["if ((.Values.a).b).c"], "a/b/c"),
            (&["with .Values.a.b", "if .c"], "a/b/c"),
            (&["range $each := .Values.a", "if $each.c"], "a/b/c"),
            (&[r#"if dig "b" "c" "" .Values.a"#], "a/b/c"),
            (&[r#"if index .Values "a" "x.y""#], "a/x.y"),
            (&["if .Values.not.set"], "not/set"),
        ] {
            let found = in_each(actions, &values).concat();
            assert_eq!(found.last().unwrap().join("/"), wanted, "{actions:?}");
        }
    }
}
