//! Runs minijinja and parses what it prints.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, anyhow};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, OutputSpan, OutputSpanKind, UndefinedBehavior, Value,
};

use super::error::{FileFault, Refusal, Slip, carrying, invalid};
use super::schema::Mismatch;
use super::source::{File, Template, misplaced_header};
use super::stand_ins::{StandIns, to_json};
use super::{filters, mutable, nulls, probe};
use crate::input::yaml::{self, SyntaxError};
use crate::limits;
use crate::model::Location;

/// What a template printed, and which of its lines printed each part.
pub struct Rendered<'a> {
    pub value: serde_json::Value,
    template: &'a Template,
    text: String,
    spans: Vec<OutputSpan>,
}

/// If the template refuses the values, the error is a `Refusal` or a `Mismatch`.
pub fn render(template: &Template, context: Value) -> Result<Rendered<'_>> {
    let stand_ins = Arc::new(StandIns::default());
    let environment = environment(template, &stand_ins, mutable::with_checks)?;
    let source = mutable::with_checks(&template.main.text);
    let (text, spans) = environment
        .template_from_named_str(&template.name, &source)
        .and_then(|compiled| compiled.render_with_spans(context))
        .map_err(|error| explain(error, template))?;
    let mut rendered = Rendered {
        value: serde_json::Value::Null,
        template,
        text,
        spans,
    };
    let mut value = yaml::single_strict(&rendered.text, &template.name)
        .map_err(|error| rendered.locate(error))?;
    nulls::refuse_spelt_out(&value, &rendered.text)
        .and_then(|()| stand_ins.restore(&mut value))
        .map_err(|slip| rendered.locate(slip.into()))?;
    rendered.value = value;
    Ok(rendered)
}

/// Runs the template only to watch it, and says whether it ran to its end.
pub fn watch(template: &Template, context: Value) -> Result<bool> {
    let edit = |text: &str| probe::rewrite(&mutable::with_checks(text));
    let mut environment = environment(template, &Arc::default(), edit)?;
    probe::prepare(&mut environment);
    let source = edit(&template.main.text);
    Ok(environment
        .render_named_str(&template.name, &source, context)
        .is_ok())
}

/// Whether any file of the template reads this variable.
pub fn reads_variable(template: &Template, name: &str) -> bool {
    let environment = Environment::new();
    template
        .files
        .all_jinja()
        .chain([&template.main])
        .any(|file| {
            let compiled = environment.template_from_str(&file.text);
            compiled.is_ok_and(|compiled| compiled.undeclared_variables(false).contains(name))
        })
}

fn environment(
    template: &Template,
    stand_ins: &Arc<StandIns>,
    edit: fn(&str) -> String,
) -> Result<Environment<'static>> {
    let mut environment = Environment::new();
    environment.set_syntax(
        SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .keep_trailing_newline(true)
            .build()?,
    );
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(limits::TEMPLATE_STEPS));
    // With any escaping on, minijinja marks a macro's output as safe, which tells it from a value.
    environment.set_auto_escape_callback(|_| AutoEscape::Custom("stand-ins".into()));
    let printer = stand_ins.clone();
    environment.set_formatter(move |out, _, value| printer.print(out, value));
    let encoder = stand_ins.clone();
    environment.add_filter("tojson", move |value: &Value| encoder.encode(value));
    filters::add_to(&mut environment);
    mutable::add_to(&mut environment);
    add_files(&mut environment, template, edit);
    add_validate(&mut environment, template);
    Ok(environment)
}

fn add_files(environment: &mut Environment<'_>, template: &Template, edit: fn(&str) -> String) {
    let files = template.files.clone();
    environment.set_loader(move |name| {
        let Some(file) = files.jinja(name) else {
            return Ok(None);
        };
        match misplaced_header(&file.text) {
            Some(offset) => Err(carrying(FileFault(format!(
                "{}: this header would be ignored; only the template's main file has one",
                file.line_at(offset)
            )))),
            None => Ok(Some(edit(&file.text))),
        }
    });

    // Parsing costs no fuel, so a loop must not be able to repeat it.
    let parsed: Mutex<HashMap<String, Value>> = Mutex::default();
    let files = template.files.clone();
    environment.add_function("load_data", move |name: &str| -> Result<Value, Error> {
        let mut parsed = parsed.lock().unwrap_or_else(PoisonError::into_inner);
        if !parsed.contains_key(name) {
            let data = files
                .data(name)
                .map_err(|error| invalid(error.to_string()))?;
            parsed.insert(name.into(), Serde(data).into());
        }
        Ok(parsed[name].clone())
    });
}

