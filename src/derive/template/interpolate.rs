//! The `interpolate` filter, for values that hold `${...}` references of their own.

use std::sync::LazyLock;

use minijinja::{Error, Value};
use regex::{Captures, Regex};
use serde_json::Value as Json;

use super::error::invalid;
use super::stand_ins::to_json;
use crate::limits;
use crate::model::pattern;

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{([^{}]*)\}"));

pub fn interpolate(value: &Value, references: &Value) -> Result<Json, Error> {
    let mut resolver = Resolver {
        references,
        open: Vec::new(),
        bytes: 0,
    };
    let mut value = to_json(value)?;
    resolver.fill(&mut value)?;
    Ok(value)
}

struct Resolver<'a> {
    references: &'a Value,
    /// The references being followed. One that leads back to itself stays as it is.
    open: Vec<String>,
    /// References that each hold several others grow exponentially.
    bytes: usize,
}

impl Resolver<'_> {
    fn fill(&mut self, node: &mut Json) -> Result<(), Error> {
        match node {
            Json::String(text) => *node = self.fill_text(text)?,
            Json::Array(items) => items.iter_mut().try_for_each(|item| self.fill(item))?,
            Json::Object(fields) => fields.values_mut().try_for_each(|field| self.fill(field))?,
            _ => {}
        }
        Ok(())
    }

    fn fill_text(&mut self, text: &str) -> Result<Json, Error> {
        let (mut filled, mut end) = (String::new(), 0);
        for reference in REFERENCE.captures_iter(text) {
            let (value, range) = (self.follow(&reference)?, reference.get_match().range());
            if range.len() == text.len() {
                return Ok(value);
            }
            filled += &text[end..range.start];
            filled += &value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned);
            end = range.end;
        }
        Ok((filled + &text[end..]).into())
    }

    fn follow(&mut self, reference: &Captures<'_>) -> Result<Json, Error> {
        let name = reference[1].trim();
        let found = self.references.get_attr(name)?;
        if found.is_undefined() || found.is_none() || self.open.iter().any(|open| open == name) {
            return Ok(reference[0].into());
        }
        let mut value = to_json(&found)?;
        self.bytes += value.to_string().len();
        if self.bytes > limits::INTERPOLATED_BYTES || self.open.len() > limits::NESTING {
            return Err(invalid("references expand beyond the limit"));
        }
        self.open.push(name.into());
        self.fill(&mut value)?;
        self.open.pop();
        Ok(value)
    }
}
