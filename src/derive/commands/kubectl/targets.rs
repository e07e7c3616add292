//! The resources and objects that kubectl's operands name.

use crate::model::{Api, Catalog};

/// Discovery has these too, but a `Catalog` does not keep them.
const SHORT_NAMES: [(&str, &str, &str); 30] = [
    ("cj", "batch", "cronjobs"),
    ("cm", "", "configmaps"),
    ("crd", "apiextensions.k8s.io", "customresourcedefinitions"),
    ("crds", "apiextensions.k8s.io", "customresourcedefinitions"),
    ("cs", "", "componentstatuses"),
    ("csr", "certificates.k8s.io", "certificatesigningrequests"),
    ("deploy", "apps", "deployments"),
    ("ds", "apps", "daemonsets"),
    ("ep", "", "endpoints"),
    ("ev", "", "events"),
    ("hpa", "autoscaling", "horizontalpodautoscalers"),
    ("ing", "networking.k8s.io", "ingresses"),
    ("ip", "networking.k8s.io", "ipaddresses"),
    ("limits", "", "limitranges"),
    ("netpol", "networking.k8s.io", "networkpolicies"),
    ("no", "", "nodes"),
    ("ns", "", "namespaces"),
    ("pc", "scheduling.k8s.io", "priorityclasses"),
    ("pdb", "policy", "poddisruptionbudgets"),
    ("po", "", "pods"),
    ("pv", "", "persistentvolumes"),
    ("pvc", "", "persistentvolumeclaims"),
    ("quota", "", "resourcequotas"),
    ("rc", "", "replicationcontrollers"),
    ("rs", "apps", "replicasets"),
    ("sa", "", "serviceaccounts"),
    ("sc", "storage.k8s.io", "storageclasses"),
    ("sts", "apps", "statefulsets"),
    ("svc", "", "services"),
    ("vac", "storage.k8s.io", "volumeattributesclasses"),
];

/// Types and names multiply, so a short line could name millions of objects.
const MAX_TARGETS: usize = 256;

/// One object, or with no name those that a list finds.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub api: &'a Api,
    pub name: Option<&'a str>,
}

/// Reads `TYPE[,TYPE...] [NAME...]` or `TYPE/NAME...`. A type that is not known is left out.
pub fn parse<'a>(operands: &[&'a str], catalog: &'a Catalog) -> Option<Vec<Target<'a>>> {
    parse_known(operands, catalog).map(|(targets, _)| targets)
}

/// Also tells whether every type is known.
pub fn parse_known<'a>(
    operands: &[&'a str],
    catalog: &'a Catalog,
) -> Option<(Vec<Target<'a>>, bool)> {
    let (types, names) = operands.split_first()?;
    if types.split(',').count() * names.len().max(1) > MAX_TARGETS {
        return None;
    }
    let mut wanted = Vec::new();
    if types.contains('/') {
        for operand in operands {
            let (written, name) = operand.split_once('/')?;
            wanted.push((written, Some(name)));
        }
    } else {
        for written in types.split(',') {
            wanted.extend(names.iter().map(|name| (written, Some(*name))));
            if names.is_empty() {
                wanted.push((written, None));
            }
        }
    }
    let mut targets = Vec::new();
    for &(written, name) in &wanted {
        if name.is_some_and(|name| !is_name(name)) {
            return None;
        }
        if let Some(api) = resolve(written, catalog) {
            targets.push(Target { api, name });
        }
    }
    let is_whole = targets.len() == wanted.len();
    Some((targets, is_whole))
}

/// Whether a word is literal, and plainly a name rather than a stray value.
pub fn is_name(word: &str) -> bool {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-._:".contains(letter);
    !word.is_empty() && word.chars().all(is_allowed)
}

/// Finds `NAME[.VERSION][.GROUP]`, where the name is a plural, a kind or a short name.
pub fn resolve<'a>(written: &str, catalog: &'a Catalog) -> Option<&'a Api> {
    let (name, qualifier) = written.split_once('.').unwrap_or((written, ""));
    let qualifies = |api: &Api| {
        qualifier.is_empty()
            || qualifier == api.group
            || qualifier.split_once('.') == Some((&api.version, &api.group))
    };
    let is_named =
        |api: &Api| api.resource.eq_ignore_ascii_case(name) || api.kind.eq_ignore_ascii_case(name);
    let all = catalog.all().map(AsRef::as_ref);
    let matches: Vec<&Api> = all.filter(|api| is_named(api) && qualifies(api)).collect();

    let Some(first) = matches.first() else {
        let (_, group, resource) = SHORT_NAMES.iter().find(|(short, ..)| *short == name)?;
        let api: &Api = catalog.resource(group, resource)?;
        return qualifies(api).then_some(api);
    };
    if matches.iter().all(|api| api.group == first.group) {
        return Some(first);
    }
    // kubectl takes the first group in discovery. Built-in groups lead; the others' order is not known.
    matches.into_iter().find(|api| {
        let is_in_group = |(_, group, _): &(&str, &str, &str)| api.group == *group;
        SHORT_NAMES.iter().any(is_in_group)
    })
}
