//! The flags that name what `check`, `needs` and `render` are about.

use std::path::PathBuf;

use clap::Args;
use clap::builder::BoolishValueParser;

use crate::derive::install::{Action, Installer, Wait};
use crate::model::Text;

#[derive(Args, Clone)]
#[command(next_help_heading = "Inputs")]
pub struct InputArgs {
    /// A built-in template, or a file or folder of your own
    #[arg(
        long,
        env = "RBAC_PREFLIGHT_TEMPLATE",
        hide_env = true,
        value_name = "NAME|PATH",
        group = "takes_values"
    )]
    pub template: Option<String>,
    /// A Helm operator's watches.yaml; -f gives the custom resource
    #[arg(
        long,
        env = "RBAC_PREFLIGHT_WATCHES",
        hide_env = true,
        value_name = "FILE",
        group = "takes_values",
        requires = "values",
        conflicts_with_all = ["manifests", "release", "values_from", "set", "set_string", "set_json", "set_file", "set_literal"]
    )]
    pub watches: Option<PathBuf>,
    /// Values for the template; a whole custom resource works. Repeatable
    #[arg(
        short = 'f',
        long,
        env = "RBAC_PREFLIGHT_VALUES",
        hide_env = true,
        value_name = "FILE",
        requires = "takes_values"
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
    /// Set values as JSON, or merge a whole JSON object
    #[arg(long, value_name = "KEY=JSON", requires = "template")]
    pub set_json: Vec<String>,
    /// Set values to the content of files
    #[arg(long, value_name = "KEY=FILE", requires = "template")]
    pub set_file: Vec<String>,
    /// Set one value to a string, with no escapes or commas to mind
    #[arg(long, value_name = "KEY=TEXT", requires = "template")]
    pub set_literal: Vec<String>,
    /// A program wrote the input files: findings name values and objects, and no lines
    #[arg(long, env = "RBAC_PREFLIGHT_GENERATED_FILES", hide_env = true, value_parser = BoolishValueParser::new())]
    pub generated_files: bool,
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
    /// An API server's audit log, plain or gzip, or -: each request of the identity is a need. Repeatable
    #[arg(
        long,
        env = "RBAC_PREFLIGHT_AUDIT_LOG",
        hide_env = true,
        value_name = "PATH"
    )]
    pub audit_log: Vec<PathBuf>,
    /// Objects that the identity will apply: a file, a folder, or -. Repeatable
    #[arg(
        long,
        env = "RBAC_PREFLIGHT_MANIFESTS",
        hide_env = true,
        value_name = "PATH"
    )]
    pub manifests: Vec<PathBuf>,
    /// An Argo CD Application with its AppProject, or a Flux HelmRelease or Kustomization: it gives the installer, its
    /// options, the namespace and the account. Repeatable
    #[arg(
        long,
        env = "RBAC_PREFLIGHT_FROM",
        hide_env = true,
        value_name = "FILE"
    )]
    #[arg(conflicts_with_all = ["release", "create_namespace", "wait", "no_hooks", "watches", "template", "audit_log"])]
    pub from: Vec<PathBuf>,
    /// How they are applied [default: any of helm3, helm4, kubectl and kubectl-ssa]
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
    /// With --pending: the namespace of that release [default: --namespace]
    #[arg(long, env = "RBAC_PREFLIGHT_RELEASE_NAMESPACE", hide_env = true)]
    #[arg(value_name = "NAMESPACE", requires_all = ["release", "pending"], conflicts_with = "manifests")]
    pub release_namespace: Option<Text>,
    /// With --pending and --release: the RBAC that this Argo CD Application tracks goes away too
    #[arg(long, env = "RBAC_PREFLIGHT_ARGOCD_APPLICATION", hide_env = true)]
    #[arg(value_name = "NAME", requires_all = ["release", "pending"], conflicts_with = "manifests")]
    pub argocd_application: Option<Text>,
    /// With --pending: the key `release` of Helm's Secret for the revision whose other RBAC goes away
    #[arg(long, env = "RBAC_PREFLIGHT_RELEASE_RECORD", hide_env = true)]
    #[arg(
        value_name = "FILE",
        requires = "pending",
        conflicts_with = "manifests"
    )]
    pub release_record: Option<PathBuf>,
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
