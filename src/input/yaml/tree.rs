//! The syntax of one document: its nodes in the order of the text, with no alias expanded yet.

use super::scalar::Scalar;

pub struct Node {
    pub content: Content,
    pub line: u32,
    pub is_literal_block: bool,
    /// A scalar of no characters.
    pub is_blank: bool,
    /// The index of the node after its last descendant.
    pub end: usize,
}

pub enum Content {
    Scalar(Scalar),
    Sequence,
    /// Its children are keys and values by turns.
    Mapping,
    /// The index of the node that has the anchor.
    Alias(usize),
}

/// The root is at index 0, and each node is followed by its descendants.
#[derive(Default)]
pub struct Tree(pub Vec<Node>);

impl Tree {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn node(&self, index: usize) -> &Node {
        &self.0[index]
    }

    /// The node itself, or the one that it is an alias of.
    pub fn resolve(&self, index: usize) -> usize {
        match self.0[index].content {
            Content::Alias(target) => target,
            _ => index,
        }
    }

    pub fn children(&self, index: usize) -> impl Iterator<Item = usize> {
        let within = move |child: usize| Some(child).filter(|child| *child < self.0[index].end);
        std::iter::successors(within(index + 1), move |child| within(self.0[*child].end))
    }

    /// The keys of a mapping, each with its value.
    pub fn entries(&self, index: usize) -> impl Iterator<Item = (usize, usize)> {
        let mut children = self.children(index);
        std::iter::from_fn(move || children.next().zip(children.next()))
    }

    /// The key and the value that `path` leads to.
    pub fn find(&self, path: &[&str]) -> Option<(usize, usize)> {
        if self.is_empty() {
            return None;
        }
        path.iter()
            .try_fold((0, 0), |(_, parent), step| self.child(parent, step))
    }

    /// As in `value`, the last entry that sets a key wins, be it a merge.
    fn child(&self, parent: usize, name: &str) -> Option<(usize, usize)> {
        let parent = self.resolve(parent);
        match self.0[parent].content {
            Content::Sequence => {
                let item = self.children(parent).nth(name.parse().ok()?)?;
                Some((item, item))
            }
            Content::Mapping => {
                let setting = |(key, value)| match &self.0[self.resolve(key)].content {
                    Content::Scalar(Scalar::Merge) => {
                        let mut merged = self.merged(value).into_iter();
                        merged.find_map(|mapping| self.child(mapping, name))
                    }
                    Content::Scalar(word) if word.key().is_ok_and(|word| word == name) => {
                        Some((key, value))
                    }
                    _ => None,
                };
                self.entries(parent).filter_map(setting).last()
            }
            _ => None,
        }
    }

    /// What the value of a `<<` key names: one node, or a list of them.
    pub fn merged(&self, value: usize) -> Vec<usize> {
        match self.0[value].content {
            Content::Sequence => self.children(value).collect(),
            _ => vec![value],
        }
    }
}
