//! The kubectl commands in the script of `sh -c`.

mod chain;
mod flow;
mod parse;
mod place;
mod words;

use tree_sitter::Node;

use super::{Calls, UNKNOWN, may_run_kubectl, program};

pub fn is_shell(words: &[String]) -> bool {
    matches!(program(words), "sh" | "bash" | "ash" | "dash")
}

/// The calls in the script that this command line runs, if it is a shell with `-c`.
pub fn kubectl_calls(words: &[String]) -> Calls {
    in_script(words).unwrap_or_else(|| Calls {
        literal: Vec::new(),
        has_others: may_run_kubectl(words),
    })
}

/// None if there is no script that names kubectl, or it cannot be read.
fn in_script(words: &[String]) -> Option<Calls> {
    if !is_shell(words) {
        return None;
    }
    let mut options = Options::default();
    let script = options.apply(&words[1..]).first()?;
    if !options.runs_operand || options.noexec || !script.contains("kubectl") {
        return None;
    }
    let script = parse::script(&script.replace(UNKNOWN, &words::UNKNOWN_IN_SOURCE.to_string()))?;
    let root = script.tree.root_node();
    let (literal, handled) = flow::kubectl_calls(root, &script.source, options);
    Some(Calls {
        has_others: root.has_error()
            || count_mentions(root, &script.source) > literal.len() + handled,
        literal,
    })
}

/// How many commands may run kubectl, wherever they stand.
fn count_mentions(root: Node, source: &str) -> usize {
    let (mut count, mut pending) = (0, vec![root]);
    while let Some(node) = pending.pop() {
        let children = named_children(node);
        if node.kind() == "command" {
            // A substitution's own commands are counted when the walk comes to them.
            let written = children.iter().map(|child| &source[child.byte_range()]);
            let words: Vec<String> = written
                .map(|word| word.split("$(").next().unwrap_or_default().to_owned())
                .collect();
            count += usize::from(may_run_kubectl(&words));
        }
        pending.extend(children);
    }
    count
}

fn named_children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

/// Options of the shell, from its command line or from `set`.
#[derive(Clone, Copy, Default)]
struct Options {
    /// `-c`
    runs_operand: bool,
    errexit: bool,
    pipefail: bool,
    noexec: bool,
}

impl Options {
    /// Takes the leading options, such as `-euo pipefail`, and returns the operands.
    fn apply<'a>(&mut self, mut words: &'a [String]) -> &'a [String] {
        while let Some((word, rest)) = words.split_first() {
            let Some(letters) = word.strip_prefix(['-', '+']) else {
                break;
            };
            words = rest;
            match letters {
                "" | "-" => break,
                long if long.starts_with('-') => continue,
                _ => {}
            }
            for letter in letters.chars() {
                let name = match (letter, words.split_first()) {
                    ('o' | 'O', Some((name, rest))) => {
                        words = rest;
                        name.as_str()
                    }
                    ('e', _) => "errexit",
                    ('n', _) => "noexec",
                    _ => "",
                };
                let is_on = word.starts_with('-');
                match name {
                    "errexit" => self.errexit = is_on,
                    "pipefail" => self.pipefail = is_on,
                    "noexec" => self.noexec = is_on,
                    _ => self.runs_operand |= letter == 'c',
                }
            }
        }
        words
    }

    /// Whether every failure that stops a script under `other` still does.
    fn includes(self, other: Self) -> bool {
        self.errexit >= other.errexit && self.pipefail >= other.pipefail
    }
}

#[cfg(test)]
mod tests;
