//! A statement as pipelines joined by `&&` and `||`.
//!
//! The parser's nesting is not the shell's: it hangs a redirection on a whole list, and what follows a
//! here-document's opener inside the redirection. So the tree is flattened and grouped again.

use tree_sitter::Node;

use super::named_children;

#[derive(Clone, Copy, PartialEq)]
pub enum Joint {
    And,
    Or,
}

#[derive(Default)]
pub struct Pipeline<'a> {
    /// To the pipeline before it.
    pub joint: Option<Joint>,
    pub is_negated: bool,
    pub stages: Vec<Stage<'a>>,
}

pub struct Stage<'a> {
    pub node: Node<'a>,
    /// Arguments that follow a redirection, and so are not in the command's node.
    pub has_more_words: bool,
}

/// A loop, as a chain of any length nests that deep.
pub fn pipelines(statement: Node) -> Vec<Pipeline> {
    let mut finished = Vec::new();
    let mut current = Pipeline::default();
    let mut pending = vec![statement];
    while let Some(node) = pending.pop() {
        match node.kind() {
            "list" | "pipeline" | "redirected_statement" | "negated_command" => {
                pending.extend(children(node).into_iter().rev());
            }
            "heredoc_redirect" => {
                if node.child_by_field_name("argument").is_some() {
                    current.mark_more_words();
                } else {
                    pending.extend(children(node).into_iter().rev());
                }
            }
            "file_redirect" => {
                let parts = named_children(node);
                let words = parts.iter().filter(|part| part.kind() != "file_descriptor");
                if words.count() > 1 {
                    current.mark_more_words();
                }
            }
            operator @ ("&&" | "||") => {
                finished.push(std::mem::take(&mut current));
                current.joint = Some(if operator == "&&" {
                    Joint::And
                } else {
                    Joint::Or
                });
            }
            "!" => current.is_negated = true,
            "comment"
            | "file_descriptor"
            | "herestring_redirect"
            | "heredoc_start"
            | "heredoc_body"
            | "heredoc_end" => {}
            _ if node.is_named() => current.stages.push(Stage {
                node,
                has_more_words: false,
            }),
            _ => {}
        }
    }
    finished.push(current);
    finished
}

impl Pipeline<'_> {
    fn mark_more_words(&mut self) {
        if let Some(stage) = self.stages.last_mut() {
            stage.has_more_words = true;
        }
    }
}

fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}
