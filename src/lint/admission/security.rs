//! The Pod Security Standards, as k8s.io/pod-security-admission enforces them up to Kubernetes 1.37.
//!
//! Every version here is a minor version of Kubernetes 1.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;

use super::fault::{Faults, THE_POD};
use super::pod::{Pod, container_name};
use crate::model::lenient::{items, string};

pub const ENFORCE: &str = "pod-security.kubernetes.io/enforce";
const ENFORCE_VERSION: &str = "pod-security.kubernetes.io/enforce-version";

const POD_SECCOMP: &str = "seccomp.security.alpha.kubernetes.io/pod";
const CONTAINER_SECCOMP: &str = "container.seccomp.security.alpha.kubernetes.io/";
const CONTAINER_APPARMOR: &str = "container.apparmor.security.beta.kubernetes.io/";

const BASELINE_CAPABILITIES: &str = "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE \
                                     SETFCAP SETGID SETPCAP SETUID SYS_CHROOT";

/// Each with the version that first allows them.
const SAFE_SYSCTLS: [(u32, &str); 5] = [
    (
        0,
        "kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.tcp_syncookies \
         net.ipv4.ping_group_range net.ipv4.ip_unprivileged_port_start",
    ),
    (27, "net.ipv4.ip_local_reserved_ports"),
    (
        29,
        "net.ipv4.tcp_keepalive_time net.ipv4.tcp_fin_timeout net.ipv4.tcp_keepalive_intvl \
          net.ipv4.tcp_keepalive_probes",
    ),
    (32, "net.ipv4.tcp_rmem net.ipv4.tcp_wmem"),
    (
        37,
        "net.ipv4.tcp_slow_start_after_idle net.ipv4.tcp_notsent_lowat",
    ),
];

/// `restricted` refuses these too. A volume with no source that the server knows becomes an `emptyDir`.
const RESTRICTED_VOLUMES: &str = "awsElasticBlockStore azureDisk azureFile cephfs cinder fc flexVolume flocker \
                                  gcePersistentDisk gitRepo glusterfs iscsi nfs photonPersistentDisk \
                                  portworxVolume quobyte rbd scaleIO storageos vsphereVolume";

const HANDLERS: [&str; 5] = [
    "livenessProbe",
    "readinessProbe",
    "startupProbe",
    "lifecycle.postStart",
    "lifecycle.preStop",
];

/// What a namespace enforces.
#[derive(Clone, Copy)]
pub struct Standard {
    is_restricted: bool,
    pinned: Option<u32>,
    server: u32,
}

impl fmt::Display for Standard {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if self.is_restricted {
            "restricted"
        } else {
            "baseline"
        })?;
        match self.pinned {
            Some(minor) => write!(out, ":v1.{minor}"),
            None => Ok(()),
        }
    }
}

impl Standard {
    /// None if anything goes. As on the server, a level that is not known is `restricted`, and such a version `latest`.
    pub fn of(labels: &BTreeMap<String, String>, server: u32) -> Option<Self> {
        let level = labels.get(ENFORCE).filter(|level| *level != "privileged")?;
        let pinned = labels.get(ENFORCE_VERSION);
        Some(Self {
            is_restricted: level != "baseline",
            pinned: pinned.and_then(|version| version.strip_prefix("v1.")?.parse().ok()),
            server,
        })
    }

    pub fn check(self, pod: Pod<'_>) -> Faults {
        let mut check = Check {
            standard: self,
            pod,
            faults: Faults::default(),
        };
        check.pod_fields();
        check.annotations();
        check.shared_context(THE_POD, &pod.spec["securityContext"]);
        for container in pod.containers() {
            let owner = container_name(container);
            check.shared_context(&owner, &container["securityContext"]);
            check.container_fields(&owner, container);
            check.capabilities(&owner, &container["securityContext"]["capabilities"]);
            check.required_fields(&owner, container);
        }
        check.faults
    }

    fn since(self, minor: u32) -> bool {
        self.pinned.unwrap_or(u32::MAX).min(self.server) >= minor
    }
}

struct Check<'a> {
    standard: Standard,
    pod: Pod<'a>,
    faults: Faults,
}

