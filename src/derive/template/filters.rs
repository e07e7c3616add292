//! The filters, tests and functions that templates get beyond minijinja's own.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use minijinja::value::{Rest, Serde};
use minijinja::{Environment, Error, ErrorKind, State, Value};
use regex::{Regex, RegexBuilder};

use super::error::{Refusal, carrying, invalid};
use super::interpolate::interpolate;
use super::size;
use super::stand_ins::to_json;
use crate::input::values::coalesce;
use crate::input::yaml;
use crate::limits;

pub fn add_to(environment: &mut Environment<'_>) {
    environment.add_function("fail", |message: String| {
        Err::<Value, _>(carrying(Refusal(message)))
    });
    environment.add_filter(
        "merge",
        |state: &State<'_, '_>, base: &Value, over: &Value| {
            paid_for(coalesce(&to_json(base)?, &to_json(over)?), state)
        },
    );
    environment.add_filter("dig", dig);
    environment.add_filter("bool", is_true);
    environment.add_filter("regex_replace", replace_all);
    environment.add_filter("regex_findall", find_all);
    environment.add_test("matching", |text: &str, pattern: &str| {
        regex(pattern).map(|regex| regex.is_match(text))
    });
    environment.add_filter(
        "interpolate",
        |state: &State<'_, '_>, value: &Value, references: &Value| {
            paid_for(interpolate(value, references)?, state)
        },
    );
    for unescaping in ["safe", "escape", "e"] {
        environment.remove_filter(unescaping);
    }
}

/// The engine charges only for the top level of a result, and this one is new throughout.
fn paid_for(copy: serde_json::Value, state: &State<'_, '_>) -> Result<Value, Error> {
    state.consume_fuel(yaml::nodes(&copy) as u64)?;
    Ok(Serde(copy).into())
}

/// Compiles each pattern once: a template may use one in a loop over thousands of names.
pub fn regex(pattern: &str) -> Result<Rc<Regex>, Error> {
    const SMALL_BYTES: usize = 1 << 20;
    /// The most that the regex crate takes, in small patterns.
    const LARGE: usize = 10;
    const ROOM: usize = 64;
    thread_local!(static COMPILED: RefCell<HashMap<String, (Rc<Regex>, usize)>> = RefCell::default());
    COMPILED.with_borrow_mut(|compiled| {
        if let Some((regex, _)) = compiled.get(pattern) {
            return Ok(regex.clone());
        } else if compiled.values().map(|(_, size)| size).sum::<usize>() >= ROOM {
            compiled.clear();
        }
        let small = RegexBuilder::new(pattern).size_limit(SMALL_BYTES).build();
        let size = if small.is_ok() { 1 } else { LARGE };
        let regex = small.or_else(|_| Regex::new(pattern)).map_err(|error| {
            invalid(format!(
                "the regex {pattern} cannot be used ({})",
                error.to_string().lines().last().unwrap_or_default()
            ))
        })?;
        let regex = Rc::new(regex);
        compiled.insert(pattern.into(), (regex.clone(), size));
        Ok(regex)
    })
}

fn dig(value: &Value, path: &str, fallback: Rest<Value>) -> Result<Value, Error> {
    if value.is_undefined() {
        return Err(ErrorKind::UndefinedError.into());
    }
    let step = |value: Value, key: &str| {
        value
            .get_attr(key)
            .ok()
            .filter(|next| !next.is_undefined() && !next.is_none())
    };
    Ok(path
        .split('.')
        .try_fold(value.clone(), step)
        .or_else(|| fallback.first().cloned())
        .unwrap_or(Value::from(())))
}

fn is_true(value: &Value) -> Result<bool, Error> {
    to_json(value)?;
    let word = value.to_string().to_lowercase();
    Ok(["true", "yes", "on", "y", "t", "1"].contains(&word.as_str()))
}

/// The engine's fuel pays for a result only once it is built, so the most that it can be is counted first.
fn replace_all(text: &str, pattern: &str, with: &str) -> Result<String, Error> {
    let regex = regex(pattern)?;
    let (mut bytes, references) = (text.len(), with.matches('$').count());
    for found in regex.find_iter(text) {
        let replacement = with
            .len()
            .saturating_add(references.saturating_mul(found.len()));
        bytes = (bytes - found.len()).saturating_add(replacement);
        if bytes as u64 > limits::TEXT_BYTES {
            let limit = limits::TEXT_BYTES / 1_000_000;
            return Err(invalid(format!(
                "the result may be longer than the limit of {limit} MB"
            )));
        }
    }
    Ok(regex.replace_all(text, with).into_owned())
}

fn find_all(text: &str, pattern: &str) -> Result<Vec<String>, Error> {
    let regex = regex(pattern)?;
    let group = usize::from(regex.captures_len() > 1);
    let (mut all, mut nodes) = (Vec::new(), 0);
    for found in regex.captures_iter(text) {
        let part = found.get(group).map_or("", |part| part.as_str());
        nodes += 1 + yaml::nodes_of_text(part);
        if nodes > limits::PRINTED_NODES {
            return Err(size::too_large());
        }
        all.push(part.into());
    }
    Ok(all)
}
