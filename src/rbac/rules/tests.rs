use serde_json::json;

use super::*;
use crate::model::RuleSet;
use crate::rbac::stock;

fn rule(resource: &str, names: &[&str]) -> Rule {
    let resource_names = names.iter().copied().map(Text::from).collect();
    Rule {
        api_groups: vec!["".into()],
        resources: vec![resource.into()],
        verbs: vec!["get".into()],
        resource_names,
        urls: vec![],
    }
}

fn holds(rule: &Rule, resource: &str, name: &str) -> bool {
    covers(
        rule,
        &Access::new("get", "", resource).named(name),
        Test::Escalation,
    )
}

#[test]
fn a_wildcard_resource_covers_that_subresource_of_any() {
    assert!(holds(&rule("*/scale", &[]), "deployments/scale", ""));
    assert!(!holds(&rule("deployments/scale", &[]), "*/scale", ""));
}

#[test]
fn a_wildcard_subresource_is_literal() {
    assert!(holds(&rule("pods/*", &[]), "pods/*", ""));
    assert!(!holds(&rule("pods/*", &[]), "pods/log", ""));
}

#[test]
fn a_name_covers_only_itself() {
    assert!(holds(&rule("pods", &["a"]), "pods", "a"));
    assert!(!holds(&rule("pods", &["a"]), "pods", ""));
    assert!(!holds(&rule("pods", &["*"]), "pods", "a"));
}

#[test]
fn the_empty_name_allows_a_request_but_grants_nothing() {
    assert!(covers(
        &rule("pods", &[""]),
        &Access::new("get", "", "pods"),
        Test::Authorizer
    ));
    assert!(!holds(&rule("pods", &[""]), "pods", ""));
}

#[test]
fn folding_grants_no_more_and_no_less() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut all = Vec::new();
    for verb in ["get", "list"] {
        for resource in ["pods", "pods/log", "secrets"] {
            all.extend(["a", "b"].map(|name| Access::new(verb, "", resource).named(name)));
        }
    }
    for _ in 0..200 {
        let chosen: BTreeSet<Access> = all.iter().filter(|_| random.bool()).cloned().collect();
        assert_eq!(
            fold(&chosen)
                .iter()
                .flat_map(accesses)
                .collect::<BTreeSet<_>>(),
            chosen
        );
    }
}

fn parsed(rule: serde_json::Value) -> Rule {
    serde_json::from_value(rule).unwrap()
}

/// `verb group resource [name]`, where `-` is the core group; or `verb /url`.
fn access(words: &str) -> Access {
    match words.split(' ').collect::<Vec<_>>()[..] {
        [verb, url] => Access {
            verb: verb.into(),
            url: url.into(),
            ..Access::default()
        },
        [verb, group, resource, ref name @ ..] => {
            Access::new(verb, group.trim_matches('-'), resource).named(&name.concat())
        }
        _ => panic!("{words}"),
    }
}

#[test]
fn each_list_must_cover_its_part() {
    let rule = parsed(
        json!({"apiGroups": ["apps"], "resources": ["deployments", "jobs/status"], "verbs": ["get"]}),
    );
    let everything = parsed(json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}));
    for (words, is_covered) in [
        ("get apps deployments", true),
        ("get apps deployments web", true),
        ("get apps jobs/status", true),
        ("list apps deployments", false),
        ("* apps deployments", false),
        ("get - deployments", false),
        ("get apps jobs", false),
        ("get apps deployments/status", false),
        ("get apps jobs/scale", false),
    ] {
        assert_eq!(
            covers(&rule, &access(words), Test::Authorizer),
            is_covered,
            "{words}"
        );
        assert!(
            covers(&everything, &access(words), Test::Escalation),
            "{words}"
        );
    }
    assert!(!covers(
        &everything,
        &access("get /metrics"),
        Test::Authorizer
    ));
    assert!(!holds(&self::rule("pods/", &[]), "pods", ""));
}

#[test]
fn a_url_is_covered_by_itself_or_by_a_prefix_with_a_star() {
    let rule = parsed(
        json!({"nonResourceURLs": ["/healthz", "/logs/*"], "resourceNames": ["x"], "verbs": ["get"]}),
    );
    for (words, is_covered) in [
        ("get /healthz", true),
        ("get /logs/a", true),
        ("get /healthz/a", false),
        ("get /metrics", false),
        ("post /healthz", false),
        ("get - pods", false),
    ] {
        assert_eq!(
            covers(&rule, &access(words), Test::Authorizer),
            is_covered,
            "{words}"
        );
    }
}

#[test]
fn rules_are_counted_one_by_one() {
    let rules = [rule("pods", &[]), rule("*", &[]), rule("nodes", &[])];
    let count = |words| {
        RuleSet::from(rules.to_vec())
            .covering(&access(words), Test::Authorizer)
            .count()
    };
    assert_eq!(
        [
            count("get - pods"),
            count("get - secrets"),
            count("list - pods")
        ],
        [2, 1, 0]
    );
    assert!(any_covers(
        &rules,
        &access("get - secrets"),
        Test::Authorizer
    ));
    assert!(!any_covers(
        &rules,
        &access("list - pods"),
        Test::Authorizer
    ));
}

