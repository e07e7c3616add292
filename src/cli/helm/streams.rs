//! Inputs that can be read only once. Helm runs several times, so each run gets a private copy.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use same_file::Handle;

use super::command::Command;
use super::program::Program;
use crate::limits;

/// The flags that name files, in the order that Helm reads them, which decides who gets standard input.
const FILE_FLAGS: [&str; 8] = [
    "registry-config",
    "repository-config",
    "ca-file",
    "cert-file",
    "key-file",
    "keyring",
    "values",
    "set-file",
];

/// A part of a flag's value.
#[derive(Debug, PartialEq)]
enum Piece {
    /// Passed on as it is.
    Syntax(String),
    File(String),
}

pub async fn replace_with_copies(command: &mut Command, program: &Program) -> Result<()> {
    if is_stream(&command.chart) {
        let copy = copy(command.chart.clone(), program).await;
        command.chart = copy.context("the chart")?;
    }
    let flags = &mut command.flags;
    for name in FILE_FLAGS {
        for given in flags.iter_mut().filter(|given| given.flag.name == name) {
            let (pieces, escape): (_, fn(&str) -> String) = match name {
                "values" => (csv_pieces(&given.value), quote_for_csv),
                "set-file" => (assignment_pieces(&given.value), escape_for_set),
                _ => (vec![Piece::File(given.value.clone())], str::to_owned),
            };
            let takes_dash = matches!(name, "values" | "set-file");
            let (mut rewritten, mut has_copied) = (String::new(), false);
            for piece in pieces {
                match piece {
                    Piece::Syntax(text) => rewritten += &text,
                    Piece::File(path) if takes_dash && path.trim() == "-" || is_stream(&path) => {
                        let copy = copy(path, program).await;
                        rewritten += &escape(&copy.with_context(|| format!("--{name}"))?);
                        has_copied = true;
                    }
                    Piece::File(path) => rewritten += &escape(&path),
                }
            }
            if has_copied {
                given.value = rewritten;
            }
        }
    }
    Ok(())
}

/// Whether a second reader could get other content. What cannot be opened is left for Helm to refuse.
fn is_stream(path: &str) -> bool {
    let Ok(file) = fs::metadata(path) else {
        return false;
    };
    let is_stdin = || match (Handle::stdin(), Handle::from_path(path)) {
        (Ok(stdin), Ok(named)) => stdin == named,
        _ => false,
    };
    !file.is_dir() && (!file.is_file() || Path::new(path).starts_with("/dev/fd") || is_stdin())
}

async fn copy(path: String, program: &Program) -> Result<String> {
    let folder = program.folder()?;
    let limit = limits::TEXT_BYTES;
    let read = move || -> io::Result<Vec<u8>> {
        let source: Box<dyn Read> = match path.trim() {
            "-" => Box::new(io::stdin()),
            _ => Box::new(File::open(&path)?),
        };
        let mut content = Vec::new();
        source.take(limit + 1).read_to_end(&mut content)?;
        Ok(content)
    };
    let content = tokio::task::spawn_blocking(read).await??;
    ensure!(
        content.len() as u64 <= limit,
        "the input is larger than the limit of {} MB",
        limit / 1_000_000
    );
    let copy = folder
        .keep(&content)
        .context("cannot write a temporary file")?;
    Ok(copy.to_string_lossy().into())
}

/// `a.yaml,"b,c.yaml"`
fn csv_pieces(list: &str) -> Vec<Piece> {
    let (mut pieces, mut file, mut is_quoted) = (Vec::new(), String::new(), false);
    let mut rest = list.chars().peekable();
    while let Some(next) = rest.next() {
        match next {
            '"' if is_quoted && rest.next_if_eq(&'"').is_some() => file.push('"'),
            '"' => is_quoted = !is_quoted,
            ',' if !is_quoted => {
                pieces.push(Piece::File(std::mem::take(&mut file)));
                pieces.push(Piece::Syntax(",".into()));
            }
            // Helm reads one record.
            '\n' if !is_quoted => break,
            other => file.push(other),
        }
    }
    pieces.push(Piece::File(file));
    pieces
}

/// The files in such a list, which kubectl's `-f` is too.
pub fn csv_fields(list: &str) -> Vec<String> {
    files(csv_pieces(list))
}

fn files(pieces: Vec<Piece>) -> Vec<String> {
    let file = |piece| match piece {
        Piece::File(path) => Some(path),
        Piece::Syntax(_) => None,
    };
    pieces.into_iter().filter_map(file).collect()
}

fn quote_for_csv(path: &str) -> String {
    format!("\"{}\"", path.replace('"', "\"\""))
}

/// `a.b=file,c={file,file}`
fn assignment_pieces(assignments: &str) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut rest = assignments;
    while !rest.is_empty() {
        let (key, after) = rest.split_at(unescaped(rest, &['=']).map_or(rest.len(), |at| at + 1));
        let is_list = after.starts_with('{');
        pieces.push(Piece::Syntax(key.into()));
        rest = after;
        if is_list {
            pieces.push(Piece::Syntax("{".into()));
            rest = &rest[1..];
        }
        let stops: &[char] = if is_list { &[',', '}'] } else { &[','] };
        while !rest.is_empty() {
            let (file, after) = rest.split_at(unescaped(rest, stops).unwrap_or(rest.len()));
            let (stop, after) = after.split_at(after.len().min(1));
            pieces.extend([Piece::File(unescape(file)), Piece::Syntax(stop.into())]);
            rest = after;
            if !is_list || stop == "}" {
                break;
            }
        }
    }
    pieces
}

/// Where the first of `stops` is that no backslash escapes.
fn unescaped(text: &str, stops: &[char]) -> Option<usize> {
    let mut rest = text.char_indices();
    while let Some((at, next)) = rest.next() {
        if next == '\\' {
            rest.next();
        } else if stops.contains(&next) {
            return Some(at);
        }
    }
    None
}

fn unescape(text: &str) -> String {
    let (mut plain, mut rest) = (String::new(), text.chars());
    while let Some(next) = rest.next() {
        plain.extend(if next == '\\' {
            rest.next()
        } else {
            Some(next)
        });
    }
    plain
}

fn escape_for_set(path: &str) -> String {
    path.chars().flat_map(|next| ['\\', next]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_values_files_is_csv() {
        assert_eq!(
            files(csv_pieces(r#"a,"b,c","d""e",-"#)),
            ["a", "b,c", "d\"e", "-"]
        );
    }

    #[test]
    fn set_file_names_files_in_values_and_in_lists() {
        assert_eq!(
            files(assignment_pieces(r"a\=b=one\,two,c[0]={x,y},d=-")),
            ["one,two", "x", "y", "-"]
        );
    }
}
