//! The arguments of `cluster.namespaces`.

use std::collections::BTreeSet;
use std::rc::Rc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use minijinja::value::Kwargs;
use minijinja::{Error, Value};
use regex::Regex;

use super::error::invalid;
use super::filters::regex;
use super::stand_ins::to_json;
use crate::model::Object;
use crate::model::lenient::typed;

pub struct NamespaceFilter {
    /// Tells one call from another.
    pub arguments: String,
    selector: Option<Selector>,
    patterns: Option<Patterns>,
}

impl NamespaceFilter {
    pub fn new(arguments: &Kwargs) -> Result<Self, Error> {
        let selector: Option<Value> = arguments.get("selector")?;
        let patterns: Option<Value> = arguments.get("regex")?;
        arguments.assert_all_used()?;
        Ok(Self {
            arguments: format!("{selector:?} {patterns:?}"),
            selector: selector.as_ref().map(parse_selector).transpose()?,
            patterns: patterns.as_ref().map(Patterns::new).transpose()?,
        })
    }

    pub fn matches(&self, namespace: &Object) -> bool {
        let metadata = &namespace.metadata;
        self.patterns
            .as_ref()
            .is_none_or(|patterns| patterns.find(&metadata.name))
            && self
                .selector
                .as_ref()
                .is_none_or(|selector| selector.matches(&metadata.labels))
    }

    /// The names that match whatever their labels are, because a pattern spells them out.
    pub fn plain_names(&self) -> Vec<Value> {
        match (&self.selector, &self.patterns) {
            (None, Some(patterns)) => patterns
                .names
                .iter()
                .map(|name| name.as_str().into())
                .collect(),
            _ => Vec::new(),
        }
    }

    pub fn has_only_plain_names(&self) -> bool {
        self.selector.is_none()
            && self
                .patterns
                .as_ref()
                .is_some_and(|patterns| patterns.regexes.is_empty())
    }
}

/// One regex, or a list of which any may match.
struct Patterns {
    /// Most patterns are one plain name, and thousands of those need no regex each.
    names: BTreeSet<String>,
    regexes: Vec<Rc<Regex>>,
}

impl Patterns {
    fn new(given: &Value) -> Result<Self, Error> {
        let mut patterns = Self {
            names: BTreeSet::new(),
            regexes: Vec::new(),
        };
        let all = match given.as_str() {
            Some(_) => vec![given.clone()],
            None => given.try_iter()?.collect(),
        };
        for pattern in all {
            let pattern = pattern
                .as_str()
                .ok_or_else(|| invalid("regex takes a string or a list of strings"))?;
            let anchored = pattern
                .strip_prefix('^')
                .and_then(|rest| rest.strip_suffix('$'));
            match anchored.filter(|name| {
                !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
            }) {
                Some(name) => _ = patterns.names.insert(name.into()),
                None => patterns.regexes.push(regex(pattern)?),
            }
        }
        Ok(patterns)
    }

    fn find(&self, name: &str) -> bool {
        self.names.contains(name) || self.regexes.iter().any(|regex| regex.is_match(name))
    }
}

fn parse_selector(value: &Value) -> Result<Selector, Error> {
    let value = to_json(value)?;
    let mut keys = value.as_object().into_iter().flatten().map(|(key, _)| key);
    if let Some(stray) =
        keys.find(|key| !["matchLabels", "matchExpressions"].contains(&key.as_str()))
    {
        return Err(invalid(format!(
            "a selector has matchLabels and matchExpressions, not {stray}"
        )));
    }
    let selector: LabelSelector =
        typed(&value).map_err(|error| invalid(format!("a selector is not valid: {error}")))?;
    Selector::try_from(selector)
        .map_err(|error| invalid(format!("a selector is not valid: {error}")))
}
