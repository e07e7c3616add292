//! Random pods, claims, Services and rules.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{claim, merge, with};
use crate::support::objects::*;

/// The name of both a PriorityClass and a RuntimeClass.
pub const CLASS: &str = "drawn";

fn pick(rng: &mut Rng, list: &Value) -> Value {
    rng.choice(list.as_array().unwrap()).unwrap().clone()
}

fn one_in(rng: &mut Rng, count: u32) -> bool {
    rng.u32(..count) == 0
}

/// Fields of a `securityContext` that both a pod and a container have.
fn shared_context(rng: &mut Rng) -> Value {
    let context = pick(
        rng,
        &json!([
            {"runAsNonRoot": false}, {"runAsNonRoot": null}, {"runAsNonRoot": true}, {"runAsUser": 0}, {"runAsUser": 7},
            {"seccompProfile": null}, {"seccompProfile": {"type": "Unconfined"}},
            {"seccompProfile": {"type": "Localhost", "localhostProfile": "a"}},
            {"appArmorProfile": {"type": "Unconfined"}}, {"appArmorProfile": {"type": "RuntimeDefault"}},
            {"seLinuxOptions": {"type": "spc_t"}}, {"seLinuxOptions": {"type": "container_engine_t"}},
            {"seLinuxOptions": {"type": "container_kvm_t", "level": "s0"}},
            {"seLinuxOptions": {"user": "a"}}, {"seLinuxOptions": {"role": "a"}},
            {"windowsOptions": {"hostProcess": false}},
        ]),
    );
    json!({"securityContext": context})
}

fn container_change(rng: &mut Rng) -> Value {
    let context = pick(
        rng,
        &json!([
            {"privileged": true, "allowPrivilegeEscalation": null}, {"privileged": false}, null,
            {"allowPrivilegeEscalation": true}, {"allowPrivilegeEscalation": null},
            {"capabilities": null}, {"capabilities": {"drop": ["all"]}}, {"capabilities": {"add": ["NET_BIND_SERVICE"]}},
            {"capabilities": {"add": ["CHOWN", "SYS_CHROOT"]}}, {"capabilities": {"add": ["NET_RAW"]}},
            {"procMount": "Default"},
        ]),
    );
    let other = pick(
        rng,
        &json!([
            {"ports": [{"containerPort": 80, "hostPort": 80}]}, {"ports": [{"containerPort": 80, "hostPort": 0}]},
            {"livenessProbe": {"httpGet": {"port": 80, "host": "a"}}}, {"startupProbe": {"tcpSocket": {"port": 80, "host": "a"}}},
            {"readinessProbe": {"httpGet": {"port": 80, "host": ""}}}, {"lifecycle": {"preStop": {"httpGet": {"port": 80, "host": "a"}}}},
        ]),
    );
    match rng.u8(..5) {
        0 | 1 => json!({"securityContext": context}),
        2 | 3 => shared_context(rng),
        _ => other,
    }
}

fn pod_change(rng: &mut Rng) -> Value {
    let sysctl = pick(
        rng,
        &json!([
            "kernel.msgmax",
            "kernel.shm_rmid_forced",
            "net.ipv4.ip_local_reserved_ports",
            "net.ipv4.tcp_fin_timeout",
            "net.ipv4.tcp_rmem",
            "net.ipv4.tcp_notsent_lowat",
        ]),
    );
    let mut volume = pick(
        rng,
        &json!([
            {"hostPath": {"path": "/a"}}, {"nfs": {"server": "a", "path": "/a"}}, {"emptyDir": {}, "hostPath": null}, {},
            {"csi": {"driver": "a"}}, {"gitRepo": {"repository": "a"}}, {"persistentVolumeClaim": {"claimName": "a"}},
        ]),
    );
    volume["name"] = "data".into();
    let main = |context: Value| json!([{"name": "main", "image": "a", "securityContext": context}]);
    let whole = pick(
        rng,
        &json!([
            {"hostNetwork": true}, {"hostPID": true}, {"hostIPC": true}, {"hostPID": false}, {"hostUsers": false},
            {"hostUsers": false, "containers": main(json!({"procMount": "Unmasked"}))},
            {"hostNetwork": true, "securityContext": {"windowsOptions": {"hostProcess": true}}},
            {"os": {"name": "windows"}, "securityContext": {"seccompProfile": null}, "containers": main(Value::Null), "initContainers": []},
        ]),
    );
    let annotations = pick(
        rng,
        &json!([
            {"container.apparmor.security.beta.kubernetes.io/main": "unconfined"},
            {"container.apparmor.security.beta.kubernetes.io/main": "localhost/a"},
            {"seccomp.security.alpha.kubernetes.io/pod": "unconfined"},
            {"seccomp.security.alpha.kubernetes.io/pod": "runtime/default"},
            {"container.seccomp.security.alpha.kubernetes.io/main": "unconfined"},
            {"container.seccomp.security.alpha.kubernetes.io/absent": "unconfined"},
        ]),
    );
    match rng.u8(..6) {
        0 => json!({"spec": {"securityContext": {"sysctls": [{"name": sysctl, "value": "1"}]}}}),
        1 => json!({"spec": {"volumes": [volume]}}),
        2 => json!({"spec": whole}),
        3 => json!({"metadata": {"annotations": annotations}}),
        _ => json!({"spec": shared_context(rng)}),
    }
}

