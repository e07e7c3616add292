about: The namespace enforces the baseline Pod Security level, and the workload is privileged and mounts a host path.
installer: helm4
flags: []
namespace: pod-security-forbids
identity: pod-security-forbids/installer
install: succeeds
verdict: fail
mentions: [baseline]
podRefused: violates PodSecurity
