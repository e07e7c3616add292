//! Child processes and temporary files, of which a run that is ended early must leave none.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::system;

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

/// Ends the child processes and removes the temporary folders. No other is made or dropped while the result is held.
pub fn clean_up() -> impl Drop {
    let leftovers = leftovers();
    leftovers
        .groups
        .iter()
        .copied()
        .for_each(system::kill_group);
    leftovers.folders.iter().for_each(|folder| remove(folder));
    leftovers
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
        system::lead_a_group(command);
        let leader = command.kill_on_drop(true).spawn()?;
        let id = leader.id();
        leftovers.groups.extend(id);
        Ok(Self { leader, id })
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let mut leftovers = leftovers();
        if let Some(running) = self.leader.id() {
            system::kill_group(running);
        }
        leftovers.groups.retain(|group| Some(*group) != self.id);
    }
}

/// A folder that only this user can enter, removed when it is dropped.
pub struct TempFolder(PathBuf);

impl TempFolder {
    pub fn new() -> io::Result<Self> {
        let mut leftovers = leftovers();
        let mut builder = tempfile::Builder::new();
        system::make_private(&mut builder);
        let path = builder.prefix("rbac-preflight-").tempdir()?.keep();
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
            // Another render's Helm may be reading it.
            if !std::fs::read(&path).is_ok_and(|present| present == content.as_bytes()) {
                std::fs::write(path, content)?;
            }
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