/// A pod that meets `restricted`, with a change or two. With few faults, none hides another.
pub fn secured_pod(rng: &mut Rng, name: &str) -> Value {
    let container = |name: &str| {
        let context = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
        json!({"name": name, "image": "a", "securityContext": context})
    };
    let mut spec =
        json!({"containers": [container("main")], "initContainers": [container("first")]});
    let inherited = json!({"securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}});
    if one_in(rng, 4) {
        merge(&mut spec["containers"][0], &inherited);
        merge(&mut spec["initContainers"][0], &inherited);
    } else {
        merge(&mut spec, &inherited);
    }
    let mut pod = object("v1", "Pod", name, json!({"spec": spec}));
    for _ in 0..rng.u8(1..=2) {
        let list = if one_in(rng, 4) {
            "initContainers"
        } else {
            "containers"
        };
        match pod["spec"][list].get_mut(0) {
            Some(container) if rng.bool() => merge(container, &container_change(rng)),
            _ => merge(&mut pod, &pod_change(rng)),
        }
    }
    pod
}

/// One of eight rising amounts, in any of its spellings. There are few, so that many comparisons are ties.
fn amount(rng: &mut Rng, resource: &str, rank: usize) -> Value {
    let spellings = if resource.ends_with("cpu") {
        json!([
            ["0"],
            ["100m", 0.1, "99.2m"],
            ["250m", ".25"],
            ["500m", "5e-1"],
            [1, "1000m"],
            ["1.5"],
            [2, "2"],
            ["4"]
        ])
    } else {
        json!([
            [0],
            ["64Mi", 67108864],
            ["128M", "128e6"],
            ["128Mi", "0.125Gi"],
            ["256Mi"],
            ["384Mi"],
            ["0.5Gi"],
            ["1Gi"]
        ])
    };
    pick(rng, &spellings[rank])
}

const COMPUTE: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];

/// Gives some of the fields an amount of the resource, each no less than the one before.
fn rising(
    rng: &mut Rng,
    into: &mut Value,
    resource: &str,
    fields: &[&str],
    least: usize,
    chance: f32,
) {
    let mut ranks: Vec<usize> = fields.iter().map(|_| rng.usize(least..8)).collect();
    ranks.sort();
    for (field, rank) in fields.iter().zip(ranks) {
        if rng.f32() < chance {
            into[field][resource] = amount(rng, resource, rank);
        }
    }
}

pub fn sized_pod(rng: &mut Rng, name: &str) -> Value {
    let chance = [0.0, 0.4, 0.8, 1.0][rng.usize(..4)];
    let container = |rng: &mut Rng, name: String| {
        let mut resources = json!({});
        for resource in COMPUTE {
            rising(
                rng,
                &mut resources,
                resource,
                &["requests", "limits"],
                0,
                chance,
            );
        }
        if one_in(rng, 8) {
            resources["limits"]["example.com/gpu"] = rng.u8(1..3).into();
        }
        json!({"name": name, "image": "a", "resources": resources})
    };
    let containers: Vec<Value> = (0..rng.u8(1..=2))
        .map(|index| container(rng, format!("main-{index}")))
        .collect();
    let mut inits: Vec<Value> = (0..rng.u8(..=2))
        .map(|index| container(rng, format!("init-{index}")))
        .collect();
    for init in &mut inits {
        if rng.bool() {
            init["restartPolicy"] = "Always".into();
        }
    }
    let mut spec = json!({"containers": containers, "initContainers": inits});
    if one_in(rng, 4) {
        spec["resources"] = json!({});
        for resource in ["cpu", "memory"] {
            rising(
                rng,
                &mut spec["resources"],
                resource,
                &["requests", "limits"],
                5,
                0.5,
            );
        }
    }
    let term = json!({"topologyKey": "a", "namespaceSelector": {}});
    let traits = [
        json!({"activeDeadlineSeconds": 5}),
        json!({"priorityClassName": CLASS}),
        json!({"runtimeClassName": CLASS}),
        json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}),
    ];
    for one in traits {
        if one_in(rng, 3) {
            merge(&mut spec, &one);
        }
    }
    object("v1", "Pod", name, json!({"spec": spec}))
}

