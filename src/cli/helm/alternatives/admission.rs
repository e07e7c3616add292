//! Guesses at values with which Pod Security, a LimitRange or a quota admits a workload. A rule refuses a pod until
//! its last field is right, so each guess sets many values at once. The spare ones are dropped later.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::overrides::{Overrides, ValuePath};
use crate::lint::admission::Quantity;
use crate::model::lenient::items;
use crate::model::{Code, Finding, Object, pattern};

pub const CODES: [Code; 5] = [
    Code::PodSecurity,
    Code::PodSecurityUnset,
    Code::ResourcesUnset,
    Code::LimitRange,
    Code::QuotaExceeded,
];

/// What the restricted Pod Security level asks of a Pod or of each container, and then of each container alone.
const OF_POD: [(&str, &str); 2] = [
    ("runAsNonRoot", "true"),
    ("seccompProfile.type", "RuntimeDefault"),
];
const OF_CONTAINER: [(&str, &str); 2] = [
    ("allowPrivilegeEscalation", "false"),
    ("capabilities.drop", "{ALL}"),
];

/// Where a rule only requires that an amount is set. No chart says what its containers use.
const STARTING_AMOUNTS: [(&str, &str, &str); 4] = [
    ("requests", "cpu", "100m"),
    ("requests", "memory", "128Mi"),
    ("limits", "cpu", "500m"),
    ("limits", "memory", "512Mi"),
];

/// In a finding, such as `limits.cpu=4 (the maximum is 2)`.
static OUT_OF_RANGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(\w+)\.([\w-]+)=(\w+) \((?:the m\w+ is|above the default limit,) (\w+)\)")
});

/// A value that the refused object's file names.
pub type Named<'a> = (ValuePath, &'a Value);

