//! kubectl's command line, read as kubectl reads it.

use anyhow::{Result, bail, ensure};

use super::flags::{self, Effect, Flags};
use super::{kuberc, values};
use crate::cli::pflag;
use crate::model::Text;
use crate::source::Overrides;

/// Looks up a variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Apply,
    Create,
    Delete,
}

#[derive(Clone)]
pub struct Command {
    pub verb: Verb,
    /// The types and names of a delete.
    pub(super) operands: Vec<String>,
    pub(super) flags: Flags,
    pub namespace: Option<Text>,
    pub overrides: Overrides,
    pub notes: Vec<String>,
}

impl Command {
    pub fn parse(
        arguments: &[String],
        overrides: Overrides,
        environment: Environment<'_>,
    ) -> Result<Self> {
        let line = pflag::split(arguments, |spelling, operands| {
            // Another command's flags are not in the table, and the command is the thing to name.
            if !operands.is_empty() {
                verb(operands)?;
            }
            flags::find(spelling)
        })?;
        let verb = verb(&line.operands)?;
        let name = line.operands[0];
        let given = line
            .flags
            .iter()
            .map(|(flag, value)| (*flag, (*value).into()));
        let mut flags = Flags(given.collect());
        let mut notes = kuberc::add_defaults(&mut flags, name, environment)?;
        for (flag, _) in &flags.0 {
            ensure!(
                flag.commands.contains(&name),
                "kubectl {name} has no flag --{}",
                flag.name
            );
            if let Effect::Refused(why) = flag.effect
                && flags.is_in_effect(flag)
            {
                bail!("--{} cannot be checked; {why}", flag.name);
            }
        }
        values::check(&flags, verb)?;
        ensure!(
            flags.last("applyset").is_none()
                || environment("KUBECTL_APPLYSET")
                    .is_some_and(|on| on.eq_ignore_ascii_case("true")),
            "kubectl has the flag --applyset only with KUBECTL_APPLYSET=true"
        );
        if flags.last("as") == Some("") && overrides.user.is_none() {
            notes.push("--as is empty, so kubectl acts as the kubeconfig's own user, and that is who was checked".into());
        }
        Ok(Self {
            verb,
            operands: line.operands[1..].iter().map(|&word| word.into()).collect(),
            namespace: flags.text("namespace").map(Text::from),
            overrides: connection(&flags, overrides)?,
            flags,
            notes,
        })
    }
}

/// No operand is repeated: after a slip of the shell's quoting, it is part of a value.
fn verb(operands: &[&str]) -> Result<Verb> {
    Ok(match operands {
        ["apply"] => Verb::Apply,
        ["create"] => Verb::Create,
        ["delete", ..] => Verb::Delete,
        ["apply", ..] => {
            bail!("kubectl apply is checked with -f or -k, and with no subcommand or other word")
        }
        ["create", ..] => bail!(
            "kubectl create is checked with -f or -k, and with no subcommand; pipe what yours prints with \
             --dry-run=client -o yaml to: rbac-preflight kubectl create -f -"
        ),
        _ => bail!("cannot check this kubectl command; expected apply, create or delete"),
    })
}

/// kubectl's flags, over this program's own.
fn connection(flags: &Flags, own: Overrides) -> Result<Overrides> {
    let text = |name| flags.text(name).map(String::from);
    let path = |name| flags.text(name).map(Into::into);
    let user = flags.text("as").map(Text::from);
    // The groups that were named for another user would add to this one's rights.
    let mut groups = if user.is_some() {
        Vec::new()
    } else {
        own.groups
    };
    groups.extend(flags.values("as-group").map(Text::from));
    Ok(Overrides {
        kubeconfig: path("kubeconfig").or(own.kubeconfig),
        context: text("context").or(own.context),
        cluster: text("cluster"),
        credentials: text("user"),
        user: user.or(own.user),
        groups,
        server: text("server"),
        token: text("token"),
        ca_file: path("certificate-authority"),
        client_certificate: text("client-certificate"),
        client_key: text("client-key"),
        tls_server_name: text("tls-server-name"),
        insecure: flags.is_on("insecure-skip-tls-verify")?,
        defaults_to_pod_namespace: true,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Command> {
        let arguments: Vec<_> = line.split(' ').map(str::to_owned).collect();
        let own = Overrides {
            user: Some("ann".into()),
            groups: vec!["admins".into()],
            ..Overrides::default()
        };
        Command::parse(&arguments, own, &|_| None)
    }

    #[test]
    fn flags_may_stand_anywhere_and_short_ones_may_join() {
        let command = parse("-nold --context c apply -Rf a --filename=b -n=shop").unwrap();
        assert_eq!(command.namespace.unwrap(), "shop");
        assert_eq!(command.overrides.context.unwrap(), "c");
        assert!(command.flags.values("filename").eq(["a", "b"]));
        assert!(command.flags.is_on("recursive").unwrap());
    }

    #[test]
    fn another_user_does_not_inherit_the_groups() {
        let groups = |line| parse(line).unwrap().overrides.groups;
        assert_eq!(groups("apply --as bob --as-group a,b"), ["a,b"]);
        assert_eq!(groups("apply"), ["admins"]);
    }

    #[test]
    fn what_is_not_modelled_is_refused_by_name() {
        for (line, name) in [
            ("apply --novel", "--novel"),
            ("create --prune", "--prune"),
            ("apply --dry-run=none --dry-run=server", "--dry-run"),
            ("apply --applyset a", "KUBECTL_APPLYSET"),
            (
                "create secret generic a --from-literal=b=c",
                "no subcommand",
            ),
            ("get pods --watch", "expected apply"),
        ] {
            let error = parse(line).err().unwrap().to_string();
            assert!(error.contains(name), "{error}");
        }
        assert!(parse("create --dry-run=none --edit=false --raw=").is_ok());
    }
}
