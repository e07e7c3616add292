//! Splits a command line as Go's pflag does, which both Helm and kubectl use.

use anyhow::{Context, Result, bail};

/// A flag as it is written.
#[derive(Clone, Copy)]
pub enum Spelling<'a> {
    Long(&'a str),
    Short(char),
}

/// A row of a program's table of flags. `E` says what the check makes of the flag.
pub struct Flag<E> {
    pub name: &'static str,
    /// Otherwise it means `true` unless `=` follows.
    pub takes_argument: bool,
    /// The commands that take it.
    pub commands: Commands,
    pub effect: E,
}

pub type Commands = &'static [&'static str];

pub const fn switch<E: Copy>(name: &'static str, commands: Commands, effect: E) -> Flag<E> {
    Flag {
        name,
        takes_argument: false,
        commands,
        effect,
    }
}

pub const fn valued<E: Copy>(name: &'static str, commands: Commands, effect: E) -> Flag<E> {
    Flag {
        takes_argument: true,
        ..switch(name, commands, effect)
    }
}

pub fn boolean(value: &str) -> Result<bool> {
    match value {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => bail!("it takes true or false"),
    }
}

pub struct Line<'a, E: 'static> {
    pub flags: Vec<(&'static Flag<E>, &'a str)>,
    pub operands: Vec<&'a str>,
}

/// `find` looks a flag up, given the operands that came before it.
pub fn split<'a, E>(
    arguments: &'a [String],
    find: impl Fn(Spelling<'_>, &[&str]) -> Result<&'static Flag<E>>,
) -> Result<Line<'a, E>> {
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
                    None if flag.takes_argument && !tail.is_empty() => Some(tail),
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

fn value<'a, E>(
    flag: &Flag<E>,
    attached: Option<&'a str>,
    rest: &mut impl Iterator<Item = &'a str>,
) -> Result<&'a str> {
    match attached {
        Some(value) => Ok(value),
        None if flag.takes_argument => rest
            .next()
            .with_context(|| format!("--{} needs a value", flag.name)),
        None => Ok("true"),
    }
}
