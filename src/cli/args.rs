//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::derive::install::{Action, Installer, Wait};
use crate::model::Text;
use crate::report::Format;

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
        /// install, upgrade or uninstall, with its arguments unchanged
        #[arg(
            required = true,
            trailing_var_arg = true,
            allow_hyphen_values = true,
            value_name = "COMMAND"
        )]
        arguments: Vec<String>,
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

#[derive(Args, Clone)]
#[command(next_help_heading = "Inputs")]
pub struct InputArgs {
    /// A built-in template, or a file or folder of your own
    #[arg(
        long,
        env = "RBAC_PREFLIGHT_TEMPLATE",
        hide_env = true,
        value_name = "NAME|PATH"
    )]
    pub template: Option<String>,
    /// Values for the template; a whole custom resource works. Repeatable
    #[arg(
        short = 'f',
        long,
        env = "RBAC_PREFLIGHT_VALUES",
        hide_env = true,
        value_name = "FILE",
        requires = "template"
    )]
    pub values: Vec<PathBuf>,
    /// Read the values from a live object
    #[arg(
        long,
        env = "RBAC_PREFLIGHT_VALUES_FROM",
        hide_env = true,
        value_name = "KIND/NAME",
        requires = "template"
    )]
    pub values_from: Option<String>,
    /// Set values, as in Helm
    #[arg(long, value_name = "KEY=VALUE", requires = "template")]
    pub set: Vec<String>,
    /// Set values as strings
    #[arg(long, value_name = "KEY=VALUE", requires = "template")]
    pub set_string: Vec<String>,
    /// The namespaces that the operator watches; empty means all
    #[arg(
        long,
        env = "RBAC_PREFLIGHT_TARGET_NAMESPACES",
        hide_env = true,
        value_name = "A,B",
        value_delimiter = ','
    )]
    pub target_namespaces: Vec<Text>,
    /// Objects that will exist by then, or an OLM bundle: their RBAC counts as granted. Repeatable
    #[arg(
        long,
        env = "RBAC_PREFLIGHT_PENDING",
        hide_env = true,
        value_name = "PATH"
    )]
    pub pending: Vec<PathBuf>,
    /// Objects that the identity will apply: a file, a folder, or -. Repeatable
    #[arg(
        long,
        env = "RBAC_PREFLIGHT_MANIFESTS",
        hide_env = true,
        value_name = "PATH"
    )]
    pub manifests: Vec<PathBuf>,
    /// How they are applied [default: any of the four]
    #[arg(long, env = "RBAC_PREFLIGHT_INSTALLER", hide_env = true)]
    pub installer: Option<Installer>,
    /// The commands to check, comma-separated
    #[arg(
        long,
        env = "RBAC_PREFLIGHT_ACTION",
        hide_env = true,
        value_delimiter = ',',
        default_value = "install"
    )]
    pub action: Vec<Action>,
    /// The Helm release
    #[arg(
        long,
        env = "RBAC_PREFLIGHT_RELEASE",
        hide_env = true,
        value_name = "NAME"
    )]
    pub release: Option<Text>,
    /// As in Helm
    #[arg(long, env = "RBAC_PREFLIGHT_CREATE_NAMESPACE", hide_env = true, value_parser = BoolishValueParser::new())]
    pub create_namespace: bool,
    /// As in Helm
    #[arg(long, env = "RBAC_PREFLIGHT_WAIT", hide_env = true, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "watcher", value_name = "watcher|legacy", value_parser = wait)]
    pub wait: Option<Waiting>,
    /// As in Helm
    #[arg(long, env = "RBAC_PREFLIGHT_NO_HOOKS", hide_env = true, value_parser = BoolishValueParser::new())]
    pub no_hooks: bool,
}

#[derive(Clone, Copy)]
pub struct Waiting(pub Option<Wait>);

