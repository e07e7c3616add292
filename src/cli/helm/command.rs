//! Helm's command line. Every flag is in one table: modelled, handed to the render, harmless, or refused by name.

use anyhow::{Context, Result, bail, ensure};

use crate::derive::install::{Action, Options, Wait};
use crate::model::Text;
use crate::source::Overrides;

pub struct Command {
    pub action: Action,
    pub chart: String,
    pub namespace: Option<Text>,
    pub installs_if_absent: bool,
    pub options: Options,
    pub overrides: Overrides,
    /// The flags that decide what the chart renders to, each as `--name=value`.
    pub render_flags: Vec<String>,
    /// Those that only `helm upgrade` takes.
    pub reuse_flags: Vec<String>,
    helm4_flag: Option<&'static str>,
}

#[derive(Clone, Copy)]
enum Effect {
    Render,
    Reuse,
    Harmless,
    Refused(&'static str),
    Switch(fn(&mut Command, bool)),
    Store(fn(&mut Command, &str)),
    Set(fn(&mut Command, &str) -> Result<()>),
}

struct Flag {
    name: &'static str,
    /// What it means without `=`; none if it takes the next argument.
    bare: Option<&'static str>,
    /// The commands that take it, by their initials; `x` is uninstall.
    commands: &'static str,
    effect: Effect,
}

const fn switch(name: &'static str, commands: &'static str, effect: Effect) -> Flag {
    Flag {
        name,
        bare: Some("true"),
        commands,
        effect,
    }
}

const fn valued(name: &'static str, commands: &'static str, effect: Effect) -> Flag {
    Flag {
        name,
        bare: None,
        commands,
        effect,
    }
}

use Effect::{Harmless, Refused, Render, Reuse, Set, Store, Switch};

const UNKNOWN_NAME: Effect = Refused("the release's name must be known; give it as an argument");

#[rustfmt::skip]
const FLAGS: &[Flag] = &[
    switch("atomic", "iu", Switch(|it, on| it.options.rollback_on_failure = on)),
    switch("rollback-on-failure", "iu", Switch(|it, on| it.options.rollback_on_failure = on)),
    switch("create-namespace", "iu", Switch(|it, on| it.options.create_namespace = on)),
    switch("force", "iu", Switch(|it, on| it.options.force_replace = on)),
    switch("force-replace", "iu", Switch(|it, on| it.options.force_replace = on)),
    switch("ignore-not-found", "x", Switch(|it, on| it.options.ignore_not_found = on)),
    switch("install", "u", Switch(|it, on| it.installs_if_absent = on)),
    switch("keep-history", "x", Switch(|it, on| it.options.keep_history = on)),
    switch("no-hooks", "iux", Switch(|it, on| it.options.no_hooks = on)),
    switch("replace", "i", Switch(|it, on| it.options.replace = on)),
    switch("skip-crds", "iu", Switch(|it, on| it.options.skip_crds = on)),
    switch("take-ownership", "iu", Switch(|it, on| it.options.take_ownership = on)),
    switch("wait", "iux", Set(|it, value| Wait::parse(value).map(|wait| it.options.wait = wait))),
    switch("server-side", "i", Set(set_server_side)),
    valued("server-side", "u", Set(set_server_side)),
    valued("history-max", "u", Set(set_history_max)),

    valued("namespace", "iux", Store(|it, value| it.namespace = Some(value.into()))),
    valued("kubeconfig", "iux", Store(|it, value| it.overrides.kubeconfig = Some(value.into()))),
    valued("kube-context", "iux", Store(|it, value| it.overrides.context = Some(value.into()))),
    valued("kube-as-user", "iux", Store(|it, value| it.overrides.user = Some(value.into()))),
    valued("kube-as-group", "iux", Store(|it, value| it.overrides.groups.push(value.into()))),
    valued("kube-apiserver", "iux", Store(|it, value| it.overrides.server = Some(value.into()))),
    valued("kube-token", "iux", Store(|it, value| it.overrides.token = Some(value.into()))),
    valued("kube-ca-file", "iux", Store(|it, value| it.overrides.ca_file = Some(value.into()))),
    valued("kube-tls-server-name", "iux", Store(|it, value| it.overrides.tls_server_name = Some(value.into()))),
    switch("kube-insecure-skip-tls-verify", "iux", Switch(|it, on| it.overrides.insecure = on)),

    valued("values", "iu", Render), valued("set", "iu", Render), valued("set-string", "iu", Render),
    valued("set-file", "iu", Render), valued("set-json", "iu", Render), valued("set-literal", "iu", Render),
    valued("version", "iu", Render), valued("repo", "iu", Render), valued("username", "iu", Render),
    valued("password", "iu", Render), valued("ca-file", "iu", Render), valued("cert-file", "iu", Render),
    valued("key-file", "iu", Render), valued("keyring", "iu", Render), valued("post-renderer", "iu", Render),
    valued("post-renderer-args", "iu", Render), valued("registry-config", "iux", Render),
    valued("repository-cache", "iux", Render), valued("repository-config", "iux", Render),
    valued("content-cache", "iux", Render), switch("devel", "iu", Render), switch("dependency-update", "iu", Render),
    switch("enable-dns", "iu", Render), switch("insecure-skip-tls-verify", "iu", Render), switch("verify", "iu", Render),
    switch("pass-credentials", "iu", Render), switch("plain-http", "iu", Render),
    switch("skip-schema-validation", "iu", Render),
    switch("reuse-values", "u", Reuse), switch("reset-values", "u", Reuse), switch("reset-then-reuse-values", "u", Reuse),

    valued("burst-limit", "iux", Harmless), valued("qps", "iux", Harmless), valued("color", "iux", Harmless),
    valued("colour", "iux", Harmless), valued("timeout", "iux", Harmless), valued("description", "iux", Harmless),
    valued("cascade", "x", Harmless), valued("labels", "iu", Harmless), valued("output", "iu", Harmless),
    switch("debug", "iux", Harmless), switch("cleanup-on-fail", "u", Harmless), switch("hide-notes", "iu", Harmless),
    switch("disable-openapi-validation", "iu", Harmless), switch("force-conflicts", "iu", Harmless),
    switch("render-subchart-notes", "iu", Harmless), switch("wait-for-jobs", "iu", Harmless),

    switch("dry-run", "iux", Refused("leave it out: the command is never run")),
    switch("hide-secret", "iu", Refused("leave it out: the command is never run")),
    switch("generate-name", "i", UNKNOWN_NAME), valued("name-template", "i", UNKNOWN_NAME),
];

const SHORT: [(char, &str); 6] = [
    ('f', "values"),
    ('n', "namespace"),
    ('i', "install"),
    ('g', "generate-name"),
    ('l', "labels"),
    ('o', "output"),
];

const ONLY_HELM_4: [&str; 7] = [
    "rollback-on-failure",
    "force-replace",
    "force-conflicts",
    "server-side",
    "content-cache",
    "color",
    "colour",
];

/// The variables that stand for flags. Helm also sets them for a plugin, in place of the flags.
const VARIABLES: [(&str, &str); 10] = [
    ("HELM_NAMESPACE", "namespace"),
    ("HELM_KUBECONTEXT", "kube-context"),
    ("HELM_KUBEASUSER", "kube-as-user"),
    ("HELM_KUBEASGROUPS", "kube-as-group"),
    ("HELM_KUBEAPISERVER", "kube-apiserver"),
    ("HELM_KUBETOKEN", "kube-token"),
    ("HELM_KUBECAFILE", "kube-ca-file"),
    ("HELM_KUBETLS_SERVER_NAME", "kube-tls-server-name"),
    (
        "HELM_KUBEINSECURE_SKIP_TLS_VERIFY",
        "kube-insecure-skip-tls-verify",
    ),
    ("HELM_MAX_HISTORY", "history-max"),
];

pub fn variables() -> impl Iterator<Item = &'static str> {
    VARIABLES.iter().map(|(variable, _)| *variable)
}

