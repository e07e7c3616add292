//! Splits kubectl's arguments into flags and operands.

use crate::derive::commands::UNKNOWN;

/// The flags whose effect on requests is known. Any other flag, such as `--as`, `--dry-run` or
/// `--filename`, leaves the command out.
const WITH_VALUE: &str = "
    aggregation-rule annotation audience cache-dir cert chunk-size class clusterip
    clusterrole container containers current-replicas default-backend description docker-email
    docker-password docker-server docker-username duration env external-name field-manager
    field-selector for from from-env-file from-file from-literal grace-period group hard image key keys
    label-columns limit-bytes limits max-log-requests max-unavailable min-available namespace node-port
    non-resource-url output patch patch-file pod-running-timeout port preemption-policy replicas requests
    resource resource-name restart revision role rule schedule scopes selector serviceaccount since
    since-time sort-by subresource tail tcp template timeout type user v value verb";
const SWITCHES: &str = "
    all all-containers all-namespaces allow-missing-template-keys append-hash cascade follow force
    global-default ignore-not-found insecure-skip-tls-verify no-headers now overwrite previous quiet
    save-config show-events show-kind show-labels show-managed-fields stdin timestamps tty validate wait
    watch watch-only";

#[derive(Default)]
pub struct Arguments<'a> {
    /// The verb first. What follows `--` is not among them.
    pub operands: Vec<&'a str>,
    /// By long name. A switch without a value has `true`.
    flags: Vec<(&'a str, &'a str)>,
}

impl<'a> Arguments<'a> {
    /// None if a flag is not known, or if a word might be any flag.
    pub fn parse(words: &'a [String]) -> Option<Self> {
        let mut arguments = Self::default();
        let mut words = words.iter().map(String::as_str);
        while let Some(word) = words.next() {
            if word == "--" {
                // Elsewhere the rest are operands, which nobody writes this way.
                let takes_command = matches!(arguments.verb(), "exec" | "create");
                return takes_command.then_some(arguments);
            } else if let Some(flag) = word.strip_prefix("--") {
                arguments.add_long(flag, &mut words)?;
            } else if let Some(letters) = word.strip_prefix('-') {
                arguments.add_short(letters, &mut words)?;
            } else if word.starts_with(UNKNOWN) {
                return None;
            } else {
                arguments.operands.push(word);
            }
        }
        Some(arguments)
    }

    pub fn verb(&self) -> &'a str {
        self.operands.first().copied().unwrap_or_default()
    }

    pub fn values(&self, flag: &str) -> impl Iterator<Item = &'a str> {
        let given = self.flags.iter().filter(move |(name, _)| *name == flag);
        given.map(|(_, value)| *value)
    }

    /// The last one given wins.
    pub fn value(&self, flag: &str) -> Option<&'a str> {
        self.values(flag).last()
    }

    pub fn is_on(&self, switch: &str) -> bool {
        matches!(
            self.value(switch),
            Some("true" | "True" | "TRUE" | "t" | "T" | "1")
        )
    }

    fn add_long(&mut self, flag: &'a str, rest: &mut impl Iterator<Item = &'a str>) -> Option<()> {
        let (name, value) = match flag.split_once('=') {
            Some((name, value)) if is_in(WITH_VALUE, name) => (name, value),
            Some((name, value)) if is_in(SWITCHES, name) && !value.contains(UNKNOWN) => {
                (name, value)
            }
            None if is_in(WITH_VALUE, flag) => (flag, rest.next()?),
            None if is_in(SWITCHES, flag) => (flag, "true"),
            _ => return None,
        };
        // Only for a binding is `--user` a subject. Elsewhere it picks a kubeconfig's credentials.
        if name == "user" && !self.operands.get(1)?.ends_with("rolebinding") {
            return None;
        }
        self.flags.push((name, value));
        Some(())
    }

    /// Such as `-it`, `-n shop`, `-nshop` or `-n=shop`.
    fn add_short(
        &mut self,
        mut letters: &'a str,
        rest: &mut impl Iterator<Item = &'a str>,
    ) -> Option<()> {
        loop {
            let (letter, after) = letters.split_at_checked(1)?;
            let name = self.long_name(letter)?;
            let value = match after.strip_prefix('=') {
                Some(value) if is_in(SWITCHES, name) && value.contains(UNKNOWN) => return None,
                Some(value) => value,
                None if is_in(SWITCHES, name) && !after.is_empty() => {
                    self.flags.push((name, "true"));
                    letters = after;
                    continue;
                }
                None if is_in(SWITCHES, name) => "true",
                None if after.is_empty() => rest.next()?,
                None => after,
            };
            self.flags.push((name, value));
            return Some(());
        }
    }

    fn long_name(&self, letter: &str) -> Option<&'static str> {
        Some(match (letter, self.verb()) {
            ("A", _) => "all-namespaces",
            ("L", _) => "label-columns",
            ("c", _) => "container",
            ("e", "set") => "env",
            ("f", "logs") => "follow",
            ("i", "exec") => "stdin",
            ("l", _) => "selector",
            ("n", _) => "namespace",
            ("o", _) => "output",
            ("p", "logs") => "previous",
            ("p", "patch") => "patch",
            ("q", "exec") => "quiet",
            ("t", "exec") => "tty",
            ("v", _) => "v",
            ("w", _) => "watch",
            _ => return None,
        })
    }
}

fn is_in(flags: &str, name: &str) -> bool {
    flags.split_ascii_whitespace().any(|flag| flag == name)
}
