//! The filters, tests and functions that templates get beyond minijinja's own.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use minijinja::value::{Rest, Serde};
use minijinja::{Environment, Error, ErrorKind, Value};
use regex::Regex;

use super::error::{Refusal, carrying, invalid};
use super::interpolate::interpolate;
use super::stand_ins::to_json;
use crate::input::values::coalesce;

pub fn add_to(environment: &mut Environment<'_>) {
    environment.add_function("fail", |message: String| {
        Err::<Value, _>(carrying(Refusal(message)))
    });
    environment.add_filter(
        "merge",
        |base: &Value, over: &Value| -> Result<Value, Error> {
            Ok(Serde(coalesce(&to_json(base)?, &to_json(over)?)).into())
        },
    );
    environment.add_filter("dig", dig);
    environment.add_filter("bool", is_true);
    environment.add_filter(
        "regex_replace",
        |text: &str, pattern: &str, with: &str| -> Result<String, Error> {
            Ok(regex(pattern)?.replace_all(text, with).into_owned())
        },
    );
    environment.add_filter("regex_findall", find_all);
    environment.add_test("matching", |text: &str, pattern: &str| {
        regex(pattern).map(|regex| regex.is_match(text))
    });
    environment.add_filter("interpolate", interpolate);
    // minijinja's name for it is taken by the `namespace` variable.
    environment.add_function("mutable", minijinja::functions::namespace);
    for unescaping in ["safe", "escape", "e"] {
        environment.remove_filter(unescaping);
    }
}

/// Compiles each pattern once: a template may use one in a loop over thousands of names.
pub fn regex(pattern: &str) -> Result<Rc<Regex>, Error> {
    thread_local!(static COMPILED: RefCell<HashMap<String, Rc<Regex>>> = RefCell::default());
    COMPILED.with_borrow_mut(|compiled| {
        if let Some(regex) = compiled.get(pattern) {
            return Ok(regex.clone());
        } else if compiled.len() >= 64 {
            compiled.clear();
        }
        let regex = Regex::new(pattern).map_err(|error| {
            invalid(format!(
                "the regex {pattern} cannot be used ({})",
                error.to_string().lines().last().unwrap_or_default()
            ))
        })?;
        Ok(compiled
            .entry(pattern.into())
            .or_insert(Rc::new(regex))
            .clone())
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
    let word = value.to_string().to_lowercase();
    to_json(value).map(|_| ["true", "yes", "on", "y", "t", "1"].contains(&word.as_str()))
}

fn find_all(text: &str, pattern: &str) -> Result<Vec<String>, Error> {
    let regex = regex(pattern)?;
    let group = usize::from(regex.captures_len() > 1);
    Ok(regex
        .captures_iter(text)
        .map(|found| found.get(group).map_or("", |part| part.as_str()).into())
        .collect())
}
