//! The command line.

mod advisory;
mod common;
mod inputs;
mod operator;

use std::collections::BTreeMap;
use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};

pub use advisory::{Advisory, names_a_check};
pub use common::{Common, Destination};
pub use inputs::InputArgs;
pub use operator::OperatorArgs;

const EXIT_CODES: &str = "Exit codes: 0 pass, 1 fail, 2 bad flags or input, 3 something could not be verified.\n\
                          A flag with one value also reads RBAC_PREFLIGHT_<FLAG>.";

/// Finds every Kubernetes permission that an install or an operator will be refused, before it runs
#[derive(Parser)]
#[command(version, after_help = EXIT_CODES, max_term_width = 120)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub operator: OperatorArgs,
    /// The flags that were given, by their long name.
    #[arg(skip)]
    pub given: BTreeMap<String, Origin>,
}

pub enum Origin {
    CommandLine,
    Variable(String),
}

#[derive(Subcommand)]
pub enum Command {
    /// Check that an identity has what a template's values or a set of manifests need
    #[command(after_help = EXIT_CODES)]
    Check(InputArgs),
    /// Print what is needed and why, held or not
    Needs(InputArgs),
    /// Check a Helm command line without running it. This program's own flags go before the word helm
    Helm {
        /// install, upgrade, rollback or uninstall, with its arguments unchanged
        #[arg(
            required = true,
            trailing_var_arg = true,
            allow_hyphen_values = true,
            value_name = "COMMAND"
        )]
        arguments: Vec<String>,
    },
    /// Check a kubectl command line without running it. This program's own flags go before the word kubectl
    Kubectl {
        /// apply, create or delete, with its arguments unchanged
        #[arg(
            required = true,
            trailing_var_arg = true,
            allow_hyphen_values = true,
            value_name = "COMMAND"
        )]
        arguments: Vec<String>,
    },
    /// Print the templates/preflight.yaml that adds the hook to a chart
    Init {
        /// A folder, an archive or a reference, as for Helm
        chart: String,
        /// Helm's flags that find the chart or give it values, such as --version and --set
        #[arg(
            trailing_var_arg = true,
            allow_hyphen_values = true,
            value_name = "FLAG"
        )]
        flags: Vec<String>,
    },
    /// Hold a template against recorded runs: fail on each request that no need covers. Uses no cluster
    Test(super::audit::TestArgs),
    /// Print a draft template, learnt from recorded runs. Uses no cluster
    Learn {
        /// A folder with values.yaml and the audit logs, *.jsonl
        #[arg(required = true, value_name = "RUN")]
        runs: Vec<std::path::PathBuf>,
    },
    /// List the built-in templates, or print one
    Templates { name: Option<String> },
    /// Print what a template renders to
    Render(InputArgs),
    /// Print the JSON Schema of a template's output or of the JSON report
    Schema { name: SchemaName },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SchemaName {
    Template,
    Report,
}

impl Command {
    pub fn writes_reports(&self) -> bool {
        matches!(
            self,
            Self::Check(_) | Self::Needs(_) | Self::Helm { .. } | Self::Kubectl { .. }
        )
    }
}

impl Cli {
    /// All that follows the command `helm` or `kubectl` is that program's, though some flags are spelt as ours are.
    pub fn read(words: &[OsString]) -> Result<Self, clap::Error> {
        let (ours, theirs) = Self::split_at_installer(words);
        let is_for_us = |word: &OsString| ["--", "-h", "--help"].iter().any(|own| word == own);
        if theirs.first().is_none_or(is_for_us) {
            return Self::read_with(Self::command(), words);
        }
        Self::read_with(Self::command(), &[ours, &["--".into()], theirs].concat())
    }

    /// The words up to the command `helm` or `kubectl`, and those after it. The line need not be valid.
    pub fn split_at_installer(words: &[OsString]) -> (&[OsString], &[OsString]) {
        let is_installer = |word: &OsString| word == "helm" || word == "kubectl";
        if !words.iter().any(is_installer) {
            return (words, &[]);
        }
        match Self::find_command(words) {
            Some(index) if is_installer(&words[index]) => words.split_at(index + 1),
            _ => (words, &[]),
        }
    }

