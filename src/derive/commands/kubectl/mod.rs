//! The requests that one kubectl command sends.

mod arguments;
pub mod targets;
mod verbs;

use super::UNKNOWN;
use crate::derive::request;
use crate::model::{Access, Catalog, Permission, Scope, Text};
use arguments::Arguments;
use targets::Target;

pub struct Requests {
    /// Such as `kubectl label configmap settings`.
    pub line: Text,
    /// The command fails if one of these is refused.
    pub necessary: Vec<Permission>,
    /// Whether these are sent, or missed when refused, depends on the cluster's objects.
    pub likely: Vec<Permission>,
    /// No request is missing for a type or a namespace that is not known.
    pub is_whole: bool,
}

pub fn needs_no_rights(words: &[String]) -> bool {
    const VERBS: [&str; 7] = [
        "version",
        "config",
        "help",
        "completion",
        "kustomize",
        "api-resources",
        "api-versions",
    ];
    words
        .first()
        .is_none_or(|verb| VERBS.contains(&verb.as_str()))
}

/// What kubectl sends with these arguments. None if that cannot be known.
pub fn requests(words: &[String], default_namespace: &str, catalog: &Catalog) -> Option<Requests> {
    let arguments = Arguments::parse(words)?;
    let namespace = match arguments.value("namespace") {
        Some("") | None => default_namespace,
        Some(namespace) => namespace,
    };
    let mut invocation = Invocation {
        arguments: &arguments,
        namespace,
        catalog,
        mentioned: Vec::new(),
        necessary: Vec::new(),
        likely: Vec::new(),
        is_whole: true,
    };
    invocation.run(&arguments.operands)?;
    Some(Requests {
        line: invocation.line(),
        necessary: invocation.necessary,
        likely: invocation.likely,
        is_whole: invocation.is_whole,
    })
}

#[derive(Clone, Copy)]
enum Certainty {
    Necessary,
    Likely,
}

struct Invocation<'a> {
    arguments: &'a Arguments<'a>,
    namespace: &'a str,
    catalog: &'a Catalog,
    mentioned: Vec<Target<'a>>,
    necessary: Vec<Permission>,
    likely: Vec<Permission>,
    is_whole: bool,
}

