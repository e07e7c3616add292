//! Checks values against the JSON Schema of a template's header.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, anyhow, ensure};
use jsonschema::error::{TypeKind, ValidationErrorKind};
use jsonschema::{JsonType, ValidationError, Validator};
use serde_json::{Map, Value, json};

use super::error::dotted;
use crate::input::values::Origins;
use crate::model::lenient::string;
use crate::model::{Location, some_of};

const FAULTS_SHOWN: usize = 10;

pub struct Schema {
    document: Value,
    /// Where the header is.
    header: Location,
    /// Compiled at first use, by the name in `$defs`; none for the whole schema.
    validators: Mutex<HashMap<Option<String>, Arc<Validator>>>,
}

/// The values do not fit the schema.
#[derive(Clone, thiserror::Error)]
#[error("the values do not fit the schema")]
pub struct Mismatch(Vec<Fault>);

/// Leaves out the values, which may be secrets.
impl std::fmt::Debug for Mismatch {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Mismatch")
    }
}

#[derive(Clone)]
struct Fault {
    path: Vec<String>,
    /// The value at `path`, which tells its file from another with the same key. It is never printed.
    found: Value,
    message: String,
}

impl Schema {
    pub fn new(document: Value, header: Location) -> Self {
        Self {
            document,
            header,
            validators: Mutex::default(),
        }
    }

    /// Checks against the whole schema, or against one of its `$defs`. A mismatch is a `Mismatch`.
    pub fn validate(&self, values: &Value, definition: Option<&str>) -> Result<()> {
        let validator = self.validator(definition)?;
        let values = without_nulls(values);
        let faults: Vec<Fault> = validator
            .iter_errors(&values)
            .flat_map(|error| self.faults(&error))
            .take(FAULTS_SHOWN)
            .collect();
        ensure!(faults.is_empty(), Mismatch(faults));
        Ok(())
    }

    fn validator(&self, definition: Option<&str>) -> Result<Arc<Validator>> {
        let mut validators = self
            .validators
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let key = definition.map(str::to_owned);
        if let Some(validator) = validators.get(&key) {
            return Ok(validator.clone());
        }
        let document = match definition {
            Some(name) => self.definition(name)?,
            None => self.document.clone(),
        };
        let validator = jsonschema::options()
            .offline()
            .build(&document)
            .map_err(|error| {
                let (header, place) = (&self.header, error.instance_path().as_str());
                anyhow!("{header}: the schema cannot be used at #{place}: {error}")
            })?;
        Ok(validators.entry(key).or_insert(Arc::new(validator)).clone())
    }

    fn definition(&self, name: &str) -> Result<Value> {
        let definitions = &self.document["$defs"];
        ensure!(
            definitions.get(name).is_some(),
            "{}: the schema has no {name} in its $defs",
            self.header
        );
        let mut document = json!({"$ref": format!("#/$defs/{name}"), "$defs": definitions});
        if let Some(draft) = self.document.get("$schema") {
            document["$schema"] = draft.clone();
        }
        Ok(document)
    }

    fn faults(&self, error: &ValidationError<'_>) -> Vec<Fault> {
        let path: Vec<String> = error
            .instance_path()
            .segments()
            .map(|step| step.to_string())
            .collect();
        let below = |key: &str| [path.as_slice(), &[key.to_owned()]].concat();
        let keyword = error.schema_path().as_str();
        let parent = keyword.rsplit_once('/').map_or("", |(parent, _)| parent);
        let subschema = self.document.pointer(parent).unwrap_or(&Value::Null);
        let found: &Value = error.instance();
        let place = dotted(&path);

        let mut message = match error.kind() {
            ValidationErrorKind::AdditionalProperties { unexpected } => {
                let known = subschema["properties"]
                    .as_object()
                    .into_iter()
                    .flat_map(Map::keys);
                let known = some_of(known, 20);
                let stray = |key: &String| Fault {
                    path: below(key),
                    found: found[key].clone(),
                    message: format!(
                        "there is no value {} (known keys: {known})",
                        dotted(&below(key))
                    ),
                };
                return unexpected.iter().map(stray).collect();
            }
            ValidationErrorKind::Required { property } => {
                format!("{} is required", dotted(&below(string(property))))
            }
            ValidationErrorKind::Type { kind } => {
                format!("{place} must be {}", types_in_words(kind))
            }
            ValidationErrorKind::Enum { options } => format!("{place} must be one of {options}"),
            ValidationErrorKind::AnyOf { .. } | ValidationErrorKind::OneOfNotValid { .. } => {
                format!("{place} has none of the allowed forms")
            }
            _ => error.masked_with(place).to_string(),
        };
        if let Some(description) = subschema["description"].as_str() {
            message += &format!(" ({description})");
        }
        let found = found.clone();
        vec![Fault {
            path,
            found,
            message,
        }]
    }
}

impl Mismatch {
    /// Each fault, after the file and line that set its value.
    pub fn explain(&self, origins: &Origins) -> String {
        let explain = |fault: &Fault| {
            let path: Vec<&str> = fault.path.iter().map(String::as_str).collect();
            let exact = origins.at(&path, |value| without_nulls(value) == fault.found);
            // A map that several files add to is equal to none of them.
            match exact.or_else(|| origins.at(&path, |_| true)) {
                Some(location) => format!("{location}: {}", fault.message),
                None => fault.message.clone(),
            }
        };
        self.0.iter().map(explain).collect::<Vec<_>>().join("; ")
    }
}

fn types_in_words(kind: &TypeKind) -> String {
    let in_words = |kind: JsonType| match kind {
        JsonType::Array => "a list",
        JsonType::Boolean => "true or false, unquoted",
        JsonType::Integer => "a whole number",
        JsonType::Null => "null",
        JsonType::Number => "a number",
        JsonType::Object => "a map",
        JsonType::String => "a string",
    };
    match kind {
        TypeKind::Single(kind) => in_words(*kind).into(),
        TypeKind::Multiple(kinds) => kinds.iter().map(in_words).collect::<Vec<_>>().join(" or "),
    }
}

/// Among values a null removes its key, so to a schema the key is absent.
fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .iter()
            .filter(|(_, field)| !field.is_null())
            .map(|(key, field)| (key.clone(), without_nulls(field)))
            .collect(),
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        other => other.clone(),
    }
}
