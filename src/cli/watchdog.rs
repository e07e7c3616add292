//! Ends a run that outlasts `--timeout`, whatever it is doing.
//!
//! Requests and child processes stop at the deadline by themselves, and the run then reports what it knows. Computation
//! and a read of a pipe cannot be stopped, so a thread waits beside them. Whichever thread first comes to print the
//! run's result is the only one that does.

use std::sync::OnceLock;
use std::thread::{self, ThreadId};
use std::{io, process};

use super::cluster::Clock;
use super::{exit_code, leftovers, output};
use crate::model::{Code, Finding, Verdict};

/// `report` prints the finding, and gives the exit code.
pub fn start(clock: Clock, report: impl FnOnce(Finding) -> i32 + Send + 'static) -> io::Result<()> {
    thread::Builder::new().spawn(move || {
        thread::sleep(clock.longest_run);
        claim_the_result();
        let _nothing_more_starts = leftovers::clean_up();
        let message = "the run was still reading or computing at the timeout";
        process::exit(report(timed_out(message)));
    })?;
    Ok(())
}

pub fn timed_out(message: &str) -> Finding {
    Finding::unknown(Code::TimedOut, message).with_hint("raise --timeout")
}

/// For a command that prints something other than a report.
pub fn start_without_a_report(clock: Clock) -> io::Result<()> {
    start(clock, |finding| {
        output::print_finding(&finding);
        exit_code(Verdict::Unknown)
    })
}

/// Never returns if another thread has claimed it, since that one is about to end the process.
pub fn claim_the_result() {
    static REPORTER: OnceLock<ThreadId> = OnceLock::new();
    let own = thread::current().id();
    while *REPORTER.get_or_init(|| own) != own {
        thread::park();
    }
}
