//! `mutable`, the one value that a loop can change.
//!
//! A loop could nest it without end, or put it inside itself, and minijinja would follow either until the stack
//! overflows. minijinja has no hook for an assignment, so a check is written into the template after each one.

use std::sync::LazyLock;

use minijinja::functions::namespace;
use minijinja::{Environment, Error, State, Value};
use regex::{Captures, Regex};

use super::error::invalid;
use super::size;
use crate::model::pattern;

/// A variable of the same name would hide it.
const CHECK: &str = "__assigned";
/// Counting is much quicker than a step of the engine.
const NODES_PER_STEP: u64 = 16;

pub fn add_to(environment: &mut Environment<'_>) {
    // minijinja's name for it is taken by the `namespace` variable.
    environment.add_function("mutable", namespace);
    environment.add_function(CHECK, check);
}

fn check(state: &State<'_, '_>, assigned: &Value) -> Result<bool, Error> {
    let type_of = |value: &Value| value.as_object().map(|object| object.type_name());
    let mutable = type_of(&namespace(None)?);
    let nodes = size::of(assigned, &|value| {
        if type_of(value) == mutable {
            return Err(invalid("a mutable cannot be put in a mutable; use a map"));
        }
        Ok(())
    })?;
    state.consume_fuel(nodes as u64 / NODES_PER_STEP)?;
    Ok(true)
}

/// The template with a check after each `set` of a field. Its lines and its white space stay as they are.
pub fn with_checks(text: &str) -> String {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        let code = r#"(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^"'])*?"#;
        let raw = r"\{%[-+]?\s*raw\s*[-+]?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\}";
        let statement = format!(r"(\{{%[-+]?\s*([a-z]*)({code}))([-+]?%\}})");
        let expression = format!(r"(?s)\{{#.*?#\}}|{raw}|\{{\{{{code}\}}\}}|{statement}");
        pattern(&expression)
    });
    if !sets_a_field(text) {
        return text.into();
    }
    // The targets of the `set` blocks that have not ended yet.
    let mut open: Vec<String> = Vec::new();
    let add_check = |tag: &Captures<'_>| {
        let targets = match tag.get(2).map(|keyword| keyword.as_str()) {
            Some("set") => {
                let (targets, rest) =
                    tag[3].split_at(tag[3].find(['=', '|']).unwrap_or(tag[3].len()));
                if rest.starts_with('=') {
                    targets.into()
                } else {
                    open.push(targets.into());
                    String::new()
                }
            }
            Some("endset") => open.pop().unwrap_or_default(),
            _ => String::new(),
        };
        let words = targets.split([',', '(', ')']);
        let fields: Vec<String> = words
            .filter(|target| target.contains('.'))
            .map(|target| target.split_whitespace().collect())
            .collect();
        if fields.is_empty() {
            return tag[0].to_owned();
        }
        let (start, fields, end) = (&tag[1], fields.join(", "), &tag[4]);
        format!("{start}%}}{{% if {CHECK}([{fields}]) %}}{{% endif {end}")
    };
    TAG.replace_all(text, add_check).into_owned()
}

/// May be true in vain. It spares most files the search for their tags.
fn sets_a_field(text: &str) -> bool {
    text.split("set").skip(1).any(|after| {
        let end = after.find(['=', '|', '%', '.']);
        end.is_some_and(|end| after[end..].starts_with('.'))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_follows_each_assignment_to_a_field() {
        for (text, checked) in [
            (
                "{%- set m.a = '%}' -%}",
                "{%- set m.a = '%}' %}{% if __assigned([m.a]) %}{% endif -%}",
            ),
            (
                "{% set x, m.offset,\nn.b = y %}",
                "{% set x, m.offset,\nn.b = y %}{% if __assigned([m.offset, n.b]) %}{% endif %}",
            ),
            (
                "{% set m.a | f(b=1) %}{% set c %}{% endset %}{% endset %}",
                "{% set m.a | f(b=1) %}{% set c %}{% endset %}{% endset %}{% if __assigned([m.a]) %}{% endif %}",
            ),
        ] {
            assert_eq!(with_checks(text), checked);
        }
    }

    #[test]
    fn a_variable_named_assigned_does_not_hide_the_check() {
        let mut environment = Environment::new();
        add_to(&mut environment);
        let text =
            "{% set assigned = 2 %}{% set m = mutable(a=1) %}{% set m.a = assigned %}{{ m.a }}";
        let printed = environment.render_named_str("t", &with_checks(text), Value::from(()));
        assert_eq!(printed.unwrap(), "2");
    }

    #[test]
    fn what_only_looks_like_one_stays() {
        for text in [
            "{# {% set m.a = 1 %} #}",
            "{% raw %}{% set m.a = 1 %}{% endraw %}",
            r#"{{ "\" }} {% set m.a = 1 %}" }}"#,
            "{% set a = '{% set m.a = 1 %}' ~ b.c %}",
        ] {
            assert_eq!(with_checks(text), text);
        }
    }
}
