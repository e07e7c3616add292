//! The text of a label selector, such as `app=web,tier in (a,b),!canary`.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use kube::core::{Expression, Selector};
use regex::Regex;

use crate::model::pattern;

const SYNTAX: &str = "--selector takes KEY, !KEY, KEY=VALUE, KEY!=VALUE, KEY in (A,B) and KEY notin (A,B), with commas between";

pub fn parse(text: &str) -> Result<Selector> {
    static TERM: LazyLock<Regex> = LazyLock::new(|| {
        let expression = r"(?x)^\s* (?<absent>!)? \s* (?<key>[A-Za-z0-9][A-Za-z0-9_./-]*)
            (?: \s* (?<sign>==?|!=) \s* (?<value>[A-Za-z0-9_.-]*)
              | \s+ (?<word>in|notin) \s* \( (?<values>[A-Za-z0-9_.,\s-]*) \) )?
            \s* (?<end>,|$)";
        pattern(expression)
    });
    let mut expressions = Vec::new();
    let mut rest = text;
    loop {
        let term = TERM.captures(rest).context(SYNTAX)?;
        let part = |name| term.name(name).map(|found| found.as_str());
        let key = term["key"].to_owned();
        let values = part("value").or(part("values")).unwrap_or_default();
        let values: BTreeSet<String> = values.split(',').map(|value| value.trim().into()).collect();
        let operator = part("sign").or(part("word"));
        ensure!(operator.is_none() || part("absent").is_none(), SYNTAX);
        expressions.push(match operator {
            Some("!=" | "notin") => Expression::NotIn(key, values),
            Some(_) => Expression::In(key, values),
            None if part("absent").is_some() => Expression::DoesNotExist(key),
            None => Expression::Exists(key),
        });
        if term["end"].is_empty() {
            return Ok(expressions.into_iter().collect());
        }
        rest = &rest[term[0].len()..];
    }
}

#[cfg(test)]
mod tests {
    use kube::core::SelectorExt;

    use super::*;

    fn selects(text: &str) -> bool {
        let labels = [("app", "web"), ("a.io/blank", "")];
        let labels = labels.map(|(key, value)| (key.to_owned(), value.to_owned()));
        parse(text).unwrap().matches(&labels.into())
    }

    #[test]
    fn every_term_must_hold() {
        for text in [
            "app",
            "app == web,!tier",
            "tier!=a",
            "app in (db, web),a.io/blank=",
            "tier notin (a)",
        ] {
            assert!(selects(text), "{text}");
        }
        for text in [
            "!app",
            "app=web,tier",
            "app!=web",
            "app notin (db,web)",
            "tier=",
            "app in ()",
        ] {
            assert!(!selects(text), "{text}");
        }
    }

    #[test]
    fn what_is_not_understood_is_refused() {
        for text in ["a,", "!a=b", "a>1", "a in b", "a=b c", " "] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
