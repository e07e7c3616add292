//! Parses a script, with bounded work.

use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::named_children;

/// The parser's recovery from an error is quadratic, above all in open brackets and pipes.
pub const MAX_SCRIPT_BYTES: usize = 32 * 1024;
const MAX_BRACKETS_AND_PIPES: usize = 2_000;
/// The parser reports progress every hundred steps.
const MAX_PROGRESS_REPORTS: usize = 5_000;

pub struct Script {
    pub source: String,
    pub tree: Tree,
}

/// None past a limit, and where the tree cannot be trusted.
pub fn script(source: &str) -> Option<Script> {
    let brackets_and_pipes = source.matches(['(', '[', '|']).count();
    if source.len() > MAX_SCRIPT_BYTES || brackets_and_pipes > MAX_BRACKETS_AND_PIPES {
        return None;
    }
    let mut source = source.to_owned();
    let mut tree = parse(&source)?;
    let missed = missed_line_ends(&tree, &source);
    if !missed.is_empty() {
        for offset in missed.into_iter().rev() {
            source.insert(offset, ';');
        }
        tree = parse(&source).filter(|tree| missed_line_ends(tree, &source).is_empty())?;
    }
    (!tree.root_node().is_error()).then_some(Script { source, tree })
}

fn parse(source: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_bash::LANGUAGE.into())
        .expect("the grammar suits the parser's version");
    let mut reports = 0;
    let mut stop_in_time = |_: &ParseState| {
        reports += 1;
        if reports > MAX_PROGRESS_REPORTS {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    };
    parser.parse_with_options(
        &mut |offset, _| source.as_bytes().get(offset..).unwrap_or_default(),
        None,
        Some(ParseOptions::new().progress_callback(&mut stop_in_time)),
    )
}

/// After a pipeline of three commands, the grammar may take the next lines for more arguments.
/// These are the offsets, in order, at which such a command really ends.
fn missed_line_ends(tree: &Tree, source: &str) -> Vec<usize> {
    let mut offsets = Vec::new();
    let mut pending = vec![tree.root_node()];
    while let Some(node) = pending.pop() {
        let mut children = named_children(node);
        children.retain(|child| child.kind() != "comment");
        if is_one_line(node) {
            for pair in children.windows(2) {
                let gap = &source[pair[0].end_byte()..pair[1].start_byte()];
                if gap.replace("\\\n", "").contains('\n') {
                    offsets.push(pair[0].end_byte());
                }
            }
        }
        pending.extend(children);
    }
    offsets.sort_unstable();
    offsets
}

fn is_one_line(node: Node) -> bool {
    matches!(
        node.kind(),
        "command"
            | "declaration_command"
            | "file_redirect"
            | "redirected_statement"
            | "variable_assignments"
    )
}
