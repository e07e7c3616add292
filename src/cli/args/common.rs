//! The flags of every command.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::BoolishValueParser;

use super::advisory::{ADVISORY_VARIABLE, Advisory};
use crate::model::Text;
use crate::rbac::grant::Subject;
use crate::report::Format;
use crate::source::{LONGEST_TIMEOUT, Overrides};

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
        value_name = "USER",
        value_parser = subject_name
    )]
    pub user: Option<Text>,
    /// A group of that user. Repeatable
    #[arg(
        long = "as-group",
        global = true,
        env = "RBAC_PREFLIGHT_AS_GROUP",
        hide_env = true,
        value_name = "GROUP",
        value_parser = subject_name
    )]
    pub groups: Vec<Text>,
    /// Check an operator's needs as yourself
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
    /// Send one access review for each permission. With false, like permissions share one [default: true]
    #[arg(long, global = true, env = "RBAC_PREFLIGHT_REVIEW_EACH", hide_env = true, value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    pub review_each: Option<bool>,

    /// text, sentences, json, fix, rbac, junit, sarif, conditions or features; for needs, text, json or rbac. Repeatable
    #[arg(short, long, global = true, env = "RBAC_PREFLIGHT_OUTPUT", hide_env = true, value_parser = destination)]
    #[arg(value_name = "FORMAT[=FILE]", help_heading = "Report")]
    pub output: Vec<Destination>,
    /// The name of the roles that -o rbac prints [default: rbac-preflight-NAMESPACE.RELEASE]
    #[arg(long, global = true, env = "RBAC_PREFLIGHT_GRANT_NAME", hide_env = true, value_parser = role_name)]
    #[arg(value_name = "NAME", help_heading = "Report")]
    pub grant_name: Option<Text>,
    /// Whom -o rbac and -o fix bind: user:NAME, group:NAME or serviceaccount:NAMESPACE:NAME [default: the checked identity]
    #[arg(long, global = true, env = "RBAC_PREFLIGHT_GRANT_TO", hide_env = true)]
    #[arg(value_name = "KIND:NAME", help_heading = "Report")]
    pub grant_to: Option<Subject>,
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
    /// Report everything, and exit 0 whatever the verdict. With always, on bad flags or input too
    #[arg(long, global = true, env = ADVISORY_VARIABLE, hide_env = true, value_parser = Advisory::parse)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "always")]
    #[arg(default_value = "false", hide_default_value = true)]
    #[arg(help_heading = "Report")]
    pub advisory: Advisory,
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

impl Common {
    pub fn prints(&self, format: Format) -> bool {
        self.output
            .iter()
            .any(|destination| destination.format == format)
    }

    pub fn overrides(&self) -> Overrides {
        Overrides {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone().filter(|name| !name.is_empty()),
            user: self.user.clone(),
            groups: self.groups.clone(),
            ..Overrides::default()
        }
    }
}

/// An empty one is most often a variable that was not set, and the server would answer for the caller.
fn subject_name(text: &str) -> Result<Text, &'static str> {
    if text.trim().is_empty() {
        return Err(
            "it is empty; name whom to check, or leave out the flag and its variable to check yourself",
        );
    }
    Ok(text.into())
}

fn role_name(text: &str) -> Result<Text, &'static str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
    if !text.starts_with(|c: char| c.is_ascii_alphanumeric())
        || !text.chars().all(is_allowed)
        || text.len() > 253
    {
        return Err("begin with a letter or digit, and use at most 253 of those, -, _, . and :");
    }
    // Applying the grant would rewrite a role of Kubernetes' own.
    if text.starts_with("system:") || ["cluster-admin", "admin", "edit", "view"].contains(&text) {
        return Err("that name is Kubernetes' own");
    }
    Ok(text.into())
}

fn destination(text: &str) -> Result<Destination, String> {
    let (name, file) = match text.split_once('=') {
        Some((name, "-")) => (name, None),
        Some((name, file)) => (name, Some(file.into())),
        None => (text, None),
    };
    match Format::BY_NAME
        .into_iter()
        .find(|(known, _)| *known == name)
    {
        Some((_, format)) => Ok(Destination { format, file }),
        None => Err(format!(
            "the formats are {}",
            Format::BY_NAME.map(|(known, _)| known).join(", ")
        )),
    }
}

fn duration(text: &str) -> Result<Duration, humantime::DurationError> {
    Ok(humantime::parse_duration(text)?.min(LONGEST_TIMEOUT))
}
