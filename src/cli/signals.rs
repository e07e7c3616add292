//! SIGTERM and SIGINT end the run at once, and leave no child process and no temporary file.

use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::process::{Pid, Signal, kill_process_group};
use signal_hook::consts::{SIGINT, SIGTERM};

/// What a signal has to remove.
struct Leftovers {
    groups: Vec<u32>,
    folders: Vec<PathBuf>,
}

/// Whatever makes a leftover holds this lock meanwhile. A signal takes it for good, so nothing is made after the
/// clean-up, and the main thread cannot report the killed Helm as an error.
static LEFTOVERS: Mutex<Leftovers> = Mutex::new(Leftovers {
    groups: Vec::new(),
    folders: Vec::new(),
});

fn leftovers() -> MutexGuard<'static, Leftovers> {
    LEFTOVERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// As PID 1 a process ignores every signal for which it has no handler.
pub fn install() -> io::Result<()> {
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

/// Ends the child processes and removes the temporary folders. No other is made or dropped while the result is held.
pub fn clean_up() -> impl Drop {
    let leftovers = leftovers();
    kill(&leftovers.groups);
    leftovers.folders.iter().for_each(|folder| remove(folder));
    leftovers
}

fn kill(groups: &[u32]) {
    for group in groups
        .iter()
        .filter_map(|id| Pid::from_raw(id.cast_signed()))
    {
        _ = kill_process_group(group, Signal::KILL);
    }
}

fn remove(folder: &Path) {
    // A process that was just killed may still finish making one file.
    _ = std::fs::remove_dir_all(folder).or_else(|_| std::fs::remove_dir_all(folder));
}

/// A child and all that it starts. They are killed if it is dropped before the child was waited for.
pub struct ProcessGroup {
    pub leader: tokio::process::Child,
    id: Option<u32>,
}

impl ProcessGroup {
    pub fn spawn(command: &mut tokio::process::Command) -> io::Result<Self> {
        let mut leftovers = leftovers();
        let leader = command.process_group(0).kill_on_drop(true).spawn()?;
        let id = leader.id();
        leftovers.groups.extend(id);
        Ok(Self { leader, id })
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let mut leftovers = leftovers();
        kill(self.leader.id().as_slice());
        leftovers.groups.retain(|group| Some(*group) != self.id);
    }
}

/// A folder that only this user can enter, removed when it is dropped.
pub struct TempFolder(PathBuf);

impl TempFolder {
    pub fn new() -> io::Result<Self> {
        let mut leftovers = leftovers();
        let path = tempfile::Builder::new()
            .prefix("rbac-preflight-")
            .permissions(std::fs::Permissions::from_mode(0o700))
            .tempdir()?
            .keep();
        leftovers.folders.push(path.clone());
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Makes a file with a name of its own.
    pub fn keep(&self, content: &[u8]) -> io::Result<PathBuf> {
        let _leftovers = leftovers();
        let (mut file, path) = tempfile::NamedTempFile::new_in(&self.0)?.keep()?;
        file.write_all(content)?;
        Ok(path)
    }

    /// Makes a folder with these files, and returns its path.
    pub fn make(&self, name: &str, files: &[(&str, &str)]) -> io::Result<PathBuf> {
        let _leftovers = leftovers();
        let folder = self.0.join(name);
        std::fs::create_dir_all(&folder)?;
        for (file, content) in files {
            let path = folder.join(file);
            std::fs::create_dir_all(path.parent().unwrap_or(&folder))?;
            std::fs::write(path, content)?;
        }
        Ok(folder)
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        let mut leftovers = leftovers();
        remove(&self.0);
        leftovers.folders.retain(|folder| *folder != self.0);
    }
}
