//! Which objects a `# Source:` comment in Helm's output speaks of.
//!
//! Helm puts one before each document of a template, but only one before a whole file from `crds/`. Objects that were
//! appended to that output have none either, and must not pass for part of that file: Helm never updates or deletes
//! what is in `crds/`, so fewer permissions would be checked.

use crate::model::{Object, Text};

#[derive(Default)]
pub struct SourceComments {
    /// The file that the latest comment names, and the index of the first object after it.
    latest: Option<(Text, usize)>,
}

impl SourceComments {
    /// Takes one document: its comment, and the index of its first object, if it had any.
    pub fn apply(&mut self, comment: Option<Text>, objects: &mut [Object], first: usize) {
        let is_commented = comment.is_some();
        if let Some(next) = comment
            && let Some((file, start)) = self.latest.replace((next.clone(), first))
            && is_from_crds(&file)
            && chart(&file) == chart(&next)
        {
            // The same chart goes on, so all before it was Helm's.
            for object in &mut objects[start..first] {
                object.chart_file = Some(file.clone());
            }
        }
        let Some((file, start)) = &self.latest else {
            return;
        };
        for object in &mut objects[first..] {
            let is_covered = if is_from_crds(file) {
                object.is("apiextensions.k8s.io", "CustomResourceDefinition")
            } else {
                first == *start
            };
            if is_commented || is_covered {
                object.chart_file = Some(file.clone());
            }
        }
    }
}

fn is_from_crds(file: &str) -> bool {
    file.contains("/crds/")
}

fn chart(file: &str) -> Option<&str> {
    file.split('/').next()
}

#[cfg(test)]
mod tests {
    use crate::input::manifests::parse;

    const CRD: &str = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a}}";
    const SECRET: &str = "{apiVersion: v1, kind: Secret, metadata: {name: a}}";
    const CRDS: &str = "c/crds/a.yaml";

    /// The chart file of each object, given each document's comment and content.
    fn files(documents: &[(&str, &str)]) -> Vec<String> {
        let mut text = String::from("Pulled: r/c:1\nDigest: sha256:1\n");
        for (file, content) in documents {
            let comment = if file.is_empty() { "#" } else { "# Source: " };
            text += &format!("---\n{comment}{file}\n{content}\n");
        }
        let objects = parse(&text, &"f".into()).unwrap();
        let files = objects.iter().map(|object| object.chart_file.clone());
        files.map(|file| file.unwrap_or_default().into()).collect()
    }

    #[test]
    fn a_file_in_crds_may_hold_many_documents() {
        assert_eq!(files(&[(CRDS, ""), ("", CRD), ("", CRD)]), [CRDS, CRDS]);
        let template = "c/templates/a.yaml";
        assert_eq!(
            files(&[(CRDS, CRD), ("", SECRET), (template, SECRET)]),
            [CRDS, CRDS, template]
        );
    }

    #[test]
    fn a_comment_does_not_stick_to_what_was_appended() {
        assert_eq!(files(&[(CRDS, CRD), ("", SECRET)]), [CRDS, ""]);
        let other = "other/templates/a.yaml";
        assert_eq!(
            files(&[(CRDS, CRD), ("", SECRET), (other, SECRET)]),
            [CRDS, "", other]
        );
        assert_eq!(files(&[(other, SECRET), ("", CRD)]), [other, ""]);
    }
}