    /// Which word is the command, in a line that need not be valid.
    fn find_command(words: &[OsString]) -> Option<usize> {
        let program = Self::command();
        let awaits_value = |word: &str| {
            let is_spelt = |flag: &clap::Arg| match word.strip_prefix("--") {
                Some(long) => flag.get_long() == Some(long),
                None => flag
                    .get_short()
                    .is_some_and(|short| word.trim_start_matches(['-', 'v']) == short.to_string()),
            };
            let takes_next = |flag: &&clap::Arg| {
                flag.get_action().takes_values() && !flag.is_require_equals_set()
            };
            word.starts_with('-') && program.get_arguments().filter(takes_next).any(is_spelt)
        };
        let mut rest = words.iter().enumerate().skip(1);
        while let Some((index, word)) = rest.next() {
            if program.find_subcommand(word).is_some() {
                return Some(index);
            } else if awaits_value(&word.to_string_lossy()) {
                rest.next();
            }
        }
        None
    }

    /// For a command line that will run elsewhere, and so never sees this environment.
    pub fn read_without_variables(words: &[OsString]) -> Result<Self, clap::Error> {
        let without = |command: clap::Command| command.mut_args(|flag| flag.env(None));
        Self::read_with(without(Self::command()).mut_subcommands(without), words)
    }

    fn read_with(mut program: clap::Command, words: &[OsString]) -> Result<Self, clap::Error> {
        let matches = program.try_get_matches_from_mut(words)?;
        let mut cli = Self::from_arg_matches(&matches)?;
        if cli.operator.template.is_some() && !matches!(cli.command, Command::Helm { .. }) {
            let message = "--template goes after the command; only for helm does it go before";
            return Err(program.error(ErrorKind::ArgumentConflict, message));
        }
        // clap hands the global flags down to the command.
        if let Some((name, matches)) = matches.subcommand()
            && let Some(command) = program.find_subcommand(name)
        {
            cli.given = given_flags(command, matches);
        }
        Ok(cli)
    }
}

fn given_flags(command: &clap::Command, matches: &ArgMatches) -> BTreeMap<String, Origin> {
    let mut given = BTreeMap::new();
    for flag in command.get_arguments() {
        let (id, Some(long)) = (flag.get_id().as_str(), flag.get_long()) else {
            continue;
        };
        // A variable that is empty, or turns a switch off, asks for nothing.
        let is_empty = matches
            .try_get_raw(id)
            .ok()
            .flatten()
            .is_none_or(|mut values| values.all(|value| value.is_empty()));
        let is_off = (!flag.get_action().takes_values()
            && matches!(matches.try_get_one(id), Ok(Some(false))))
            || matches!(matches.try_get_one(id), Ok(Some(Advisory::Off)));
        if is_empty || is_off {
            continue;
        }
        let origin = match (matches.value_source(id), flag.get_env()) {
            (Some(ValueSource::CommandLine), _) => Origin::CommandLine,
            (Some(ValueSource::EnvVariable), Some(name)) => {
                Origin::Variable(name.to_string_lossy().into_owned())
            }
            _ => continue,
        };
        given.insert(long.to_owned(), origin);
    }
    given
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Cli {
        let words: Vec<OsString> = line.split(' ').map(OsString::from).collect();
        Cli::read(&words).unwrap()
    }

    #[test]
    fn the_flags_are_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn flags_after_the_word_helm_are_helms() {
        let cli = read("rbac-preflight -n helm helm -v 1 install web helm");
        assert_eq!(cli.common.namespace.unwrap(), "helm");
        assert!(!cli.common.verbose);
        assert!(
            matches!(cli.command, Command::Helm { arguments } if arguments == ["-v", "1", "install", "web", "helm"])
        );
    }

    #[test]
    fn a_value_may_be_the_word_helm() {
        assert!(
            read("rbac-preflight check --manifests helm -v")
                .common
                .verbose
        );
    }
}
