//! The small pieces of a draft's text.

use serde_json::Value;

use super::conditions::Condition;
use super::patterns::{Loops, Term};
use super::variables::Variable;
use crate::input::yaml;
use crate::model::{Access, Text};
use crate::rbac::rules;

/// The accesses' names are the template's text already.
pub fn rule_lines(accesses: &[Access], name_list: Option<&str>, indent: usize) -> String {
    let list = |items: &[Text]| {
        format!(
            "[{}]",
            items
                .iter()
                .map(|item| scalar(item))
                .collect::<Vec<_>>()
                .join(", ")
        )
    };
    let mut text = String::new();
    for rule in rules::fold(accesses) {
        let mut parts = if rule.urls.is_empty() {
            format!(
                "apiGroups: {}, resources: {}",
                list(&rule.api_groups),
                list(&rule.resources)
            )
        } else {
            format!("nonResourceURLs: {}", list(&rule.urls))
        };
        if let Some(names) = name_list {
            parts += &format!(", resourceNames: {names}");
        } else if !rule.resource_names.is_empty() {
            parts += &format!(", resourceNames: [{}]", rule.resource_names.join(", "));
        }
        text += &format!(
            "{:indent$}- {{{parts}, verbs: {}}}\n",
            "",
            list(&rule.verbs)
        );
    }
    text
}

pub fn guarded(condition: &Condition, body: &str) -> String {
    if condition.expression.is_empty() {
        return body.into();
    }
    let doubt = condition.doubt.as_deref().map(comment).unwrap_or_default();
    format!(
        "{doubt}{{% if {} %}}\n{body}{{% endif %}}\n",
        condition.expression
    )
}

pub fn looped(loops: &Loops, variables: &[Variable], mut body: String) -> String {
    for list in loops.iter().map(|index| &variables[*index]) {
        body = format!(
            "{{% for {} in {} %}}\n{body}{{% endfor %}}\n",
            list.item(),
            list.name
        );
    }
    body
}

/// As the template's text; empty for an absent name. A list stands for its item in a loop.
pub fn term(term: &Term, variables: &[Variable]) -> String {
    if let Term::Literal(text) = term
        && !text.is_empty()
    {
        return scalar(text);
    }
    let mut text = String::new();
    for part in term.parts() {
        let (Term::Literal(literal)
        | Term::Traced {
            before: literal, ..
        }) = part;
        if literal
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
        {
            text += literal;
        } else {
            text += &format!("{{{{ {} }}}}", Value::from(literal.as_str()));
        }
        if let Some(index) = part.variable() {
            let variable = &variables[index];
            let name = if variable.is_list {
                variable.item()
            } else {
                variable.name.clone()
            };
            text += &format!("{{{{ {name} }}}}");
        }
    }
    text
}

pub fn comment(text: &str) -> String {
    format!("{{# {} #}}\n", text.replace("#}", "# }"))
}

/// A string for YAML, in which Jinja finds no tag.
pub fn scalar(text: &str) -> String {
    if text.contains(' ')
        && text.starts_with(char::is_alphabetic)
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || " ._-".contains(c))
    {
        return text.into();
    }
    let list = yaml::write_inline(&[text]);
    list[1..list.len() - 1]
        .replace('{', "\\u007b")
        .replace('}', "\\u007d")
}
