//! Inputs that go past a limit. The tests see that each is refused, and the benchmark what the refusal costs.

/// What it is, the flag that takes it, and its text.
pub type Oversized = (&'static str, &'static str, fn() -> String);

pub const ALL: [Oversized; 30] = [
    ("101 MB of manifests", "--manifests", || {
        "# filler \n".repeat(10_100_000)
    }),
    ("17 MB of values", "--template kiali -f", || {
        "# filler \n".repeat(1_700_000)
    }),
    ("too many objects", "--manifests", || {
        r#"{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}}"#.repeat(101_000)
    }),
    ("deep flow nesting", "--manifests", || "[".repeat(1_000_000)),
    ("deep block nesting", "--manifests", || {
        "- ".repeat(1_000_000)
    }),
    ("deep JSON nesting", "--manifests", || {
        r#"{"a":"#.repeat(100_000) + "1" + &"}".repeat(100_000)
    }),
    ("too many nodes", "--manifests", || {
        format!(r#"{{"a": [{}1]}}"#, r#"{"a":1},"#.repeat(900_000))
    }),
    ("too many YAML nodes", "--manifests", || {
        "- a: 1\n".repeat(900_000)
    }),
    (
        "too many documents of values",
        "--template kiali -f",
        || "---\na: 1\n".repeat(1_000_000),
    ),
    ("alias bombs in ConfigMaps", "--template kiali -f", || {
        let values = aliases(4).replace("kind: Secret", "") + "more: [*a4, *a4, *a4, *a4, *a4]";
        format!("---\n{{apiVersion: v1, kind: ConfigMap, data: {{values.yaml: {values:?}}}}}\n")
            .repeat(5000)
    }),
    ("many tag directives", "--template kiali -f", || {
        names(100_000)
            .iter()
            .map(|name| format!("%TAG !{name}! a\n"))
            .collect()
    }),
    ("an alias bomb", "--manifests", || aliases(12)),
    ("many small alias bombs", "--manifests", || {
        aliases(4).repeat(10_000)
    }),
    ("aliases of a long string", "--manifests", || {
        format!(
            "a: &a {}\nb: [{}]",
            "x".repeat(1_000_000),
            "*a, ".repeat(10_000)
        )
    }),
    ("a template that loops", "--template", || {
        twice_nested_loop("")
    }),
    ("a template that prints much text", "--template", || {
        twice_nested_loop(&"#".repeat(100_000))
    }),
    (
        "a template that prints a long value often",
        "--template",
        || "{% set long = 'x' * 1000000 %}".to_owned() + &twice_nested_loop("- {{ long }}\n"),
    ),
    (
        "a template that repeats a captured value",
        "--template",
        || {
            let capture = "{% set captured %}{{ 'x' * 1000000 }}{% endset %}";
            format!(
                "{capture}needs: [{{% for i in range(9999) %}}{{{{ captured }}}}, {{% endfor %}}]"
            )
        },
    ),
    ("a template that doubles a string", "--template", || {
        "{% macro twice(text) %}{{ twice(text ~ text) }}{% endmacro %}{{ twice('x') }}".into()
    }),
    ("a mutable that holds itself", "--template", || {
        "{% set m = mutable() %}{% set m.a = [m] %}{{ m ~ '' }}".into()
    }),
    ("a mutable that a loop nests", "--template", || {
        "{% set m = mutable(a=1) %}".to_owned() + &twice_nested_loop("{% set m.a = [m.a] %}")
    }),
    ("a value that holds another twice", "--template", || {
        "{% set a = 1 %}".to_owned() + &"{% set a = [a, a] %}".repeat(100) + "{{ a }}"
    }),
    ("a long replacement for each letter", "--template", || {
        "{{ ('x' * 1000000) | regex_replace('', 'y' * 1000000) }}".into()
    }),
    ("a replacement that repeats its match", "--template", || {
        "{{ ('x' * 1000000) | regex_replace('.+', '$0' * 100000) }}".into()
    }),
    ("too many matches", "--template", || {
        "{{ ('x' * 30000000) | regex_findall('') }}".into()
    }),
    ("too many merged copies", "--template", || {
        "{{ ([{'a': [{'a': {'a': 1}}] * 9999}] * 999) | map('merge', {}) | list }}".into()
    }),
    (
        "5.8 MB of small maps in values",
        "--template kiali -f",
        || format!("a: [{}]", "{a: 1},".repeat(830_000)),
    ),
    ("too many maps in values", "--template kiali -f", || {
        format!("a: [{}]", "{a: 1},".repeat(100_000))
    }),
    ("a rule with a billion permissions", "--manifests", || {
        let (head, names) = (
            "apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: a}",
            names(1000),
        );
        format!("{head}\nrules: [{{apiGroups: {names:?}, resources: {names:?}, verbs: {names:?}}}]")
    }),
    ("too many needs", "--template", || {
        let (verbs, namespaces) = (names(20), names(5000));
        let rule = format!("{{apiGroups: [''], resources: [pods], verbs: {verbs:?}}}");
        format!(
            "needs:\n{}",
            format!("- {{because: x, namespaces: {namespaces:?}, rules: [{rule}]}}\n").repeat(11)
        )
    }),
];

pub fn names(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("name-{number}")).collect()
}

/// Values for which Kiali writes a Role in each of `count` namespaces.
pub fn kiali_in(count: usize) -> String {
    let deployment = format!(
        "{{cluster_wide_access: false, accessible_namespaces: {:?}}}",
        names(count)
    );
    format!("{{version: v1.73, auth: {{strategy: anonymous}}, deployment: {deployment}}}")
}

/// An object in which each level holds the one before it ten times.
fn aliases(levels: usize) -> String {
    let level = |number: usize| {
        format!(
            "a{number}: &a{number} [{}]\n",
            format!("*a{}, ", number - 1).repeat(10)
        )
    };
    let levels: String = (1..=levels).map(level).collect();
    format!("---\napiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\na0: &a0 [x]\n{levels}")
}

fn twice_nested_loop(body: &str) -> String {
    format!(
        "{{% for i in range(9999) %}}{{% for j in range(9999) %}}{body}{{% endfor %}}{{% endfor %}}"
    )
}
