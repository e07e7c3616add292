//! Runs one of the user's programs to its end, and takes what it prints.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::leftovers::ProcessGroup;
use crate::limits;

/// What a program wrote to standard error before it failed. It may quote any value, so it cannot be displayed.
pub struct Complaint(pub String);

/// A program's standard output, if it succeeded.
pub type Printed = Result<Vec<u8>, Complaint>;

/// `name` is the program as messages call it, and `advice` says what to do if it cannot be started.
pub async fn run(mut process: Command, input: &[u8], name: &str, advice: &str) -> Result<Printed> {
    process
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut group = ProcessGroup::spawn(&mut process).with_context(|| {
        let path = process.as_std().get_program();
        format!("cannot run {}; {advice}", path.display())
    })?;
    let child = &mut group.leader;
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let feed = async {
        if let Some(mut stdin) = stdin {
            // A program that fails early reads nothing, and its exit code says so.
            _ = stdin.write_all(input).await;
        }
        Ok(())
    };
    let ((), stdout, stderr) = tokio::try_join!(feed, read(stdout, name), read(stderr, name))?;
    let status = child.wait().await?;
    ensure!(status.code().is_some(), "{name} was ended by {status}");
    if status.success() {
        Ok(Ok(stdout))
    } else {
        Ok(Err(Complaint(String::from_utf8_lossy(&stderr).into())))
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>, name: &str) -> Result<Vec<u8>> {
    let limit = limits::MANIFEST_BYTES;
    let mut bytes = Vec::new();
    let pipe = pipe.with_context(|| format!("{name}'s output is not piped"))?;
    pipe.take(limit + 1).read_to_end(&mut bytes).await?;
    ensure!(
        bytes.len() as u64 <= limit,
        "{name}'s output is larger than the limit of {} MB",
        limit / 1_000_000
    );
    Ok(bytes)
}
