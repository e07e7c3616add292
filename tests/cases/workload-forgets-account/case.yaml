about: The chart makes and binds an account that nothing runs as, since the Deployment has no serviceAccountName.
installer: helm4
flags: []
namespace: workload-forgets-account
identity: workload-forgets-account/installer
install: succeeds
verdict: warn
mentions: [worker, default]
pod:
  - {account: default, kubectl: get pods, refused: true}
podHasToken: true
