//! Linux and macOS.

use std::fs::Permissions;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::{Pid, Signal, kill_process_group};
use signal_hook::consts::{SIGINT, SIGTERM};

pub const EMPTY_FILE: &str = "/dev/null";
/// Names the folder for temporary files.
pub const TEMP_VARIABLE: &str = "TMPDIR";

/// Has SIGTERM and SIGINT end the process, which meanwhile holds what `clean_up` gives.
///
/// As PID 1 a process ignores every signal for which it has no handler.
pub fn exit_on_signal<T: 'static>(clean_up: fn() -> T) -> io::Result<()> {
    let exit_code = Arc::new(AtomicUsize::new(0));
    let (mut woken, wake) = UnixStream::pair()?;
    for signal in [SIGTERM, SIGINT] {
        signal_hook::flag::register_usize(signal, exit_code.clone(), 128 + signal as usize)?;
        signal_hook::low_level::pipe::register(signal, wake.try_clone()?)?;
    }
    // A thread of its own, since the main one may be computing.
    std::thread::Builder::new().spawn(move || {
        if woken.read_exact(&mut [0]).is_ok() {
            let _nothing_more_starts = clean_up();
            signal_hook::low_level::exit(exit_code.load(Ordering::SeqCst) as i32);
        }
    })?;
    Ok(())
}

pub fn lead_a_group(command: &mut tokio::process::Command) {
    command.process_group(0);
}

pub fn kill_group(leader: u32) {
    if let Some(group) = Pid::from_raw(leader.cast_signed()) {
        _ = kill_process_group(group, Signal::KILL);
    }
}

pub fn make_private(folder: &mut tempfile::Builder<'_, '_>) {
    folder.permissions(Permissions::from_mode(0o700));
}
