about: The pre-install Job and its account are hooks, but the Role and its binding are ordinary objects, made after the Job must have finished.
installer: helm4
flags: []
namespace: hook-role-comes-later
identity: hook-role-comes-later/installer
install: fails
verdict: fail
mentions: [seed]
pod:
  - {account: worker, kubectl: create configmap seed, refused: true}
