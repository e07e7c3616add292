//! Reads a file, or standard input, as text.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::model::Text;

pub fn display_name(path: &Path) -> Text {
    if path == "-" {
        "standard input".into()
    } else {
        path.to_string_lossy().into()
    }
}

/// Reads at most `limit` bytes of UTF-8, or of what a byte-order mark announces.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    let read = || -> Result<String> {
        let decoded = DecodeReaderBytesBuilder::new()
            .strip_bom(true)
            .utf8_passthru(true)
            .build(open(path)?);
        let bytes = read_at_most(decoded, size_of_file(path), limit)?;
        String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = valid.split(|byte| *byte == b'\n').count();
            anyhow!("line {line} is not valid UTF-8; save the file as UTF-8")
        })
    };
    read().with_context(|| format!("cannot read {}", display_name(path)))
}

/// Reads at most `limit` bytes as they are. The error does not name the file.
pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    read_at_most(open(path)?, size_of_file(path), limit)
}

/// `-` is standard input.
pub(super) fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    if path == "-" {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path)?))
}

/// Zero where it is not known, as for a pipe.
fn size_of_file(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}

fn read_at_most(source: impl Read, expected: u64, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(usize::try_from(expected.min(limit + 1))?);
    source.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= limit,
        "the input is larger than the limit of {} MB",
        limit.div_ceil(1_000_000)
    );
    Ok(bytes)
}