pub fn range(rng: &mut Rng) -> Value {
    let (mut container, mut pod) = (json!({"type": "Container"}), json!({"type": "Pod"}));
    for resource in ["cpu", "memory"] {
        rising(
            rng,
            &mut container,
            resource,
            &["min", "defaultRequest", "default", "max"],
            1,
            0.2,
        );
        rising(rng, &mut pod, resource, &["min", "max"], 1, 0.12);
        for item in [&mut container, &mut pod] {
            // The server refuses a ratio that a minimum and a maximum rule out.
            if item["min"][resource].is_null() && one_in(rng, 10) {
                item["maxLimitRequestRatio"][resource] = pick(rng, &json!([1, "1.5", 2, 4]));
            }
        }
    }
    json!([container, pod])
}

/// A quota's `spec`, and what is used of it.
pub fn pod_quota(rng: &mut Rng) -> (Value, Value) {
    let class = |operator: &str, values: &[&str]| json!({"scopeSelector": {"matchExpressions": [{"scopeName": "PriorityClass", "operator": operator, "values": values}]}});
    let mut spec = pick(
        rng,
        &json!([
            {}, {}, {}, {}, {}, {}, {"scopes": ["Terminating"]}, {"scopes": ["NotTerminating", "NotBestEffort"]},
            {"scopes": ["BestEffort"]}, {"scopes": ["CrossNamespacePodAffinity"]}, {"scopes": ["PriorityClass"]},
            class("In", &[CLASS]), class("NotIn", &[CLASS]), class("DoesNotExist", &[]),
        ]),
    );
    let mut used = json!({"pods": rng.u8(..2)});
    spec["hard"]["pods"] = rng.u8(1..5).into();
    if spec["scopes"][0] == "BestEffort" {
        return (spec, used);
    }
    let is_scoped = spec.as_object().unwrap().len() > 1;
    for resource in &COMPUTE[..if is_scoped { 2 } else { 3 }] {
        for prefix in ["", "requests.", "limits."] {
            if one_in(rng, 6) {
                let (hard, in_use) = (rng.usize(5..8), rng.usize(..4));
                spec["hard"][format!("{prefix}{resource}")] = amount(rng, resource, hard);
                used[format!("{prefix}{resource}")] = amount(rng, resource, in_use);
            }
        }
    }
    if !is_scoped {
        spec["hard"]["requests.example.com/gpu"] = 1.into();
        spec["hard"]["count/pods"] = rng.u8(..9).into();
    }
    (spec, used)
}

/// A claim or a Service, with a quota's `spec` and a range that bear on it.
pub fn other(rng: &mut Rng, name: &str) -> (Value, Value, Value) {
    let (mut hard, mut bounds) = (
        json!({}),
        json!({"type": "PersistentVolumeClaim", "max": {"storage": "1Gi"}}),
    );
    rising(rng, &mut bounds, "storage", &["min", "max"], 1, 0.3);
    let by_class = |name: &str| format!("fast.storageclass.storage.k8s.io/{name}");
    for count in [
        "services",
        "count/services",
        "services.loadbalancers",
        "services.nodeports",
        "persistentvolumeclaims",
        &by_class("persistentvolumeclaims"),
    ] {
        hard[count] = pick(rng, &json!([0, 1, 1, 2, 2, 2]));
    }
    for storage in ["requests.storage", &by_class("requests.storage")] {
        let rank = rng.usize(3..8);
        hard[storage] = amount(rng, storage, rank);
    }
    let object = if rng.bool() {
        let rank = rng.usize(1..8);
        let resources = json!({"requests": {"storage": amount(rng, "storage", rank)}});
        let class = pick(rng, &json!([null, "", "fast", "slow"]));
        with(
            claim(name, "1"),
            "/spec",
            json!({"resources": resources, "storageClassName": class}),
        )
    } else {
        let mut spec = pick(
            rng,
            &json!([
                {}, {"type": "NodePort"}, {"type": "LoadBalancer"}, {"type": "LoadBalancer", "allocateLoadBalancerNodePorts": false},
            ]),
        );
        spec["ports"] = (1..=rng.u8(1..=3))
            .map(|port| json!({"name": format!("p{port}"), "port": port}))
            .collect();
        object("v1", "Service", name, json!({"spec": spec}))
    };
    (object, json!({"hard": hard}), json!([bounds]))
}
