//! Follows a script, to tell for each kubectl command what its failure does to the container.

use tree_sitter::Node;

use super::chain::{self, Joint, Pipeline, Stage};
use super::place::{Failure, Place};
use super::{Options, named_children, words};
use crate::derive::commands::connection::{changes_kubeconfig, first_reconfiguration};
use crate::derive::commands::{Call, UNKNOWN, is_kubectl, unwrapped};

const MAX_NESTING: usize = 32;

struct Flow<'a> {
    source: &'a str,
    options: Options,
    /// From here on the script may have ended with success, or may hide a failure.
    may_succeed_anyway: bool,
    /// Past this offset kubectl may be another program, or use another identity or namespace.
    trusted_until: usize,
    calls: Vec<Call>,
    handled: usize,
}

/// The literal calls, and how many others have a failure that the script handles.
pub fn kubectl_calls(program: Node, source: &str, options: Options) -> (Vec<Call>, usize) {
    let mut flow = Flow {
        source,
        options,
        may_succeed_anyway: false,
        trusted_until: first_reconfiguration(source),
        calls: Vec::new(),
        handled: 0,
    };
    let top = Place {
        // Where the parser is lost, the rest of a statement may be `|| true`.
        always_runs: !program.has_error(),
        failure: Failure::Fatal,
        obeys_errexit: true,
        depth: 0,
    };
    flow.sequence(program, top);
    (flow.calls, flow.handled)
}