impl<'a> Invocation<'a> {
    /// The objects that the command is about.
    fn targets(&mut self, operands: &[&'a str]) -> Option<Vec<Target<'a>>> {
        // A list that selects one name is authorized for that name, so the rule may be narrower.
        let fields = self.arguments.value("field-selector").unwrap_or_default();
        if fields.contains("metadata.name=") || fields.contains(UNKNOWN) {
            return None;
        }
        let (targets, unknown) = targets::parse_known(operands, self.catalog)?;
        self.is_whole &= unknown.is_empty();
        self.mentioned.extend(&targets);
        Some(targets)
    }

    /// How kubectl reads a target before it acts on it.
    fn find(&mut self, target: Target, subresource: &str) {
        match target.name {
            Some(_) => self.send(Certainty::Necessary, "get", target, subresource),
            None => self.send(Certainty::Necessary, "list", target, ""),
        }
    }

    /// A request for each object. A list may be empty, and a rule may name just what it holds.
    fn send_to_each(
        &mut self,
        certainty: Certainty,
        verb: &str,
        target: Target,
        subresource: &str,
    ) {
        match target.name {
            Some(_) => self.send(certainty, verb, target, subresource),
            None => self.send(Certainty::Likely, verb, target, subresource),
        }
    }

    fn send(&mut self, certainty: Certainty, verb: &str, target: Target, subresource: &str) {
        let scope = if !target.api.namespaced || self.arguments.is_on("all-namespaces") {
            Scope::Cluster
        } else if targets::is_name(self.namespace) {
            Scope::of(self.namespace)
        } else {
            self.is_whole = false;
            return;
        };
        let path = format!("{}/{subresource}", target.api.resource);
        let mut access = Access::new(verb, &target.api.group, &path);
        if let Some(name) = target.name {
            access = access.named(name);
        }
        let permission = request(access, &scope);
        if self.necessary.contains(&permission) || self.likely.contains(&permission) {
            return;
        }
        match certainty {
            Certainty::Necessary => self.necessary.push(permission),
            Certainty::Likely => self.likely.push(permission),
        }
    }

    /// Built from what was understood, so that no other argument can slip into a report.
    fn line(&self) -> Text {
        let verb_words = match self.arguments.operands[..] {
            ["rollout" | "set", ..] | ["create", "token", ..] => 2,
            _ => 1,
        };
        let targets = self.mentioned.iter().map(|target| match target.name {
            Some(name) => format!("{} {name}", target.api.kind.to_lowercase()),
            None => target.api.resource.to_string(),
        });
        let verb = self.arguments.operands[..verb_words].join(" ");
        format!("kubectl {verb} {}", crate::model::some_of(targets, 3)).into()
    }
}

#[cfg(test)]
pub mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::model::Api;

    pub fn catalog() -> Catalog {
        let mut catalog = Catalog::default();
        let words = |list: &str| list.split_whitespace().map(Text::from).collect();
        for (group, resource, kind, short_names, categories) in [
            ("", "pods", "Pod", "po", "all"),
            ("", "configmaps", "ConfigMap", "cm", ""),
            ("", "secrets", "Secret", "", ""),
            ("", "nodes", "Node", "no", ""),
            ("apps", "deployments", "Deployment", "deploy", "all"),
            ("metrics.k8s.io", "pods", "PodMetrics", "", ""),
            ("a.example", "deployments", "Deployment", "deploy", ""),
            ("a.example", "widgets", "Widget", "", ""),
            ("b.example", "widgets", "Widget", "", ""),
            ("b.example", "policies", "Policy", "pol", ""),
        ] {
            catalog.add(Arc::new(Api {
                group: group.into(),
                version: "v1".into(),
                resource: resource.into(),
                kind: kind.into(),
                namespaced: kind != "Node",
                short_names: words(short_names),
                categories: words(categories),
                ..Api::default()
            }));
        }
        catalog
    }

    /// `?` is text that is not known.
    fn sent(line: &str) -> Option<Requests> {
        let words: Vec<_> = line
            .split(' ')
            .map(|word| word.replace('?', "\0"))
            .collect();
        requests(&words, "shop", &catalog())
    }

    fn necessary(line: &str) -> Vec<String> {
        let requests = sent(line).map_or(Vec::new(), |sent| sent.necessary);
        requests.iter().map(ToString::to_string).collect()
    }

    #[test]
    fn a_flag_may_be_written_in_any_of_its_forms() {
        for line in [
            "get pods -n web",
            "-nweb get pods",
            "get -n=web pods -ojson",
            "--namespace web get --no-headers pods -l ?",
            "get pods -n other --namespace=web -A=false",
        ] {
            assert_eq!(necessary(line), ["list pods in namespace web"], "{line}");
        }
    }

    #[test]
    fn a_type_may_be_written_in_any_of_its_forms() {
        for written in "deploy deployment Deployments deploy.apps Deployment.v1.apps".split(' ') {
            assert_eq!(
                necessary(&format!("get {written}/web")),
                ["get deployments (apps) named web in namespace shop"],
                "{written}"
            );
        }
        assert_eq!(
            necessary("get policy,widgets.a.example,unheard-of -A"),
            [
                "list policies (b.example) cluster-wide",
                "list widgets (a.example) cluster-wide"
            ]
        );
    }

    #[test]
    fn short_names_and_categories_are_the_clusters() {
        assert_eq!(
            necessary("get all,pol -A"),
            [
                "list pods cluster-wide",
                "list deployments (apps) cluster-wide",
                "list policies (b.example) cluster-wide"
            ]
        );
    }

    #[test]
    fn what_cannot_be_known_is_left_out() {
        for line in [
            "get widgets",
            "get all web",
            "get ?",
            "get pods ?",
            "get pods web-?",
            "get pods -n ?",
            "get pods --all-namespaces=?",
            "get pods --field-selector metadata.name=web",
            "get pods --as admin",
            "get pods --user admin",
            "get pods --kubeconfig=/other",
            "get pods --context other",
            "get pods -s other",
            "get pods --token=abc",
            "get pods --help",
            "get pods -n",
            "get pods -é",
            "get --raw /healthz",
            "delete -f pods",
            "create configmap seed --dry-run=client",
            "label pods web a=b --local",
            "apply -f -",
            "plugin get pods",
        ] {
            assert_eq!(necessary(line), [""; 0], "{line}");
        }
    }

    #[test]
    fn a_cluster_scoped_request_does_not_depend_on_the_namespace() {
        assert_eq!(necessary("get no -n ?"), ["list nodes cluster-wide"]);
    }

    #[test]
    fn a_line_shows_no_value() {
        for (line, shown) in [
            (
                "label cm settings a=hunter2 b=?",
                "label configmap settings",
            ),
            (
                "create secret generic db --from-literal p=hunter2",
                "create secret db",
            ),
            ("patch secret/db -p hunter2", "patch secret db"),
            ("set env deploy/web P=hunter2", "set env deployment web"),
            ("exec -it web -- login hunter2", "exec pod web"),
            ("delete po,cm -l a=hunter2", "delete pods, configmaps"),
        ] {
            assert_eq!(sent(line).unwrap().line, format!("kubectl {shown}"));
        }
    }

    #[test]
    fn types_times_names_are_bounded() {
        let line = format!("get {}pods{}", "pods,".repeat(999), " web".repeat(1000));
        assert!(sent(&line).is_none());
    }
}
