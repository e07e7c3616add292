//! Flags in, exit code out.

mod args;
mod audit;
mod catalog;
mod child;
mod cluster;
mod from;
mod helm;
mod idle_flags;
mod init;
mod kubectl;
mod load;
mod output;
mod pflag;
mod progress;
mod session;
mod signals;
mod stale_reports;
mod stop;
mod values_from;

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};

use anyhow::Result;

use crate::Verdict;
use crate::report::printable;
use args::{Advisory, Cli, Command};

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
    match start(&cli, &words) {
        Ok(code) => code,
        Err(error) => {
            if cli.command.writes_reports() {
                stale_reports::remove(&words);
            }
            let message = format!("error: {}", printable(&format!("{error:#}")));
            output::leave_termination_message(&cli.common.termination_log, &message);
            _ = writeln!(io::stderr(), "{message}");
            match (cli.common.advisory, &cli.command) {
                (
                    Advisory::Always,
                    Command::Check(_) | Command::Helm { .. } | Command::Kubectl { .. },
                ) => 0,
                _ => BAD_INPUT,
            }
        }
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
    signals::install()?;
    if cli.common.debug {
        log_to_stderr();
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