fn wait(text: &str) -> anyhow::Result<Waiting> {
    Wait::parse(text).map(Waiting)
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Cluster and identity")]
pub struct Common {
    /// The namespace of the install or the operator [default: the context's]
    #[arg(
        short,
        long,
        global = true,
        env = "RBAC_PREFLIGHT_NAMESPACE",
        hide_env = true
    )]
    pub namespace: Option<Text>,
    /// As in kubectl
    #[arg(
        long,
        global = true,
        env = "RBAC_PREFLIGHT_KUBECONFIG",
        hide_env = true,
        value_name = "FILE"
    )]
    pub kubeconfig: Option<PathBuf>,
    /// As in kubectl
    #[arg(long, global = true, env = "RBAC_PREFLIGHT_CONTEXT", hide_env = true)]
    pub context: Option<String>,
    /// Check this user, such as system:serviceaccount:NAMESPACE:NAME, by impersonation
    #[arg(
        long = "as",
        global = true,
        env = "RBAC_PREFLIGHT_AS",
        hide_env = true,
        value_name = "USER"
    )]
    pub user: Option<Text>,
    /// A group of that user. Repeatable
    #[arg(
        long = "as-group",
        global = true,
        env = "RBAC_PREFLIGHT_AS_GROUP",
        hide_env = true,
        value_name = "GROUP"
    )]
    pub groups: Vec<Text>,
    /// Check an operator's template as yourself
    #[arg(long = "self", global = true, env = "RBAC_PREFLIGHT_SELF", hide_env = true, value_parser = BoolishValueParser::new())]
    pub as_self: bool,
    /// RBAC that says what should be held: each ServiceAccount that it binds is asked for what it is given. Repeatable
    #[arg(
        long,
        global = true,
        env = "RBAC_PREFLIGHT_EXPECT",
        hide_env = true,
        value_name = "PATH",
        help_heading = "Inputs"
    )]
    pub expect: Vec<PathBuf>,
    /// Use no cluster: judge --as by --pending alone, on a stock Kubernetes
    #[arg(long, global = true, env = "RBAC_PREFLIGHT_OFFLINE", hide_env = true, value_parser = BoolishValueParser::new())]
    pub offline: bool,
    /// The whole run's deadline [default: 60s, plus --retry-for]
    #[arg(long, global = true, env = "RBAC_PREFLIGHT_TIMEOUT", hide_env = true, value_parser = duration, value_name = "TIME")]
    pub timeout: Option<Duration>,
    /// How long to keep asking while RBAC arrives
    #[arg(long, global = true, env = "RBAC_PREFLIGHT_RETRY_FOR", hide_env = true, value_parser = duration, value_name = "TIME")]
    #[arg(default_value = "0s")]
    pub retry_for: Duration,
    /// Send one review for each permission, even where the rules show that fewer will do
    #[arg(long, global = true, env = "RBAC_PREFLIGHT_REVIEW_EACH", hide_env = true, value_parser = BoolishValueParser::new())]
    pub review_each: bool,

    /// text, sentences, json, fix, junit, sarif, conditions or features; for needs, text, json or rbac. Repeatable
    #[arg(short, long, global = true, env = "RBAC_PREFLIGHT_OUTPUT", hide_env = true, value_parser = destination)]
    #[arg(value_name = "FORMAT[=FILE]", help_heading = "Report")]
    pub output: Vec<Destination>,
    /// Warnings fail too
    #[arg(long, global = true, env = "RBAC_PREFLIGHT_STRICT", hide_env = true, value_parser = BoolishValueParser::new())]
    #[arg(help_heading = "Report")]
    pub strict: bool,
    /// Accept one kind of finding, for one object (Kind/name) or all. Repeatable
    #[arg(
        long,
        global = true,
        env = "RBAC_PREFLIGHT_IGNORE",
        hide_env = true,
        value_name = "CODE[:OBJECT]"
    )]
    #[arg(help_heading = "Report")]
    pub ignore: Vec<String>,
    /// Report everything, and exit 0 whatever the verdict
    #[arg(long, global = true, env = "RBAC_PREFLIGHT_ADVISORY", hide_env = true, value_parser = BoolishValueParser::new())]
    #[arg(help_heading = "Report")]
    pub advisory: bool,
    /// Leave nothing out of the text
    #[arg(short, long, global = true, env = "RBAC_PREFLIGHT_VERBOSE", hide_env = true, value_parser = BoolishValueParser::new())]
    #[arg(help_heading = "Report")]
    pub verbose: bool,
    /// Log each round of requests to standard error
    #[arg(long, global = true, env = "RBAC_PREFLIGHT_DEBUG", hide_env = true, value_parser = BoolishValueParser::new())]
    #[arg(help_heading = "Report")]
    pub debug: bool,
    /// Where a pod's termination message goes, if that file exists
    #[arg(
        long,
        global = true,
        env = "RBAC_PREFLIGHT_TERMINATION_LOG",
        hide_env = true,
        value_name = "FILE"
    )]
    #[arg(default_value = "/dev/termination-log", help_heading = "Report")]
    pub termination_log: PathBuf,
}

#[derive(Clone)]
pub struct Destination {
    pub format: Format,
    /// None for standard output.
    pub file: Option<PathBuf>,
}

fn destination(text: &str) -> Result<Destination, String> {
    let (name, file) = text
        .split_once('=')
        .map_or((text, None), |(name, file)| (name, Some(file)));
    let known = || {
        Format::value_variants()
            .iter()
            .map(|format| format!("{format:?}").to_lowercase())
            .collect::<Vec<_>>()
    };
    let format = Format::from_str(name, false)
        .map_err(|_| format!("the formats are {}", known().join(", ")))?;
    Ok(Destination {
        format,
        file: file.filter(|file| *file != "-").map(Into::into),
    })
}

fn duration(text: &str) -> anyhow::Result<Duration> {
    const LONGEST: Duration = Duration::from_hours(24 * 365);
    Ok(humantime::parse_duration(text)?.min(LONGEST))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_flags_are_consistent() {
        <super::Cli as clap::CommandFactory>::command().debug_assert();
    }
}
