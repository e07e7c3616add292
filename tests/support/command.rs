//! Running a program in a clean environment.

use std::ffi::OsStr;
use std::fmt;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use super::{Folder, Report, repository};

/// The program under test, with no cluster. `words` is split at white space.
pub fn preflight(words: &str) -> Cmd {
    Cmd::new(env!("CARGO_BIN_EXE_rbac-preflight"))
        .without_go_garbage_collection()
        .words(words)
}

/// A program that `scripts/tools` installs, such as `k8s/bin/kubectl`.
pub fn tool(path: &str) -> PathBuf {
    let path = repository(".tools").join(path);
    assert!(
        path.exists(),
        "{} is missing; run scripts/tools",
        path.display()
    );
    path
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Helm {
    V3,
    V4,
}

impl Helm {
    pub const BOTH: [Self; 2] = [Self::V3, Self::V4];

    pub fn path(self) -> PathBuf {
        tool(match self {
            Self::V3 => "helm3/bin/helm",
            Self::V4 => "k8s/bin/helm",
        })
    }

    /// This Helm, with no cluster.
    pub fn command(self, words: &str) -> Cmd {
        Cmd::new(self.path())
            .without_go_garbage_collection()
            .words(words)
    }
}

/// A command that inherits `PATH` alone and gets an empty home, so no test reaches the developer's own cluster.
#[must_use = "call run()"]
pub struct Cmd {
    command: Command,
    _home: Folder,
}

impl Cmd {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let home = Folder::new();
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .env("HOME", home.path());
        command.stdin(Stdio::null());
        Self {
            command,
            _home: home,
        }
    }

    /// Helm and kubectl end so soon that collecting garbage is a third of their CPU time.
    pub(super) fn without_go_garbage_collection(self) -> Self {
        self.env("GOGC", "off").env("GOMEMLIMIT", "512MiB")
    }

    /// Adds arguments, split at white space.
    pub fn words(self, words: &str) -> Self {
        self.args(words.split_whitespace())
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    pub fn stdin(mut self, input: impl AsRef<[u8]>) -> Self {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).unwrap();
        file.rewind().unwrap();
        self.command.stdin(file);
        self
    }

    /// For a test that spawns the process itself. Keep `self` for as long as the process runs.
    pub fn process(&mut self) -> &mut Command {
        &mut self.command
    }

    pub fn run(mut self) -> Run {
        let words = std::iter::once(self.command.get_program()).chain(self.command.get_args());
        let line = words
            .map(OsStr::to_string_lossy)
            .collect::<Vec<_>>()
            .join(" ");
        let output = self
            .command
            .output()
            .unwrap_or_else(|error| panic!("cannot run {line}: {error}"));
        Run {
            line,
            code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    /// Runs, and asserts the exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Run {
        self.run().exits(code)
    }

    /// Runs, and asserts exit code 0.
    #[track_caller]
    pub fn succeeds(self) -> Run {
        self.exits(0)
    }

    /// Runs with JSON output, and asserts the exit code.
    #[track_caller]
    pub fn report(self, code: i32) -> Report {
        self.env("RBAC_PREFLIGHT_OUTPUT", "json")
            .exits(code)
            .report()
    }
}

/// A finished command. It displays as the command line and all of its output.
pub struct Run {
    line: String,
    /// -1 after a signal.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == code, "expected exit code {code} from {self}");
        self
    }

    /// Asserts that stdout or stderr holds `words`.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.stdout.contains(words) || self.stderr.contains(words),
            "expected {words:?} from {self}"
        );
        self
    }

    /// Asserts that neither stdout nor stderr holds `words`.
    #[track_caller]
    pub fn never_says(self, words: &str) -> Self {
        assert!(
            !self.stdout.contains(words) && !self.stderr.contains(words),
            "did not expect {words:?} from {self}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("expected JSON ({error}) from {self}"))
    }

    #[track_caller]
    pub fn report(&self) -> Report {
        Report(self.json())
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{}\nexit code {}\n--- stdout\n{}--- stderr\n{}",
            self.line, self.code, self.stdout, self.stderr
        )
    }
}
