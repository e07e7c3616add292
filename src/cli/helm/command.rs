//! Helm's command line, read as Helm reads it.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};

use super::flags::{self, Effect, Flag, Given, Version};
use crate::cli::pflag::{self, Spelling, boolean};
use crate::derive::install::release::{NAME_RULE, is_valid_name};
use crate::derive::install::{Action, Options};
use crate::model::Text;
use crate::source::Overrides;

#[derive(Clone)]
pub struct Command {
    pub action: Action,
    /// Only an uninstall has more than one. The first is also in `options`.
    pub releases: Vec<Text>,
    pub chart: String,
    pub namespace: Option<Text>,
    pub installs_if_absent: bool,
    pub options: Options,
    pub overrides: Overrides,
    /// The flags of the command line, in its order.
    pub flags: Vec<Given>,
}

impl Command {
    pub fn parse(
        arguments: &[String],
        overrides: Overrides,
        environment: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self> {
        let (flags, words) = split(arguments)?;
        for given in &flags {
            if let Effect::Refused(why) = given.flag.effect
                && is_on(&flags, given.flag.name)
            {
                bail!("--{} cannot be checked; {why}", given.flag.name);
            }
        }
        let mut revision = None;
        let (action, releases, chart) = match words.as_slice() {
            ["install", release, chart] => (Action::Install, vec![*release], *chart),
            ["upgrade", release, chart] => (Action::Upgrade, vec![*release], *chart),
            ["rollback", release] => (Action::Rollback, vec![*release], ""),
            ["rollback", release, number] => {
                revision = parse_revision(number)?;
                (Action::Rollback, vec![*release], "")
            }
            ["uninstall" | "delete" | "del" | "un", releases @ ..] if !releases.is_empty() => {
                (Action::Uninstall, releases.to_vec(), "")
            }
            _ => bail!(
                "cannot check this helm {}; expected install NAME CHART, upgrade NAME CHART, \
                 rollback NAME [REVISION], or uninstall NAME...",
                words.first().unwrap_or(&"command")
            ),
        };
        // The word is not repeated: after a slip of the shell's quoting, it is part of a value.
        ensure!(
            releases.iter().all(|release| is_valid_name(release)),
            NAME_RULE
        );
        let distinct: HashSet<&str> = releases.iter().copied().collect();
        ensure!(
            distinct.len() == releases.len() || is_on(&flags, "ignore-not-found"),
            "a release is named twice, and Helm fails when it does not find it the second time"
        );
        let mut command = Self {
            action,
            releases: releases.iter().copied().map(Text::from).collect(),
            chart: chart.into(),
            namespace: None,
            installs_if_absent: false,
            options: Options {
                release: releases[0].into(),
                revision,
                ..Options::default()
            },
            overrides,
            flags: Vec::new(),
        };
        for (variable, name) in flags::VARIABLES {
            if let Some(value) = environment(variable)
                && !value.is_empty()
                && !flags.iter().any(|given| given.flag.name == name)
            {
                command.apply_variable(flags::named(name, action.name())?, &value);
            }
        }
        for Given { flag, value } in &flags {
            ensure!(
                flag.commands.contains(&action.name()),
                "helm {} has no flag --{}",
                action.name(),
                flag.name
            );
            command
                .apply(flag, value)
                .with_context(|| format!("--{}", flag.name))?;
        }
        command.flags = flags;
        Ok(command)
    }

    fn apply_variable(&mut self, flag: &Flag, value: &str) {
        let values = match flag.name {
            "kube-as-group" => value.trim_matches([',', ' ']).split(',').collect(),
            _ => vec![value],
        };
        for value in values {
            // Helm too keeps its default where a variable is no number or no boolean.
            _ = self.apply(flag, value);
        }
    }

    fn apply(&mut self, flag: &Flag, value: &str) -> Result<()> {
        match flag.effect {
            // The run says that an empty user is the caller. To Helm, any other empty one is not given.
            Effect::Connect(set) if flag.name == "kube-as-user" => set(&mut self.overrides, value),
            Effect::Namespace | Effect::Connect(_) if value.is_empty() => {}
            Effect::Namespace => self.namespace = Some(value.into()),
            Effect::Connect(set) => set(&mut self.overrides, value),
            Effect::Insecure => self.overrides.insecure = boolean(value)?,
            Effect::InstallIfAbsent => self.installs_if_absent = boolean(value)?,
            Effect::Switch(set) => set(&mut self.options, boolean(value)?),
            Effect::Parse(set) => set(&mut self.options, value)?,
            Effect::Values
            | Effect::Fetch
            | Effect::PostRender
            | Effect::DependencyUpdate
            | Effect::Render
            | Effect::Reuse
            | Effect::Harmless
            | Effect::Refused(_) => {}
        }
        Ok(())
    }

    /// Checks the command against the Helm that would run it.
    pub fn suit(&self, version: Version) -> Result<()> {
        ensure!(
            flags::MODELLED.contains(&version),
            "only Helm 3.13 to 4 is modelled; use check --manifests"
        );
        let [major, minor, patch] = version;
        for given in &self.flags {
            ensure!(
                given.is_taken_by(version, self.action.name()),
                "Helm {major}.{minor}.{patch} does not take --{} as it is given",
                given.flag.name
            );
        }
        Ok(())
    }

    /// The flags whose effect is `wanted`, each as `--name=value`.
    pub fn arguments(&self, wanted: fn(Effect) -> bool) -> Vec<String> {
        let flags = self.flags.iter().filter(|given| wanted(given.flag.effect));
        flags.map(Given::argument).collect()
    }

    pub fn is_on(&self, name: &str) -> bool {
        is_on(&self.flags, name)
    }
}

/// The last mention of a flag decides.
fn is_on(flags: &[Given], name: &str) -> bool {
    let last = flags.iter().rfind(|given| given.flag.name == name);
    last.is_some_and(|given| !given.is_off())
}

/// To Helm, 0 is the revision before the last.
fn parse_revision(word: &str) -> Result<Option<u32>> {
    let number: u32 = word
        .parse()
        .context("the revision must be a number that is not negative")?;
    Ok((number != 0).then_some(number))
}

/// The flags with their values, and the other words.
fn split(arguments: &[String]) -> Result<(Vec<Given>, Vec<&str>)> {
    let line = pflag::split(arguments, |spelling, words| {
        let command = words.first().copied().unwrap_or("install");
        match spelling {
            Spelling::Long(name) => flags::named(name, command),
            Spelling::Short(letter) => flags::lettered(letter, command),
        }
    })?;
    let given = line.flags.into_iter().map(|(flag, value)| Given {
        flag,
        value: value.into(),
    });
    Ok((given.collect(), line.operands))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::derive::install::Wait;

    fn parse_with(line: &str, variables: &[(&str, &str)]) -> Result<Command> {
        let arguments: Vec<_> = line.split(' ').map(str::to_owned).collect();
        Command::parse(&arguments, Overrides::default(), &|name| {
            let variable = variables.iter().find(|(own, _)| *own == name);
            variable.map(|(_, value)| (*value).to_owned())
        })
    }

    fn parse(line: &str) -> Result<Command> {
        parse_with(line, &[])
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
        assert_eq!(
            command.arguments(|effect| matches!(effect, Effect::Values)),
            ["--values=v.yaml", "--set=a=b"]
        );
        assert_eq!(
            (command.options.wait, command.options.server_side),
            (Some(Wait::Legacy), Some(false))
        );
        assert!(command.installs_if_absent);
    }

    #[test]
    fn a_rollback_takes_a_revision_and_only_its_own_flags() {
        let revision = |line| parse(line).unwrap().options.revision;
        assert_eq!(revision("rollback web --server-side false 3"), Some(3));
        assert_eq!(revision("rollback web 0 --cleanup-on-fail"), None);
        assert_eq!(revision("rollback web"), None);
        for words in [
            "",
            " web x",
            " web -- -1",
            " web 1 2",
            " web --atomic",
            " web --set a=b",
        ] {
            assert!(parse(&format!("rollback{words}")).is_err(), "{words}");
        }
    }

    #[test]
    fn what_is_not_modelled_is_refused_by_name() {
        for (line, name) in [
            ("install a b --novel", "--novel"),
            ("install b -g", "--generate-name"),
            ("install a b --keep-history", "--keep-history"),
            ("install a b --dry-run=none --dry-run", "--dry-run"),
        ] {
            assert!(parse(line).err().unwrap().to_string().contains(name));
        }
    }

    #[test]
    fn a_refused_flag_that_is_turned_off_is_accepted() {
        for flags in [
            "--dry-run=none",
            "--dry-run --dry-run=false",
            "-g=false",
            "--name-template=",
        ] {
            assert!(parse(&format!("install a b {flags}")).is_ok(), "{flags}");
        }
    }

    #[test]
    fn only_the_variable_for_groups_is_a_list() {
        let variables = [
            ("HELM_KUBEASUSER", "CN=ci,OU=ops"),
            ("HELM_KUBEASGROUPS", " a,b, "),
        ];
        let overrides = parse_with("uninstall a", &variables).unwrap().overrides;
        assert_eq!(overrides.user.as_deref(), Some("CN=ci,OU=ops"));
        assert_eq!(overrides.groups, ["a", "b"]);
    }

    #[test]
    fn what_helm_takes_for_unset_is_unset() {
        let variables = [("HELM_MAX_HISTORY", "many"), ("HELM_KUBECONTEXT", "other")];
        let command = parse_with("upgrade a b --kube-context=", &variables).unwrap();
        assert_eq!(command.options.history_max, None);
        assert_eq!(command.overrides.context, None);
    }

    #[test]
    fn a_flag_is_refused_for_a_helm_that_lacks_it() {
        let command = parse("install a b --take-ownership").unwrap();
        assert!(command.suit([3, 16, 4]).is_err());
        assert!(command.suit([3, 17, 0]).is_ok());
    }
}
