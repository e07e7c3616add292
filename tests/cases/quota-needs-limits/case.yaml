about: The namespace's quota counts CPU limits, and the hook Job's container sets none, so its pod is forbidden.
installer: helm4
flags: []
namespace: quota-needs-limits
identity: quota-needs-limits/installer
install: fails
verdict: fail
mentions: [seed, limits.cpu]
podRefused: must specify limits.cpu
