//! What each of kubectl's verbs sends.

use super::targets::{self, Target, is_name};
use super::{Certainty, Invocation};
use crate::derive::commands::UNKNOWN;
use Certainty::{Likely, Necessary};

impl<'a> Invocation<'a> {
    /// Records the requests. None if they cannot be known.
    pub(super) fn run(&mut self, operands: &[&'a str]) -> Option<()> {
        match operands {
            ["get", rest @ ..] => self.get(rest),
            ["describe", rest @ ..] => self.describe(rest),
            ["create", "token", name] => self.create_token(name),
            ["create", "secret", _, name] => self.create("secret", name),
            ["create", "service" | "svc", _, name] => self.create("service", name),
            ["create", kind, name] => self.create(kind, name),
            ["delete", rest @ ..] => self.delete(rest),
            ["label" | "annotate" | "taint", rest @ ..] => {
                self.patch(before_changes(rest), Necessary)
            }
            ["patch", rest @ ..] => self.patch(rest, Necessary),
            ["scale", rest @ ..] => self.scale(rest),
            ["wait", rest @ ..] => self.wait(rest),
            ["rollout", "status", rest @ ..] => self.follow(rest, Necessary),
            ["rollout", "restart" | "pause" | "resume", rest @ ..] => self.patch(rest, Necessary),
            ["set", "serviceaccount" | "sa", rest @ .., _] => self.patch(rest, Necessary),
            // These send no patch when the object is already as they want it.
            ["set", "image" | "env" | "resources", rest @ ..] => {
                self.patch(before_changes(rest), Likely)
            }
            ["cordon" | "uncordon", rest @ ..] => self.patch(&of_type("nodes", rest), Likely),
            ["logs"] => self.reach_pod(&[], "get", "log"),
            ["logs", pod] | ["logs", pod, _] => self.reach_pod(&[pod], "get", "log"),
            ["exec", pod] => self.reach_pod(&[pod], "create", "exec"),
            _ => None,
        }
    }

    fn get(&mut self, operands: &[&'a str]) -> Option<()> {
        let subresource = self.subresource()?;
        for target in self.targets(operands)? {
            self.find(target, subresource);
            if self.arguments.is_on("watch") || self.arguments.is_on("watch-only") {
                self.send(Necessary, "watch", target, "");
            }
        }
        Some(())
    }

    /// What else it reads, and whether it can do without, differs from kind to kind.
    fn describe(&mut self, operands: &[&'a str]) -> Option<()> {
        for target in self.targets(operands)? {
            self.find(target, "");
            self.send_to_each(Necessary, "get", target, "");
        }
        Some(())
    }

    fn create(&mut self, kind: &str, name: &'a str) -> Option<()> {
        let api = targets::resolve(kind, self.catalog)?;
        if let Some(source) = self.arguments.value("from") {
            for cron_job in targets::parse(&[source], self.catalog)? {
                self.find(cron_job, "");
            }
        }
        self.mentioned.push(Target {
            api,
            name: is_name(name).then_some(name),
        });
        // The name is in the body, where the authorizer does not look.
        self.send(Necessary, "create", Target { api, name: None }, "");
        Some(())
    }

    fn create_token(&mut self, name: &'a str) -> Option<()> {
        for account in self.targets(&["serviceaccounts", name])? {
            self.send(Necessary, "create", account, "token");
        }
        Some(())
    }

    /// It then waits for the object to go, but takes a refusal to read it as success.
    fn delete(&mut self, operands: &[&'a str]) -> Option<()> {
        for target in self.targets(operands)? {
            if target.name.is_none() {
                self.find(target, "");
            }
            self.send_to_each(Necessary, "delete", target, "");
        }
        Some(())
    }

    fn patch(&mut self, operands: &[&'a str], certainty: Certainty) -> Option<()> {
        let subresource = self.subresource()?;
        for target in self.targets(operands)? {
            self.find(target, subresource);
            self.send_to_each(certainty, "patch", target, subresource);
        }
        Some(())
    }

    fn scale(&mut self, operands: &[&'a str]) -> Option<()> {
        let has_precondition = match self.arguments.value("current-replicas") {
            Some(count) => count.parse::<i32>().ok()? != -1,
            None => false,
        };
        let waits = self.arguments.value("timeout").is_some_and(is_nonzero);
        for target in self.targets(operands)? {
            self.find(target, "");
            if has_precondition || waits {
                self.send_to_each(Necessary, "get", target, "scale");
            }
            let verb = if has_precondition { "update" } else { "patch" };
            self.send_to_each(Necessary, verb, target, "scale");
        }
        Some(())
    }

    fn wait(&mut self, operands: &[&'a str]) -> Option<()> {
        let conditions: Vec<_> = self
            .arguments
            .values("for")
            .map(str::to_lowercase)
            .collect();
        let only_reads = self
            .arguments
            .value("timeout")
            .is_some_and(|time| !is_nonzero(time))
            || conditions.iter().all(|condition| condition == "create")
            || conditions
                .iter()
                .any(|condition| condition.starts_with(UNKNOWN));
        if only_reads {
            for target in self.targets(operands)? {
                self.find(target, "");
            }
            Some(())
        } else if conditions.iter().any(|condition| condition == "delete") {
            // The object may be gone already.
            self.follow(operands, Likely)
        } else {
            self.follow(operands, Necessary)
        }
    }

    /// Runs an informer on each object. Refused its watch, an informer lists again and again, so the
    /// command is late but may still succeed.
    fn follow(&mut self, operands: &[&'a str], certainty: Certainty) -> Option<()> {
        for target in self.targets(operands)? {
            self.find(target, "");
            self.send_to_each(certainty, "list", target, "");
            self.send_to_each(Likely, "watch", target, "");
        }
        Some(())
    }

    /// The operand is a pod, or a workload or Service of which kubectl picks a pod.
    fn reach_pod(&mut self, operands: &[&'a str], verb: &str, subresource: &str) -> Option<()> {
        let api = self.catalog.resource("", "pods")?;
        for target in self.targets(&of_type("pods", operands))? {
            self.find(target, "");
            let mut pod = target;
            if target.api.resource != "pods" {
                pod = Target { api, name: None };
                self.find(pod, "");
            }
            self.send_to_each(Necessary, verb, pod, subresource);
        }
        Some(())
    }

    fn subresource(&self) -> Option<&'a str> {
        match self.arguments.value("subresource") {
            Some(name) => is_name(name).then_some(name),
            None => Some(""),
        }
    }
}

/// The operands before the first `KEY=VALUE`, `KEY-` or taint.
fn before_changes<'b, 'a>(operands: &'b [&'a str]) -> &'b [&'a str] {
    let is_change = |word: &&str| {
        word.contains('=')
            || word.ends_with('-')
            || [":NoSchedule", ":PreferNoSchedule", ":NoExecute"]
                .iter()
                .any(|effect| word.ends_with(effect))
    };
    &operands[..operands
        .iter()
        .position(is_change)
        .unwrap_or(operands.len())]
}

/// For a verb whose operands are of one type unless they are written `TYPE/NAME`.
fn of_type<'a>(resource: &'a str, operands: &[&'a str]) -> Vec<&'a str> {
    match operands.first() {
        Some(first) if first.contains('/') => operands.to_vec(),
        _ => [&[resource], operands].concat(),
    }
}

/// Whether a duration is known not to be zero.
fn is_nonzero(duration: &str) -> bool {
    duration.contains(|digit| ('1'..='9').contains(&digit))
}
