//! The resources and objects that kubectl's operands name.

use crate::model::{Alias, Api, Catalog};
use crate::rbac::stock;

/// Types and names multiply, so a short line could name millions of objects.
const MAX_TARGETS: usize = 256;

/// One object, or with no name those that a list finds.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub api: &'a Api,
    pub name: Option<&'a str>,
}

/// Reads `TYPE[,TYPE...] [NAME...]` or `TYPE/NAME...`. A type that is not known is left out.
pub fn parse<'a>(operands: &[&'a str], catalog: &'a Catalog) -> Option<Vec<Target<'a>>> {
    parse_known(operands, catalog).map(|(targets, _)| targets)
}

/// Also gives the types that are not known.
pub fn parse_known<'a>(
    operands: &[&'a str],
    catalog: &'a Catalog,
) -> Option<(Vec<Target<'a>>, Vec<&'a str>)> {
    let (types, names) = operands.split_first()?;
    if types.split(',').count() * names.len().max(1) > MAX_TARGETS {
        return None;
    }
    let mut wanted = Vec::new();
    if types.contains('/') {
        for operand in operands {
            let (written, name) = operand.split_once('/')?;
            wanted.push((written, Some(name)));
        }
    } else {
        for written in types.split(',') {
            wanted.extend(names.iter().map(|name| (written, Some(*name))));
            if names.is_empty() {
                wanted.push((written, None));
            }
        }
    }
    let (mut targets, mut unknown) = (Vec::new(), Vec::new());
    for (written, name) in wanted {
        if name.is_some_and(|name| !is_name(name)) {
            return None;
        }
        // kubectl takes no name after a category, such as `all`.
        let category = catalog.aliased(Alias::Category, written);
        if name.is_none() && !category.is_empty() {
            targets.extend(category.into_iter().map(|api| Target { api, name }));
        } else if let Some(api) = resolve(written, catalog) {
            targets.push(Target { api, name });
        } else {
            unknown.push(written);
        }
    }
    Some((targets, unknown))
}

/// Whether a word is literal, and plainly a name rather than a stray value.
pub fn is_name(word: &str) -> bool {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-._:".contains(letter);
    !word.is_empty() && word.chars().all(is_allowed)
}

/// Finds `NAME[.VERSION][.GROUP]`, where the name is a plural, a kind or a short name.
pub fn resolve<'a>(written: &str, catalog: &'a Catalog) -> Option<&'a Api> {
    let (name, qualifier) = written.split_once('.').unwrap_or((written, ""));
    let qualifies = |api: &Api| {
        qualifier.is_empty()
            || qualifier == api.group
            || qualifier.split_once('.') == Some((&api.version, &api.group))
    };
    let is_named =
        |api: &Api| api.resource.eq_ignore_ascii_case(name) || api.kind.eq_ignore_ascii_case(name);
    let all = catalog.all().map(AsRef::as_ref);
    let mut matches: Vec<&Api> = all.filter(|api| is_named(api) && qualifies(api)).collect();
    if matches.is_empty() {
        let abbreviated = catalog.aliased(Alias::ShortName, name).into_iter();
        matches.extend(abbreviated.map(AsRef::as_ref).filter(|api| qualifies(api)));
    }
    let first = *matches.first()?;
    if matches.iter().all(|api| api.group == first.group) {
        return Some(first);
    }
    // kubectl takes the first group in discovery. Built-in groups lead; the others' order is not known.
    matches
        .into_iter()
        .find(|api| stock::is_built_in_group(&api.group))
}