#[test]
fn two_accesses_overlap_if_one_request_falls_under_both() {
    for (first, second, expected) in [
        ("* * *", "get apps deployments/scale web", true),
        ("get * pods", "* - *", true),
        ("get - pods a", "get - pods", true),
        ("get - pods a", "get - pods a", true),
        ("get - */status", "get - pods/status", true),
        ("get /logs/*", "get /logs/a", true),
        ("get /a", "* /a", true),
        ("get - pods a", "get - pods b", false),
        ("get - pods", "list - pods", false),
        ("get apps pods", "get - pods", false),
        ("get - pods", "get - nodes", false),
        ("get - pods", "get - pods/log", false),
        ("get - */status", "get - pods", false),
        ("* * *", "get /a", false),
        ("get /logs/*", "get /metrics", false),
    ] {
        let (first, second) = (access(first), access(second));
        assert_eq!(
            [overlap(&first, &second), overlap(&second, &first)],
            [expected; 2],
            "{first:?} {second:?}"
        );
    }
}

#[test]
fn the_size_of_rules_is_how_many_accesses_they_split_into() {
    let rules = [
        parsed(
            json!({"apiGroups": ["a", "b"], "resources": ["x", "y"], "resourceNames": ["1", "2", "3"], "verbs": ["get", "list"]}),
        ),
        parsed(json!({"nonResourceURLs": ["/a", "/b"], "verbs": ["get"]})),
        rule("pods", &[]),
    ];
    assert_eq!(
        [size(&rules), rules.iter().flat_map(accesses).count()],
        [27, 27]
    );
    assert_eq!(accesses(&rules[1]), [access("get /a"), access("get /b")]);
}

#[test]
fn folding_keeps_urls_apart_and_drops_names_beside_all_names() {
    let folded = fold(&[
        access("get /a"),
        access("get - pods a"),
        access("get - pods"),
    ]);
    assert_eq!(
        folded,
        [
            parsed(json!({"nonResourceURLs": ["/a"], "verbs": ["get"]})),
            rule("pods", &[])
        ]
    );
}

#[test]
fn some_cluster_scoped_resources_are_asked_in_a_namespace() {
    for (words, expected) in [
        ("get - nodes", true),
        ("list - namespaces", true),
        ("get rbac.authorization.k8s.io clusterroles", true),
        ("get /metrics", true),
        ("get - pods", false),
        ("get - namespaces", false),
        ("bind rbac.authorization.k8s.io clusterroles", false),
        ("use - nodes", false),
        ("get example.com widgets", false),
    ] {
        assert_eq!(
            needs_cluster_binding(&stock::CATALOG, &access(words)),
            expected,
            "{words}"
        );
    }
    let mut catalog = stock::CATALOG.clone();
    let policies = crate::model::Api {
        group: "policy".into(),
        resource: "podsecuritypolicies".into(),
        ..Default::default()
    };
    catalog.add(policies.into());
    assert!(!needs_cluster_binding(
        &catalog,
        &access("* policy podsecuritypolicies")
    ));
}

#[test]
fn the_server_rejects_a_rule_that_lacks_a_part_or_mixes_its_kinds() {
    for (rule, namespaced, fault) in [
        (
            json!({"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}),
            true,
            None,
        ),
        (
            json!({"nonResourceURLs": ["/a"], "verbs": ["get"]}),
            false,
            None,
        ),
        (
            json!({"apiGroups": [""], "resources": ["pods"]}),
            false,
            Some("no verbs"),
        ),
        (
            json!({"resources": ["pods"], "verbs": ["get"]}),
            false,
            Some("no apiGroups"),
        ),
        (
            json!({"apiGroups": [""], "verbs": ["get"]}),
            false,
            Some("no resources"),
        ),
        (
            json!({"nonResourceURLs": ["/a"], "verbs": ["get"]}),
            true,
            Some("a Role cannot"),
        ),
        (
            json!({"nonResourceURLs": ["/a"], "apiGroups": [""], "verbs": ["get"]}),
            false,
            Some("both"),
        ),
        (
            json!({"nonResourceURLs": ["/a"], "resources": ["pods"], "verbs": ["get"]}),
            false,
            Some("both"),
        ),
        (
            json!({"nonResourceURLs": ["/a"], "resourceNames": ["a"], "verbs": ["get"]}),
            false,
            Some("both"),
        ),
    ] {
        let found = invalidity(&parsed(rule.clone()), namespaced);
        assert!(
            found.is_some() == fault.is_some()
                && found
                    .unwrap_or_default()
                    .contains(fault.unwrap_or_default()),
            "{rule}"
        );
    }
}
