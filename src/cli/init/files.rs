//! Which templates the hook has to render. Their text decides, since one may render nothing with the default values.
//! A file too many costs nothing, and a file too few hides an account.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;

use crate::cli::helm::switches::working_copy::Template;
use crate::model::pattern;

/// A document's own kind, and not that of a reference in it.
static KIND: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?m)^"?kind"?:(.*)"#));
static WANTED_KIND: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b((Cluster)?Role(Binding)?|ServiceAccount|Namespace|CustomResourceDefinition|APIService|\w*List)\b",
    )
});
static WANTED_FIELD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^\s*(roleRef|serviceAccountName):|^apiVersion:.*rbac"));
/// How a template prints objects that it does not spell out, such as those of `extraObjects`.
static PRINTS_DATA: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(tpl|toYaml|Files)\b"));
static USE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?:include|template)\s+"([^"]+)""#));
static DEFINITION: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\bdefine\s+""#));

/// The named templates of the chart and its subcharts.
pub struct Definitions<'a>(HashMap<&'a str, &'a str>);

impl<'a> Definitions<'a> {
    pub fn of(templates: &'a [Template]) -> Self {
        let pieces = templates
            .iter()
            .flat_map(|template| DEFINITION.split(&template.text).skip(1));
        Self(pieces.filter_map(|piece| piece.split_once('"')).collect())
    }

    /// The text, and that of every named template that it comes to use.
    pub fn expand(&self, text: &'a str) -> String {
        let (mut texts, mut seen) = (vec![text], BTreeSet::new());
        let mut next = 0;
        while let Some(text) = texts.get(next).copied() {
            for used in USE.captures_iter(text) {
                if let Some((name, body)) = self.0.get_key_value(&used[1])
                    && seen.insert(name)
                {
                    texts.push(body);
                }
            }
            next += 1;
        }
        texts.join("\n")
    }
}

pub fn by_their_text(templates: &[Template]) -> BTreeSet<String> {
    let definitions = Definitions::of(templates);
    let is_wanted = |template: &&Template| {
        !is_partial(&template.name)
            && !holds_only_hooks(&template.text)
            && bears_on_permissions(&definitions.expand(&template.text))
    };
    let wanted = templates.iter().filter(is_wanted);
    wanted.map(|template| template.name.clone()).collect()
}

/// The text of each of these files, with the named templates that it uses.
pub fn expanded(templates: &[Template], files: &BTreeSet<String>) -> Vec<String> {
    let definitions = Definitions::of(templates);
    let wanted = templates
        .iter()
        .filter(|template| files.contains(&template.name) && !holds_only_crds(&template.text));
    wanted
        .map(|template| definitions.expand(&template.text))
        .collect()
}

/// Whether some values could make this text render a binding.
pub fn may_bind(text: &str) -> bool {
    text.contains("roleRef")
}

pub fn holds_only_crds(text: &str) -> bool {
    let kinds = kinds(text);
    !kinds.is_empty()
        && kinds
            .iter()
            .all(|kind| kind.contains("CustomResourceDefinition"))
}

fn kinds(text: &str) -> Vec<&str> {
    KIND.find_iter(text).map(|line| line.as_str()).collect()
}

fn is_partial(name: &str) -> bool {
    name.rsplit('/')
        .next()
        .is_some_and(|file| file.starts_with(['_', '.']))
}

fn bears_on_permissions(text: &str) -> bool {
    let kinds = kinds(text);
    if kinds.is_empty() && PRINTS_DATA.is_match(text) {
        return true;
    }
    WANTED_FIELD.is_match(text) || kinds.iter().any(|kind| WANTED_KIND.is_match(kind))
}

/// A chart's own hooks and tests fail by themselves when they lack a right, and their RBAC does not last.
fn holds_only_hooks(text: &str) -> bool {
    let documents: Vec<&str> = text
        .split("\n---")
        .filter(|part| KIND.is_match(part))
        .collect();
    let is_passing = |document: &&str| {
        let mut lines = document.lines();
        let events =
            lines.find(|line| line.contains("helm.sh/hook:") || line.contains("helm.sh/hook\":"));
        events.is_some_and(|events| {
            !events.contains("-install") || document.contains("hook-succeeded")
        })
    };
    !documents.is_empty() && documents.iter().all(is_passing)
}
