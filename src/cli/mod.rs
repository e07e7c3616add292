//! Flags in, exit code out.

mod args;
mod audit;
mod catalog;
mod child;
mod cluster;
mod ending;
mod from;
#[cfg(test)]
mod fuzz;
mod helm;
mod idle_flags;
mod init;
mod kubectl;
mod leftovers;
mod load;
mod output;
mod pflag;
mod progress;
mod session;
mod stale_reports;
mod stop;
mod system;
mod values_from;
mod watchdog;

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};

use anyhow::Result;

use crate::Verdict;
use crate::report::printable;
use args::{Advisory, Cli, Command, Common};
use cluster::Clock;

const BAD_INPUT: i32 = 2;

/// Room for the deepest input that the limits allow.
const STACK_BYTES: usize = 64 << 20;

/// Runs the program on this process's arguments, and gives its exit code.
pub fn run() -> i32 {
    let words: Vec<OsString> = env::args_os().collect();
    let cli = match Cli::read(&words) {
        Ok(cli) => cli,
        Err(error) => {
            // `--help` and `--version` come this way too.
            if error.use_stderr() {
                stale_reports::remove(&words);
            }
            _ = error.print();
            let advisory = Advisory::among(&words).unwrap_or_else(Advisory::of_environment);
            if advisory == Advisory::Always && args::names_a_check(&words) {
                return 0;
            }
            return error.exit_code();
        }
    };
    let result = start(&cli, &words);
    watchdog::claim_the_result();
    match result {
        Ok(code) => code,
        Err(error) => {
            if cli.command.writes_reports() {
                stale_reports::remove(&words);
            }
            let is_a_check = matches!(
                cli.command,
                Command::Check(_) | Command::Helm { .. } | Command::Kubectl { .. }
            );
            refuse(&error, &cli.common, is_a_check)
        }
    }
}

/// Prints an error, and gives its exit code.
fn refuse(error: &anyhow::Error, common: &Common, is_a_check: bool) -> i32 {
    let message = format!("error: {}", printable(&format!("{error:#}")));
    output::leave_termination_message(&common.termination_log, &message);
    _ = writeln!(io::stderr(), "{message}");
    if is_a_check && common.advisory == Advisory::Always {
        0
    } else {
        BAD_INPUT
    }
}

fn exit_code(verdict: Verdict) -> i32 {
    match verdict {
        Verdict::Pass => 0,
        Verdict::Fail => 1,
        Verdict::Unknown => 3,
    }
}

fn start(cli: &Cli, words: &[OsString]) -> Result<i32> {
    system::exit_on_signal(leftovers::clean_up)?;
    if cli.common.debug {
        log_to_stderr();
    }
    // These ask no cluster and may take minutes, so they have no deadline by default.
    let is_for_authors = matches!(
        cli.command,
        Command::Init { .. } | Command::Learn { .. } | Command::Test(_)
    );
    if is_for_authors && cli.common.timeout.is_some() {
        watchdog::start_without_a_report(Clock::start(&cli.common)?)?;
    }
    let text = match &cli.command {
        Command::Templates { name } => catalog::templates(name.as_deref())?,
        Command::Schema { name } => catalog::schema(*name)?,
        Command::Completions { shell } => catalog::completions(*shell),
        Command::Check(args) | Command::Needs(args) => {
            return block_on(session::check(cli, session::Subject::Files(args), words));
        }
        Command::Helm { arguments } => {
            return block_on(session::check(
                cli,
                session::Subject::Helm(arguments),
                words,
            ));
        }
        Command::Kubectl { arguments } => {
            let subject = session::Subject::Kubectl(arguments);
            return block_on(session::check(cli, subject, words));
        }
        Command::Init { chart, flags } => {
            output::print_notes(&idle_flags::without_a_cluster(cli));
            return block_on(init::run(chart, flags));
        }
        Command::Learn { runs } => return audit::learn(cli, runs),
        Command::Test(args) => return audit::test(cli, args),
        Command::Render(args) => return block_on(session::render(cli, args)),
    };
    output::print_notes(&idle_flags::without_a_cluster(cli));
    output::to_stdout(|out| out.write_all(&text))?;
    Ok(0)
}

fn block_on(session: impl Future<Output = Result<i32>>) -> Result<i32> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .thread_stack_size(STACK_BYTES)
        .build()?;
    let code = runtime.block_on(session);
    // A thread may still be waiting for input.
    runtime.shutdown_background();
    code
}

/// Only our own events: a library's could hold a header or a body.
fn log_to_stderr() {
    use tracing_subscriber::prelude::*;
    use tracing_subscriber::{filter, fmt};
    let own = filter::Targets::new().with_target(env!("CARGO_CRATE_NAME"), tracing::Level::DEBUG);
    let format = fmt::layer()
        .with_timer(fmt::time::uptime())
        .with_writer(io::stderr);
    tracing_subscriber::registry().with(format).with(own).init();
}