fn boolean(value: &str) -> Result<bool> {
    match value {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => bail!("it takes true or false"),
    }
}

fn set_history_max(command: &mut Command, value: &str) -> Result<()> {
    command.options.history_max = Some(usize::try_from(value.parse::<i64>()?).unwrap_or(0));
    Ok(())
}

fn set_server_side(command: &mut Command, value: &str) -> Result<()> {
    command.options.server_side = (value != "auto").then(|| boolean(value)).transpose()?;
    Ok(())
}

impl Command {
    pub fn parse(
        arguments: &[String],
        overrides: Overrides,
        environment: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self> {
        let (flags, words) = split(arguments)?;
        let (action, release, chart) = match words.as_slice() {
            ["install", release, chart] => (Action::Install, *release, *chart),
            ["upgrade", release, chart] => (Action::Upgrade, *release, *chart),
            [verb, release] if UNINSTALL.contains(verb) => (Action::Uninstall, *release, ""),
            _ => {
                flags.iter().try_for_each(|(flag, _)| flag.refusal())?;
                let verb = words.first().unwrap_or(&"command");
                bail!(
                    "cannot check this helm {verb}; expected install NAME CHART, upgrade NAME CHART, or uninstall NAME"
                )
            }
        };
        let is_name = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c);
        ensure!(
            (1..=53).contains(&release.len()) && release.chars().all(is_name),
            "{release} cannot be the name of a release"
        );
        let mut command = Self {
            action,
            chart: chart.into(),
            namespace: None,
            installs_if_absent: false,
            options: Options {
                release: release.into(),
                ..Options::default()
            },
            overrides,
            render_flags: Vec::new(),
            reuse_flags: Vec::new(),
            helm4_flag: None,
        };
        for (variable, name) in VARIABLES
            .iter()
            .filter(|(_, name)| !flags.iter().any(|(flag, _)| flag.name == *name))
        {
            let Some(flag) = FLAGS.iter().find(|flag| flag.name == *name) else {
                continue;
            };
            for value in environment(variable)
                .unwrap_or_default()
                .split(',')
                .filter(|value| !value.is_empty())
            {
                command.apply(flag, value).context(*variable)?;
            }
        }
        for (flag, value) in flags {
            flag.refusal()?;
            ensure!(
                flag.commands.contains(initial(action)),
                "helm {} has no flag --{}",
                action.name(),
                flag.name
            );
            command
                .apply(flag, value)
                .with_context(|| format!("--{}", flag.name))?;
        }
        Ok(command)
    }

