about: The pre-install Job's rights come from a live binding while the chart's own come later; the post-install Job uses the chart's ordinary Role, limited by name.
installer: helm4
flags: []
namespace: ok-hook-rights
identity: ok-hook-rights/installer
install: succeeds
verdict: pass
mentions: []
