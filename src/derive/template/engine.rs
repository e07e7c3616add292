//! Runs minijinja and parses what it prints.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value};

use super::stand_ins::StandIns;
use super::{Template, filters};
use crate::input::yaml::{self, SyntaxError};
use crate::limits;

pub fn render(template: &Template, context: Value) -> Result<serde_json::Value> {
    let stand_ins = Arc::new(StandIns::default());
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

    let explain = |error: Error| explain(&error, template);
    let files = template.files.clone();
    environment.set_loader(move |name| Ok(files.jinja(name).map(|file| file.text.clone())));
    let compiled = environment
        .template_from_named_str(&template.name, &template.main.text)
        .map_err(explain)?;
    let (text, spans) = compiled.render_with_spans(context).map_err(explain)?;

    let mut output = yaml::single(&text, &template.name).map_err(|error| {
        let Some(SyntaxError { location, cause }) = error.downcast_ref() else {
            return error;
        };
        let offset: usize = text
            .split_inclusive('\n')
            .take(location.line - 1)
            .map(str::len)
            .sum();
        let Some(span) = spans
            .iter()
            .find(|span| span.output_range().end > offset)
            .or(spans.last())
        else {
            return error;
        };
        let lines_into_span = text
            .get(span.output_range().start..offset)
            .map_or(0, |text| text.matches('\n').count());
        anyhow!(
            "{}:{}: the output is not valid YAML: {cause}",
            span.name(),
            span.line() + lines_into_span
        )
    })?;
    stand_ins
        .restore(&mut output)
        .map_err(|error| anyhow!("{}: {error}", template.name))?;
    Ok(output)
}

fn explain(outer: &Error, template: &Template) -> anyhow::Error {
    let causes = std::iter::successors(Some(outer), |error| {
        std::error::Error::source(*error)?.downcast_ref::<Error>()
    });
    let error = causes
        .filter(|error| error.line().is_some())
        .last()
        .unwrap_or(outer);
    if let Some(refusal) = error
        .detail()
        .and_then(|detail| detail.strip_prefix(filters::REFUSAL))
    {
        return anyhow!(
            "the template {} refuses these values: {refusal}",
            template.name
        );
    }
    let name = error.name().unwrap_or(&template.name);
    let source = &template.files.jinja(name).unwrap_or(&template.main).text;
    let line = error.line().unwrap_or(1);
    // The range of a failed lookup covers only its last step, so show where the expression begins too.
    let expression = error.range().and_then(|range| {
        let is_path = |c: char| c.is_alphanumeric() || "_.[]'\"".contains(c);
        source.get(source.get(..range.start)?.trim_end_matches(is_path).len()..range.end)
    });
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
    match expression.and_then(|expression| expression.lines().next()) {
        Some(expression) => anyhow!("{name}:{line}: {cause}: {}", expression.trim()),
        None => anyhow!("{name}:{line}: {cause}"),
    }
}