    fn apply(&mut self, flag: &'static Flag, value: &str) -> Result<()> {
        if ONLY_HELM_4.contains(&flag.name) || flag.name == "wait" && boolean(value).is_err() {
            self.helm4_flag = Some(flag.name);
        }
        match flag.effect {
            Render => self.render_flags.push(format!("--{}={value}", flag.name)),
            Reuse => self.reuse_flags.push(format!("--{}={value}", flag.name)),
            Switch(set) => set(self, boolean(value)?),
            Store(set) => set(self, value),
            Set(set) => set(self, value)?,
            Harmless | Refused(_) => {}
        }
        Ok(())
    }

    /// Checks the command against the Helm that would run it.
    pub fn suit(&mut self, version: [u32; 3]) -> Result<()> {
        ensure!(
            ([3, 13, 0]..[5, 0, 0]).contains(&version),
            "only Helm 3.13 to 4 is modelled; use check --manifests"
        );
        if let Some(flag) = self.helm4_flag.filter(|_| version[0] == 3) {
            bail!("Helm 3 does not take --{flag} as it is given");
        }
        self.options.helm_version = Some(version);
        Ok(())
    }
}

const UNINSTALL: [&str; 4] = ["uninstall", "delete", "del", "un"];

fn initial(action: Action) -> char {
    match action {
        Action::Install => 'i',
        Action::Upgrade => 'u',
        Action::Uninstall => 'x',
    }
}

impl Flag {
    fn refusal(&self) -> Result<()> {
        if let Refused(why) = self.effect {
            bail!("--{} cannot be checked; {why}", self.name)
        } else {
            Ok(())
        }
    }
}

type Given<'a> = (&'static Flag, &'a str);

/// The flags with their values, and the other words.
fn split(arguments: &[String]) -> Result<(Vec<Given<'_>>, Vec<&str>)> {
    let (mut flags, mut words) = (Vec::new(), Vec::new());
    let mut rest = arguments.iter().map(String::as_str);
    while let Some(argument) = rest.next() {
        let is_upgrade = words.first() == Some(&"upgrade");
        let find = |name: &str| {
            let named = FLAGS.iter().filter(|flag| flag.name == name);
            let flag = named.max_by_key(|flag| flag.commands.contains('u') == is_upgrade);
            flag.with_context(|| {
                format!("the Helm flag --{name} is not known, so what it needs is not known either")
            })
        };
        let mut take = |flag: &'static Flag, attached: Option<_>| -> Result<()> {
            let value = attached.or(flag.bare).or_else(|| rest.next());
            flags.push((
                flag,
                value.with_context(|| format!("--{} needs a value", flag.name))?,
            ));
            Ok(())
        };
        if argument == "--" {
            words.extend(rest.by_ref());
        } else if let Some(long) = argument.strip_prefix("--") {
            let (name, attached) = long
                .split_once('=')
                .map_or((long, None), |(name, value)| (name, Some(value)));
            take(find(name)?, attached)?;
        } else if let Some(letters) = argument
            .strip_prefix('-')
            .filter(|letters| !letters.is_empty())
        {
            for (at, letter) in letters.char_indices() {
                let name = SHORT.iter().find(|(short, _)| *short == letter);
                let flag = find(
                    name.with_context(|| format!("the Helm flag -{letter} is not known"))?
                        .1,
                )?;
                let tail = &letters[at + 1..];
                let attached = tail
                    .strip_prefix('=')
                    .or(Some(tail).filter(|tail| !tail.is_empty() && flag.bare.is_none()));
                take(flag, attached)?;
                if attached.is_some() {
                    break;
                }
            }
        } else {
            words.push(argument);
        }
    }
    Ok((flags, words))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Command> {
        Command::parse(
            &line.split(' ').map(str::to_owned).collect::<Vec<_>>(),
            Overrides::default(),
            &|_| None,
        )
    }

    #[test]
    fn flags_may_stand_anywhere_and_short_ones_may_join() {
        let command = parse(
            "-nteam upgrade web -if v.yaml ./chart --wait=legacy --set a=b --server-side false",
        )
        .unwrap();
        assert_eq!(
            (command.namespace.as_deref(), command.chart.as_str()),
            (Some("team"), "./chart")
        );
        assert_eq!(command.render_flags, ["--values=v.yaml", "--set=a=b"]);
        assert_eq!(
            (command.options.wait, command.options.server_side),
            (Some(Wait::Legacy), Some(false))
        );
        assert!(command.installs_if_absent);
    }

    #[test]
    fn what_is_not_modelled_is_refused_by_name() {
        for (line, name) in [
            ("install a b --novel", "--novel"),
            ("install b -g", "--generate-name"),
            ("install a b --keep-history", "--keep-history"),
        ] {
            assert!(parse(line).err().unwrap().to_string().contains(name));
        }
    }
}