pub fn guesses(refusals: &[Finding], named: &[Named<'_>]) -> Vec<Overrides> {
    let with_code = |code: Code| refusals.iter().filter(move |finding| finding.is(code));
    let mut guesses = Vec::new();
    if with_code(Code::PodSecurity).next().is_some() {
        guesses.push(off_the_host(named));
    }
    if with_code(Code::PodSecurity)
        .chain(with_code(Code::PodSecurityUnset))
        .next()
        .is_some()
    {
        guesses.extend([true, false].map(|is_plain_a_containers| {
            restricted(named, is_plain_a_containers).and(&off_the_host(named))
        }));
    }
    guesses.push(with_amounts(with_code(Code::ResourcesUnset), named));
    guesses.push(within_range(with_code(Code::LimitRange), named));
    if with_code(Code::QuotaExceeded).next().is_some() {
        guesses.push(cluster_ips(named));
    }
    guesses.retain(|guess| !guess.is_empty());
    guesses
}

/// One replica each. A quota may require that of several workloads at once.
pub fn fewest_replicas(named: &[Named<'_>]) -> Overrides {
    let counts = named
        .iter()
        .filter(|(path, value)| key_of(path).contains("replica") && value.as_f64() > Some(1.0));
    counts.map(|(path, _)| Overrides::of(path, "1")).collect()
}

/// A template may name a Service's type, or print a whole map that has it.
fn cluster_ips(named: &[Named<'_>]) -> Overrides {
    let is_exposed = |value: &Value| value == "LoadBalancer" || value == "NodePort";
    let mut guess = Overrides::default();
    for (path, value) in named {
        if is_exposed(value) {
            guess = guess.and(&Overrides::of(path, "ClusterIP"));
        } else if is_exposed(&value["type"]) {
            guess = guess.and(&field(path, "type", "ClusterIP"));
        } else if is_exposed(&value["spec"]["type"]) {
            guess = guess.and(&field(path, "spec.type", "ClusterIP"));
        }
    }
    guess
}

/// Whether a guess has made an object that the server calls invalid.
pub fn is_spoilt(object: &Object) -> bool {
    if object.is("", "Service") {
        is_spoilt_service(&object.body()["spec"])
    } else {
        is_spoilt_pod(&object.pod_spec())
    }
}

/// A ClusterIP Service keeps a field that only the other types may have.
fn is_spoilt_service(spec: &Value) -> bool {
    let is_set = |value: &Value| !(value.is_null() || value == "" || *value == 0);
    let fields = [
        "allocateLoadBalancerNodePorts",
        "healthCheckNodePort",
        "loadBalancerClass",
    ];
    spec["type"] == "ClusterIP"
        && (fields.iter().any(|field| is_set(&spec[field]))
            || is_set(&spec["externalTrafficPolicy"]) && items(&spec["externalIPs"]).is_empty()
            || !items(&spec["loadBalancerSourceRanges"]).is_empty()
            || (items(&spec["ports"]).iter()).any(|port| is_set(&port["nodePort"])))
}

/// A container's fields are in the Pod's security context, or a request is above its limit.
fn is_spoilt_pod(pod_spec: &Value) -> bool {
    let has = |field: &str| pod_spec["securityContext"].get(field).is_some();
    let is_misplaced = OF_CONTAINER
        .iter()
        .any(|(field, _)| field.split('.').next().is_some_and(has));
    let asks_too_much = |container: &Value| {
        let resources = &container["resources"];
        let mut limits = resources["limits"].as_object().into_iter().flatten();
        limits.any(|(name, limit)| Quantity::of(&resources["requests"][name]) > Quantity::of(limit))
    };
    let lists = ["initContainers", "containers"].iter();
    is_misplaced
        || lists
            .flat_map(|list| items(&pod_spec[list]))
            .any(asks_too_much)
}

fn key_of(path: &[String]) -> String {
    path.last()
        .map_or_else(String::new, |key| key.to_lowercase())
}

fn field(path: &[String], dotted: &str, value: impl Into<String>) -> Overrides {
    let mut path = path.to_vec();
    path.extend(dotted.split('.').map(str::to_owned));
    Overrides::of(&path, value)
}

fn off_the_host(named: &[Named<'_>]) -> Overrides {
    let mut guess = Overrides::default();
    for (path, value) in named {
        let name = path.join(".").to_lowercase();
        // Without a user namespace a pod has more of the host, and not less.
        let gives_the_host = name.contains("host") && !name.ends_with("hostusers");
        if **value == true && (gives_the_host || name.contains("privileged")) {
            guess = guess.and(&Overrides::of(path, "false"));
        }
        if value["privileged"] == true {
            guess = guess.and(&field(path, "privileged", "false"));
        }
    }
    guess
}

/// A value named just `securityContext` may be the Pod's or a container's.
fn restricted(named: &[Named<'_>], is_plain_a_containers: bool) -> Overrides {
    let mut guess = Overrides::default();
    for (path, value) in named.iter().filter(|named| is_security_context(named)) {
        let name = path.join(".").to_lowercase();
        let is_a_pods = name.contains("podsecurity") || name.ends_with(".pod");
        let mut fields = OF_POD.to_vec();
        if name.contains("container") || is_plain_a_containers && !is_a_pods {
            fields.extend(OF_CONTAINER);
        }
        if value["enabled"] == false {
            fields.push(("enabled", "true"));
        }
        for (dotted, becomes) in fields {
            let now = dotted.split('.').fold(*value, |value, key| &value[key]);
            let is_so = match now {
                Value::Bool(is_on) => is_on.to_string() == becomes,
                Value::Array(dropped) => dropped.contains(&"ALL".into()),
                other => other == becomes,
            };
            if !is_so {
                guess = guess.and(&field(path, dotted, becomes));
            }
        }
    }
    guess
}

fn is_security_context((path, value): &Named<'_>) -> bool {
    let is_named = |key: &String| key.to_lowercase().contains("securitycontext");
    let parts = ["pod", "container"];
    match &path[..] {
        [.., last] if is_named(last) => !parts.iter().any(|part| value[part].is_object()),
        [.., parent, last] => is_named(parent) && parts.contains(&last.as_str()),
        _ => false,
    }
}

fn is_resources((path, value): &Named<'_>) -> bool {
    key_of(path).ends_with("resources") && (value.is_object() || value.is_null())
}

fn with_amounts<'a>(refusals: impl Iterator<Item = &'a Finding>, named: &[Named<'_>]) -> Overrides {
    let said: String = refusals.map(|finding| finding.message()).collect();
    let mut guess = Overrides::default();
    for (path, value) in named.iter().filter(|named| is_resources(named)) {
        for (list, resource, start) in STARTING_AMOUNTS {
            let dotted = format!("{list}.{resource}");
            // A request that is left out equals its limit.
            let is_set = !value[list][resource].is_null() || !value["limits"][resource].is_null();
            if said.contains(&dotted) && !is_set {
                let requested = Quantity::of(&value["requests"][resource]);
                let amount = requested.max(Quantity::of(&start.into()));
                let amount = amount.unwrap_or_default().spell(resource);
                guess = guess.and(&field(path, &dotted, amount));
            }
        }
    }
    guess
}

/// Each refused amount becomes the bound that it is beyond.
fn within_range<'a>(refusals: impl Iterator<Item = &'a Finding>, named: &[Named<'_>]) -> Overrides {
    let mut guess = Overrides::default();
    let said: String = refusals.map(|finding| finding.message()).collect();
    for found in OUT_OF_RANGE.captures_iter(&said) {
        let (_, [list, resource, refused, bound]) = found.extract();
        let is_refused = |value: &Value| Quantity::of(value) == Quantity::of(&refused.into());
        for (path, value) in named {
            let key = key_of(path);
            let names_it = key.contains(resource) || resource == "storage" && key.contains("size");
            if is_refused(&value[list][resource]) && value.is_object() {
                guess = guess.and(&field(path, &format!("{list}.{resource}"), bound));
            } else if is_refused(value) && names_it {
                guess = guess.and(&Overrides::of(path, bound));
            }
        }
    }
    guess
}
