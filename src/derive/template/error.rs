//! What can go wrong between a template's text and its needs.

use minijinja::{Error, ErrorKind};

pub fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.into())
}

/// Carries one of our errors through minijinja, which keeps it as the source of its own.
pub fn carrying(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::from(ErrorKind::InvalidOperation).with_source(error)
}

/// The template called `fail`.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

/// A fault in another file of the template. The text names its own file and line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct FileFault(pub String);

/// A mistake at one place of a template's output.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", dotted(path))]
pub struct Slip {
    /// A step into a list is its index.
    pub path: Vec<String>,
    pub cause: String,
}

impl Slip {
    pub fn new(path: &[impl AsRef<str>], cause: impl Into<String>) -> Self {
        Self {
            path: path.iter().map(|step| step.as_ref().into()).collect(),
            cause: cause.into(),
        }
    }
}

/// A path as people write it: `needs[0].rules`.
pub fn dotted(path: &[String]) -> String {
    let mut text = String::new();
    for step in path {
        if step.parse::<usize>().is_ok() {
            text += &format!("[{step}]");
        } else if text.is_empty() {
            text += step;
        } else {
            text += &format!(".{step}");
        }
    }
    if text.is_empty() {
        text += "the top level";
    }
    text
}