impl Flow<'_> {
    fn fails_container(&self, place: Place) -> bool {
        let stops_script = self.options.errexit && place.obeys_errexit;
        place.always_runs && (place.failure == Failure::Fatal || stops_script)
    }

    fn distrust_from(&mut self, node: Node) {
        self.trusted_until = self.trusted_until.min(node.start_byte());
    }

    /// The statements directly inside a node.
    fn sequence(&mut self, parent: Node, place: Place) {
        let children: Vec<_> = parent.children(&mut parent.walk()).collect();
        let is_statement = |node: &Node| node.is_named() && node.kind() != "comment";

        let mut in_condition = false;
        // `until kubectl …; do sleep 5; done` has no plan for a refusal: it waits for ever.
        let retries = children
            .first()
            .is_some_and(|keyword| keyword.kind() == "until")
            && !["break", "exit", "return"]
                .iter()
                .any(|word| self.source[parent.byte_range()].contains(word));
        for (index, child) in children.iter().enumerate() {
            match child.kind() {
                "if" | "elif" | "while" | "until" => in_condition = true,
                "then" | "do_group" => in_condition = false,
                _ => {}
            }
            if child.has_error() {
                return;
            }
            if !is_statement(child) {
                continue;
            }
            let next = children[index + 1..].iter().find(|next| is_statement(next));
            let place = if in_condition && retries {
                place.overruled().conditional()
            } else if in_condition {
                place.handled()
            } else if children
                .get(index + 1)
                .is_some_and(|next| next.kind() == "&")
            {
                place.overruled().conditional()
            } else if next.is_none_or(|next| self.passes_status_on(*next)) {
                place
            } else {
                place.overruled()
            };
            self.statement(*child, place);
        }
    }

    fn statement(&mut self, statement: Node, mut place: Place) {
        place.depth += 1;
        if place.depth > MAX_NESTING {
            return self.distrust_from(statement);
        }
        let pipelines = chain::pipelines(statement);

        // A failure skips each `&&`, and lands on the next `||` or is the whole statement's.
        let mut failures = vec![place.failure; pipelines.len()];
        for index in (1..pipelines.len()).rev() {
            failures[index - 1] = match pipelines[index].joint {
                Some(Joint::Or) if self.exits_with_failure(&pipelines[index]) => Failure::Fatal,
                Some(Joint::Or) => Failure::Handled,
                Some(Joint::And) | None => failures[index],
            };
        }

        for (index, pipeline) in pipelines.iter().enumerate() {
            if index > 0 {
                let skipping_is_fatal = failures[index - 1] == Failure::Fatal
                    && pipeline.joint == Some(Joint::And)
                    && !pipelines[index - 1].is_negated;
                place.always_runs &= skipping_is_fatal;
            }
            if pipeline.joint == Some(Joint::Or) && self.is_exit_with_same_status(pipeline) {
                continue;
            }
            let place = Place {
                failure: failures[index],
                obeys_errexit: place.obeys_errexit && index + 1 == pipelines.len(),
                ..place
            };
            if pipeline.is_negated || place.failure == Failure::Handled {
                self.pipeline(pipeline, place.handled());
            } else {
                self.pipeline(pipeline, place);
            }
        }
    }

    fn passes_status_on(&self, statement: Node) -> bool {
        matches!(
            &self.source[statement.byte_range()],
            "exit" | "exit $?" | "exit \"$?\""
        )
    }

    fn is_exit_with_same_status(&self, pipeline: &Pipeline) -> bool {
        matches!(&pipeline.stages[..], [only] if self.passes_status_on(only.node))
    }

    /// Whether, after a failure, this is `exit`, `exit 1`, or a group such as `{ echo failed; exit 1; }`.
    fn exits_with_failure(&self, pipeline: &Pipeline) -> bool {
        if self.is_exit_with_same_status(pipeline) {
            return true;
        }
        let [stage] = &pipeline.stages[..] else {
            return false;
        };
        let statements = match stage.node.kind() {
            "compound_statement" => named_children(stage.node),
            _ => vec![stage.node],
        };
        let Some((last, before)) = statements.split_last() else {
            return false;
        };
        let only_prints = |statement: &Node| {
            let first_word = self.source[statement.byte_range()].split(' ').next();
            matches!(first_word, Some("echo" | "printf")) && chain::pipelines(*statement).len() == 1
        };
        last.kind() == "command"
            && is_failing_exit(&words::of_command(*last, self.source).leading)
            && before.iter().all(only_prints)
    }

    fn pipeline(&mut self, pipeline: &Pipeline, place: Place) {
        if let [only] = &pipeline.stages[..] {
            return self.stage(only, place);
        }
        for (index, stage) in pipeline.stages.iter().enumerate() {
            let place = if self.options.pipefail || index + 1 == pipeline.stages.len() {
                place
            } else {
                place.overruled().conditional()
            };
            self.in_subshell(place, |flow, place| flow.stage(stage, place));
        }
    }

    /// A subshell keeps its options to itself, and only its exit status reaches the script.
    fn in_subshell(&mut self, place: Place, walk: impl FnOnce(&mut Self, Place)) {
        let inside = if self.fails_container(place) {
            Place {
                failure: Failure::Fatal,
                ..place
            }
        } else {
            place.conditional()
        };
        let options = self.options;
        walk(self, inside);
        self.options = options;
    }

    fn stage(&mut self, stage: &Stage, place: Place) {
        let node = stage.node;
        match node.kind() {
            "compound_statement" => self.sequence(node, place),
            "subshell" => self.in_subshell(place, |flow, place| flow.sequence(node, place)),
            "function_definition" => {
                let name = node.child_by_field_name("name");
                if name.is_some_and(|name| &self.source[name.byte_range()] == "kubectl") {
                    self.distrust_from(node);
                }
                self.sequence(node, place.conditional());
            }
            "if_statement"
            | "elif_clause"
            | "else_clause"
            | "case_statement"
            | "case_item"
            | "for_statement"
            | "c_style_for_statement"
            | "while_statement"
            | "do_group" => {
                self.sequence(node, place.conditional());
            }
            "command" => self.command(stage, place),
            "variable_assignment" => self.assignment(node, place),
            _ => {}
        }
    }

    /// `NAME=$(command)` has the exit status of its command.
    fn assignment(&mut self, node: Node, place: Place) {
        let Some(mut value) = node.child_by_field_name("value") else {
            return;
        };
        if let ("string", [only]) = (value.kind(), &named_children(value)[..]) {
            value = *only;
        }
        if value.kind() == "command_substitution" {
            self.in_subshell(place, |flow, mut place| {
                // bash does not pass `set -e` on to a substitution.
                place.obeys_errexit = false;
                flow.sequence(value, place);
            });
        }
    }

    fn command(&mut self, stage: &Stage, place: Place) {
        let words = words::of_command(stage.node, self.source);
        let Some((name, arguments)) = words.leading.split_first() else {
            self.may_succeed_anyway = true;
            return;
        };
        let replaces_shell = name == "exec" && !(arguments.is_empty() && words.is_complete);
        let run = unwrapped(if replaces_shell {
            arguments
        } else {
            &words.leading
        });

        if is_kubectl(run) {
            if changes_kubeconfig(run) {
                self.distrust_from(stage.node);
            }
            let is_trusted = stage.node.end_byte() <= self.trusted_until;
            let is_literal = words.is_complete && !stage.has_more_words;
            if place.failure == Failure::Handled {
                self.handled += 1;
            } else if is_literal && is_trusted {
                let is_fatal = self.fails_container(place) || (replaces_shell && place.always_runs);
                self.calls.push(Call {
                    words: run.to_vec(),
                    is_fatal: is_fatal && !self.may_succeed_anyway,
                });
            }
        }

        match name.as_str() {
            "set" => {
                let before = self.options;
                self.options.apply(arguments);
                self.may_succeed_anyway |= !words.is_complete;
                // An option that is switched off in a function may take effect at any later time.
                if !place.always_runs {
                    self.may_succeed_anyway |= !self.options.includes(before);
                    self.options = before;
                }
            }
            "exit" | "return" => self.may_succeed_anyway |= !is_failing_exit(&words.leading),
            "trap" => {
                let may_exit =
                    |action: &String| action.contains("exit") || action.contains(UNKNOWN);
                self.may_succeed_anyway |= arguments.first().is_none_or(may_exit);
            }
            // These run code that is not here, which may do anything.
            "." | "source" | "eval" => self.may_succeed_anyway = true,
            _ => self.may_succeed_anyway |= replaces_shell || name.contains(UNKNOWN),
        }
    }
}

fn is_failing_exit(words: &[String]) -> bool {
    matches!(words, [name, status] if name == "exit" && status.parse::<u8>().is_ok_and(|status| status > 0))
}