impl Check<'_> {
    fn forbid(&mut self, owner: &str, field: impl Into<String>) {
        self.faults.forbidden.add(owner, field);
    }

    fn is_in_user_namespace(&self) -> bool {
        self.standard.since(35) && self.pod.spec["hostUsers"] == false
    }

    fn restricts_root(&self) -> bool {
        self.standard.is_restricted && !self.is_in_user_namespace()
    }

    /// Whether a rule of `restricted` holds that came with this version, and means nothing on Windows.
    fn restricts_linux_since(&self, minor: u32) -> bool {
        let is_windows = self.standard.since(25) && self.pod.spec["os"]["name"] == "windows";
        self.standard.is_restricted && self.standard.since(minor) && !is_windows
    }

    fn pod_fields(&mut self) {
        let (spec, standard) = (self.pod.spec, self.standard);
        for field in ["hostNetwork", "hostPID", "hostIPC"] {
            if spec[field] == true {
                self.forbid(THE_POD, format!("{field}=true"));
            }
        }
        for sysctl in items(&spec["securityContext"]["sysctls"]) {
            let name = string(&sysctl["name"]);
            let allows =
                |(since, names): &(u32, &str)| standard.since(*since) && lists(names, name);
            if !SAFE_SYSCTLS.iter().any(allows) {
                self.forbid(THE_POD, format!("securityContext.sysctls[{name}]"));
            }
        }
        for volume in items(&spec["volumes"]) {
            for (source, settings) in volume.as_object().into_iter().flatten() {
                let is_refused = source == "hostPath"
                    || standard.is_restricted && lists(RESTRICTED_VOLUMES, source);
                if is_refused && !settings.is_null() {
                    let name = string(&volume["name"]);
                    self.forbid(THE_POD, format!("volumes[{name}].{source}"));
                }
            }
        }
    }

    fn annotations(&mut self) {
        let annotations = self.pod.metadata["annotations"].as_object();
        for (key, profile) in annotations.into_iter().flatten() {
            let profile = string(profile);
            let is_refused = if key.starts_with(CONTAINER_APPARMOR) {
                !is_confining(profile, ["", "runtime/default"])
            } else {
                self.is_seccomp_annotation(key)
                    && !is_confining(profile, ["docker/default", "runtime/default"])
            };
            if is_refused {
                self.forbid(THE_POD, format!("the annotation {key}"));
            }
        }
    }

    fn is_seccomp_annotation(&self, key: &str) -> bool {
        let names_a_container =
            |name: &str| self.pod.containers().any(|known| known["name"] == name);
        (!self.standard.since(19) || self.copies_seccomp_annotations())
            && (key == POD_SECCOMP
                || key
                    .strip_prefix(CONTAINER_SECCOMP)
                    .is_some_and(names_a_container))
    }

    fn copies_seccomp_annotations(&self) -> bool {
        self.standard.server < 27
    }

    /// The fields that both a pod and a container have.
    fn shared_context(&mut self, owner: &str, context: &Value) {
        let standard = self.standard;
        let mut forbid_if = |is_refused: bool, field: &str| {
            if is_refused {
                self.faults
                    .forbidden
                    .add(owner, format!("securityContext.{field}"));
            }
        };
        let is_unconfined = |profile: &str| {
            !context[profile].is_null()
                && !["RuntimeDefault", "Localhost"].contains(&string(&context[profile]["type"]))
        };
        // An older policy looks only at the annotation, to which an older server copies the field.
        forbid_if(
            (standard.since(19) || standard.server < 25) && is_unconfined("seccompProfile"),
            "seccompProfile.type",
        );
        // An older server drops the field.
        forbid_if(
            standard.server >= 30 && is_unconfined("appArmorProfile"),
            "appArmorProfile.type",
        );
        forbid_if(
            context["windowsOptions"]["hostProcess"] == true,
            "windowsOptions.hostProcess=true",
        );

        let selinux = |field: &str| string(&context["seLinuxOptions"][field]);
        let is_container_type = ["", "container_t", "container_init_t", "container_kvm_t"]
            .contains(&selinux("type"))
            || standard.since(31) && selinux("type") == "container_engine_t";
        forbid_if(!is_container_type, "seLinuxOptions.type");
        forbid_if(!selinux("user").is_empty(), "seLinuxOptions.user");
        forbid_if(!selinux("role").is_empty(), "seLinuxOptions.role");

        if self.restricts_root() && context["runAsNonRoot"] == false {
            self.forbid(owner, "securityContext.runAsNonRoot=false");
        }
        if self.restricts_root() && standard.since(23) && context["runAsUser"] == 0 {
            self.forbid(owner, "securityContext.runAsUser=0");
        }
    }

    fn container_fields(&mut self, owner: &str, container: &Value) {
        let context = &container["securityContext"];
        if context["privileged"] == true {
            self.forbid(owner, "securityContext.privileged=true");
        }
        if self.restricts_linux_since(8) && context["allowPrivilegeEscalation"] == true {
            self.forbid(owner, "securityContext.allowPrivilegeEscalation=true");
        }
        // An older server drops the field.
        let unmasks = self.standard.server >= 33 && context["procMount"] == "Unmasked";
        if unmasks && (self.standard.is_restricted || !self.is_in_user_namespace()) {
            self.forbid(owner, "securityContext.procMount=Unmasked");
        }
        for port in items(&container["ports"]) {
            if let Some(number @ 1..) = port["hostPort"].as_u64() {
                self.forbid(owner, format!("hostPort={number}"));
            }
        }
        if !self.standard.since(34) {
            return;
        }
        for path in HANDLERS {
            let handler = path
                .split('.')
                .fold(container, |parent, field| &parent[field]);
            for action in ["httpGet", "tcpSocket"] {
                if !string(&handler[action]["host"]).is_empty() {
                    self.forbid(owner, format!("{path}.{action}.host"));
                }
            }
        }
    }

    fn capabilities(&mut self, owner: &str, capabilities: &Value) {
        let allowed = if self.restricts_linux_since(22) {
            if !items(&capabilities["drop"])
                .iter()
                .any(|name| name == "ALL")
            {
                self.faults.unset.add(owner, "capabilities.drop=[ALL]");
            }
            "NET_BIND_SERVICE"
        } else if self.standard.is_restricted && self.standard.since(22) {
            // The rule of `restricted` takes the place of the baseline's even on Windows, where it allows anything.
            return;
        } else {
            BASELINE_CAPABILITIES
        };
        for name in items(&capabilities["add"]).iter().map(string) {
            if !lists(allowed, name) {
                self.forbid(owner, format!("securityContext.capabilities.add[{name}]"));
            }
        }
    }

    /// Each of them belongs in a `securityContext`.
    fn required_fields(&mut self, owner: &str, container: &Value) {
        let (own, pods) = (
            &container["securityContext"],
            &self.pod.spec["securityContext"],
        );
        let is_unset = |field: &str| own[field].is_null() && pods[field].is_null();
        let annotations = &self.pod.metadata["annotations"];
        let own_annotation = format!("{CONTAINER_SECCOMP}{}", string(&container["name"]));
        let is_annotated = self.copies_seccomp_annotations()
            && (annotations[POD_SECCOMP].is_string() || annotations[own_annotation].is_string());
        let required = [
            (
                self.restricts_linux_since(8) && own["allowPrivilegeEscalation"].is_null(),
                "allowPrivilegeEscalation=false",
            ),
            (
                self.restricts_root() && is_unset("runAsNonRoot"),
                "runAsNonRoot=true",
            ),
            (
                self.restricts_linux_since(19) && is_unset("seccompProfile") && !is_annotated,
                "seccompProfile.type=RuntimeDefault",
            ),
        ];
        for (is_missing, field) in required {
            if is_missing {
                self.faults.unset.add(owner, field);
            }
        }
    }
}

fn lists(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}

fn is_confining(profile: &str, defaults: [&str; 2]) -> bool {
    defaults.contains(&profile) || profile.starts_with("localhost/")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refuses(level: &str, server: u32, spec: &Value) -> bool {
        let labels = BTreeMap::from([(ENFORCE.to_owned(), level.to_owned())]);
        let metadata = &Value::Null;
        let faults = Standard::of(&labels, server)
            .unwrap()
            .check(Pod { metadata, spec });
        faults.forbidden.clauses("sets").is_some()
    }

    #[test]
    fn a_user_namespace_allows_root_from_1_35() {
        let spec =
            json!({"hostUsers": false, "securityContext": {"runAsUser": 0, "runAsNonRoot": false}});
        assert!(refuses("restricted", 34, &spec));
        assert!(!refuses("restricted", 35, &spec));
    }

    #[test]
    fn a_user_namespace_allows_an_unmasked_proc_only_at_the_baseline() {
        let spec = json!({"hostUsers": false, "containers": [{"securityContext": {"procMount": "Unmasked"}}]});
        assert!(refuses("baseline", 34, &spec) && refuses("restricted", 35, &spec));
        assert!(!refuses("baseline", 35, &spec));
    }
}