fn add_validate(environment: &mut Environment<'_>, template: &Template) {
    let schema = template.schema.clone();
    environment.add_filter(
        "validate",
        move |value: &Value, definition: &str| -> Result<Value, Error> {
            let schema = schema
                .as_ref()
                .ok_or_else(|| invalid("validate requires a schema in the header"))?;
            let Err(error) = schema.validate(&to_json(value)?, Some(definition)) else {
                return Ok(value.clone());
            };
            Err(match error.downcast::<Mismatch>() {
                Ok(mismatch) => carrying(mismatch),
                Err(other) => invalid(other.to_string()),
            })
        },
    );
}

impl Rendered<'_> {
    /// Puts the template's file and line before an error about its output.
    pub fn locate(&self, error: anyhow::Error) -> anyhow::Error {
        if let Some(SyntaxError { location, cause }) = error.downcast_ref() {
            return anyhow!(
                "{}: the output is not valid YAML: {cause}",
                self.origin(location.line)
            );
        }
        let Some(slip) = error.downcast_ref::<Slip>() else {
            return error.context(format!("the output of {}", self.template.name));
        };
        let path: Vec<&str> = slip.path.iter().map(String::as_str).collect();
        let line = yaml::line_of(&self.text, &path).unwrap_or(1);
        anyhow!("{}: in the output, {slip}", self.origin(line))
    }

    /// The line of the template that printed a line of the output. For a macro, that is its call.
    fn origin(&self, line: usize) -> Location {
        let before = self.text.split_inclusive('\n').take(line.saturating_sub(1));
        let offset: usize = before.map(str::len).sum();
        let span = self
            .spans
            .iter()
            .find(|span| span.output_range().end > offset);
        let Some(span) = span.or(self.spans.last()) else {
            return self.template.main.start.clone();
        };
        let mut line = span.line();
        if span.kind() == OutputSpanKind::Raw
            && let Some(skipped) = self.text.get(span.output_range().start..offset)
        {
            line += skipped.matches('\n').count();
        }
        file_named(self.template, span.name()).line(line)
    }
}

fn file_named<'a>(template: &'a Template, name: &str) -> &'a File {
    template.files.jinja(name).unwrap_or(&template.main)
}

fn explain(outer: Error, template: &Template) -> anyhow::Error {
    // The innermost error with a line is in the file that was included or imported last.
    let mut error = &outer;
    let first: &(dyn std::error::Error + 'static) = &outer;
    for cause in std::iter::successors(Some(first), |cause| cause.source()) {
        if let Some(Refusal(message)) = cause.downcast_ref() {
            return Refusal(message.clone()).into();
        } else if let Some(mismatch) = cause.downcast_ref::<Mismatch>() {
            return mismatch.clone().into();
        } else if let Some(fault) = cause.downcast_ref::<FileFault>() {
            return anyhow!("{fault}");
        } else if let Some(inner) = cause.downcast_ref::<Error>()
            && inner.line().is_some()
        {
            error = inner;
        }
    }
    let file = file_named(template, error.name().unwrap_or_default());
    let location = file.line(error.line().unwrap_or(1));
    let cause = match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => {
            format!(
                "the template takes more than the limit of {} steps",
                limits::TEMPLATE_STEPS
            )
        }
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    };
    match expression(error, &mutable::with_checks(&file.text)) {
        Some(expression) => anyhow!("{location}: {cause}: {expression}"),
        None => anyhow!("{location}: {cause}"),
    }
}

/// The range of a failed lookup covers only its last step, so this shows where the expression begins too.
fn expression<'a>(error: &Error, source: &'a str) -> Option<&'a str> {
    let range = error.range()?;
    let is_path = |c: char| c.is_alphanumeric() || "_.[]'\"".contains(c);
    let start = source.get(..range.start)?.trim_end_matches(is_path).len();
    Some(source.get(start..range.end)?.lines().next()?.trim())
}
