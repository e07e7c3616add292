//! Windows.

use std::io;
use std::process::{self, Command};

pub const EMPTY_FILE: &str = "NUL";
/// Names the folder for temporary files.
pub const TEMP_VARIABLE: &str = "TMP";

const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
/// As after SIGINT.
const INTERRUPTED: i32 = 130;

/// Has Ctrl-C end the process, which meanwhile holds what `clean_up` gives.
pub fn exit_on_signal<T: 'static>(clean_up: fn() -> T) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let mut interrupts = runtime.block_on(async { tokio::signal::windows::ctrl_c() })?;
    // A thread of its own, since the main one may be computing.
    std::thread::Builder::new().spawn(move || {
        if runtime.block_on(interrupts.recv()).is_some() {
            let _nothing_more_starts = clean_up();
            process::exit(INTERRUPTED);
        }
    })?;
    Ok(())
}

/// Ctrl-C then reaches only this process, which would otherwise report the child's end as an error.
pub fn lead_a_group(command: &mut tokio::process::Command) {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
}

pub fn kill_group(leader: u32) {
    _ = Command::new("taskkill")
        .args(["/T", "/F", "/PID", &leader.to_string()])
        .output();
}

/// Each user has a temporary folder of their own, and what is made in it takes over its rights.
pub fn make_private(_folder: &mut tempfile::Builder<'_, '_>) {}
