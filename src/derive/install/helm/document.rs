//! What Helm makes of the head of a YAML document: whether it is a hook, and of which sort.
//!
//! A list is one document. Helm reads the list's own kind and annotations, and never those of its items.

use std::borrow::Cow;
use std::sync::Arc;

use crate::derive::install::installer::Action;
use crate::model::{Object, Removal, Text};

const EVENTS: [&str; 10] = [
    "pre-install",
    "post-install",
    "pre-upgrade",
    "post-upgrade",
    "pre-delete",
    "post-delete",
    "pre-rollback",
    "post-rollback",
    "test",
    "test-success",
];

/// When Helm handles an object of a chart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// From a chart's `crds/` folder.
    Crds,
    Hook,
    Ordinary,
}

impl Stage {
    pub fn of(object: &Object) -> Self {
        if object.chart_file.as_deref().is_some_and(is_in_crds_folder) {
            Self::Crds
        } else if Document::of(object).0.annotation("helm.sh/hook").is_some() {
            Self::Hook
        } else {
            Self::Ordinary
        }
    }

    pub fn pick(self, objects: &[Arc<Object>]) -> Vec<Arc<Object>> {
        objects
            .iter()
            .filter(|object| Self::of(object) == self)
            .cloned()
            .collect()
    }
}

/// `chart/crds/…` or `chart/charts/sub/crds/…`. A subchart or a template folder may be called `crds` too.
fn is_in_crds_folder(path: &str) -> bool {
    path.split('/')
        .skip(1)
        .step_by(2)
        .find(|folder| *folder != "charts")
        == Some("crds")
}

/// The head of the document that holds an object.
pub struct Document<'a>(Cow<'a, Object>);

impl<'a> Document<'a> {
    pub fn of(object: &'a Object) -> Self {
        let Some(list) = &object.list else {
            return Self(Cow::Borrowed(object));
        };
        let mut head = Object::default();
        head.kind = list.kind.clone();
        head.metadata.annotations = list.annotations.clone();
        Self(Cow::Owned(head))
    }

    pub fn kind(&self) -> &Text {
        &self.0.kind
    }

    pub fn name(&self) -> &Text {
        &self.0.metadata.name
    }

    pub fn weight(&self) -> i64 {
        // Helm takes a weight that is no number as 0.
        self.0
            .annotation("helm.sh/hook-weight")
            .and_then(|text| text.parse().ok())
            .unwrap_or(0)
    }

    pub fn is_kept_on_uninstall(&self) -> bool {
        self.0.is_kept_by_helm(Removal::Uninstall)
    }

    pub fn is_only_a_test(&self) -> bool {
        self.words("helm.sh/hook")
            .iter()
            .all(|event| event.starts_with("test"))
    }

    /// Helm drops a hook altogether if it does not know one of its events.
    pub fn runs_at(&self, event: &str) -> bool {
        let events = self.words("helm.sh/hook");
        let is_it = |own: &String| own == event || event == "test" && own == "test-success";
        events.iter().any(is_it) && events.iter().all(|own| EVENTS.contains(&own.as_str()))
    }

    pub fn runs_during(&self, action: Action) -> bool {
        let events = match action {
            Action::Install => ["pre-install", "post-install"],
            Action::Upgrade => ["pre-upgrade", "post-upgrade"],
            Action::Rollback => ["pre-rollback", "post-rollback"],
            Action::Uninstall => ["pre-delete", "post-delete"],
        };
        events.iter().any(|event| self.runs_at(event))
    }

    pub fn is_deleted_on(&self, policy: &str) -> bool {
        let policies = self.words("helm.sh/hook-delete-policy");
        let is_the_default = policies.is_empty() && policy == "before-hook-creation";
        self.kind() != "CustomResourceDefinition"
            && (is_the_default || policies.iter().any(|own| own == policy))
    }

    fn words(&self, annotation: &str) -> Vec<String> {
        let words = self
            .0
            .annotation(annotation)
            .into_iter()
            .flat_map(|text| text.split(','));
        words.map(|word| word.trim().to_lowercase()).collect()
    }
}

pub fn are_in_one_list(first: &Object, second: &Object) -> bool {
    matches!((&first.list, &second.list), (Some(first), Some(second)) if Arc::ptr_eq(first, second))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ListOrigin;

    #[test]
    fn only_a_charts_own_crds_folder_counts() {
        assert!(is_in_crds_folder("c/crds/a.yaml"));
        assert!(is_in_crds_folder("c/charts/crds/crds/a.yaml"));
        assert!(!is_in_crds_folder("c/charts/crds/templates/a.yaml"));
        assert!(!is_in_crds_folder("c/templates/crds/a.yaml"));
    }

    #[test]
    fn a_list_is_a_hook_by_its_own_annotations_alone() {
        let hook = || [("helm.sh/hook".to_owned(), "test".to_owned())].into();
        let mut item = Object::default();
        item.list = Some(Arc::new(ListOrigin {
            annotations: hook(),
            ..ListOrigin::default()
        }));
        assert_eq!(Stage::of(&item), Stage::Hook);
        item.list = Some(Arc::default());
        item.metadata.annotations = hook();
        assert_eq!(Stage::of(&item), Stage::Ordinary);
    }
}
