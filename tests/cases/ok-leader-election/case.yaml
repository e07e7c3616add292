about: One workload elects with a Lease granted by name; another has election switched off, and a third flag only tunes it.
installer: helm4
flags: []
namespace: ok-leader-election
identity: ok-leader-election/installer
install: succeeds
verdict: pass
mentions: []
pod:
  - {account: worker, kubectl: create -f -, refused: false, stdin: {apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: lock-1}}}
  - {account: worker, kubectl: get lease lock-1, refused: false}
