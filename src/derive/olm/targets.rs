//! The namespaces that an operator watches, and whether its CSV allows that.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::csv::Spec;
use super::{Expansion, GROUP, Origin, Placement};
use crate::model::{Code, Finding, Object, Text};

/// The target namespaces; none means all.
pub fn choose(
    csv: &Object,
    spec: &Spec,
    origin: Origin,
    beside: &[Arc<Object>],
    placement: &Placement<'_>,
    expansion: &mut Expansion,
) -> Vec<Text> {
    let home = csv.namespace_or(placement.namespace);
    let is_its_group = |other: &&Arc<Object>| {
        other.is(GROUP, "OperatorGroup") && other.namespace_or(placement.namespace) == home
    };
    let targets = match beside.iter().find(is_its_group) {
        _ if !placement.targets.is_empty() => Some(placement.targets.to_vec()),
        Some(group) => listed_targets(group),
        // An applied CSV joins whichever OperatorGroup is there, and that must be one which it supports.
        None if origin == Origin::Applied && !spec.supports("AllNamespaces") => None,
        None => Some(Vec::new()),
    };
    let Some(targets) = targets else {
        expansion.notes.push(format!(
            "the target namespaces of {} are not known, so its permissions count only in namespace {home}",
            csv.label()
        ));
        return vec![home.into()];
    };
    expansion
        .findings
        .extend(mode_fault(spec, home, &targets).map(|finding| finding.about(csv)));
    targets
}

/// None if the OperatorGroup picks namespaces by their labels.
fn listed_targets(group: &Object) -> Option<Vec<Text>> {
    let spec = &group.body()["spec"];
    let listed = spec["targetNamespaces"].as_array().into_iter().flatten();
    let names: BTreeSet<Text> = listed
        .filter_map(|name| name.as_str())
        .filter(|name| !name.is_empty())
        .map(Text::from)
        .collect();
    let has_selector = spec["selector"]
        .as_object()
        .is_some_and(|selector| !selector.is_empty());
    if names.is_empty() && has_selector {
        None
    } else {
        Some(names.into_iter().collect())
    }
}

fn required_modes(home: &str, targets: &[Text]) -> &'static [&'static str] {
    let has_home = targets.iter().any(|target| target == home);
    match targets.len() {
        0 => &["AllNamespaces"],
        1 if has_home => &["OwnNamespace"],
        1 => &["SingleNamespace"],
        _ if has_home => &["MultiNamespace", "OwnNamespace"],
        _ => &["MultiNamespace"],
    }
}

fn mode_fault(spec: &Spec, home: &str, targets: &[Text]) -> Option<Finding> {
    if spec.install_modes.is_empty() {
        let message =
            "the ClusterServiceVersion has no installModes, and OLM will not start it without them";
        return Some(Finding::warning(Code::InstallMode, message));
    }
    let mut seen = BTreeSet::new();
    if let Some(mode) = spec
        .install_modes
        .iter()
        .find(|mode| !seen.insert(&mode.name))
    {
        let message = format!(
            "the ClusterServiceVersion lists the install mode {} twice, which OLM refuses",
            mode.name
        );
        return Some(Finding::error(Code::InstallMode, message));
    }
    let mode = required_modes(home, targets)
        .iter()
        .find(|mode| !spec.supports(mode))?;
    let message = format!("the ClusterServiceVersion does not support the install mode {mode}");
    Some(Finding::error(Code::InstallMode, message).with_hint("change --target-namespaces"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn watching_its_own_namespace_among_others_takes_both_modes() {
        assert_eq!(
            required_modes("a", &["a".into(), "b".into()]),
            ["MultiNamespace", "OwnNamespace"]
        );
        assert_eq!(
            required_modes("c", &["a".into(), "b".into()]),
            ["MultiNamespace"]
        );
    }
}
