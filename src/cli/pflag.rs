//! Splits a command line as Go's pflag does, which both Helm and kubectl use.

use anyhow::{Context, Result};

/// A flag as it is written.
#[derive(Clone, Copy)]
pub enum Spelling<'a> {
    Long(&'a str),
    Short(char),
}

pub trait Flag {
    fn name(&self) -> &str;
    /// Otherwise it means `true` unless `=` follows.
    fn takes_argument(&self) -> bool;
}

pub struct Line<'a, F: 'static> {
    pub flags: Vec<(&'static F, &'a str)>,
    pub operands: Vec<&'a str>,
}

/// `find` looks a flag up, given the operands that came before it.
pub fn split<'a, F: Flag>(
    arguments: &'a [String],
    find: impl Fn(Spelling<'_>, &[&str]) -> Result<&'static F>,
) -> Result<Line<'a, F>> {
    let (mut flags, mut operands) = (Vec::new(), Vec::new());
    let mut rest = arguments.iter().map(String::as_str);
    while let Some(argument) = rest.next() {
        if argument == "--" {
            operands.extend(rest.by_ref());
        } else if let Some(long) = argument.strip_prefix("--") {
            let (name, attached) = match long.split_once('=') {
                Some((name, value)) => (name, Some(value)),
                None => (long, None),
            };
            let flag = find(Spelling::Long(name), &operands)?;
            flags.push((flag, value(flag, attached, &mut rest)?));
        } else if argument.starts_with('-') && argument != "-" {
            for (at, letter) in argument.char_indices().skip(1) {
                let flag = find(Spelling::Short(letter), &operands)?;
                let tail = &argument[at + letter.len_utf8()..];
                let attached = match tail.strip_prefix('=') {
                    Some(value) => Some(value),
                    None if flag.takes_argument() && !tail.is_empty() => Some(tail),
                    None => None,
                };
                flags.push((flag, value(flag, attached, &mut rest)?));
                if attached.is_some() {
                    break;
                }
            }
        } else {
            operands.push(argument);
        }
    }
    Ok(Line { flags, operands })
}

fn value<'a>(
    flag: &impl Flag,
    attached: Option<&'a str>,
    rest: &mut impl Iterator<Item = &'a str>,
) -> Result<&'a str> {
    match attached {
        Some(value) => Ok(value),
        None if flag.takes_argument() => rest
            .next()
            .with_context(|| format!("--{} needs a value", flag.name())),
        None => Ok("true"),
    }
}
