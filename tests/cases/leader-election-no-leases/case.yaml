about: The container is told to elect a leader, and its account may touch no Lease, ConfigMap or Endpoints.
installer: helm4
flags: []
namespace: leader-election-no-leases
identity: leader-election-no-leases/installer
install: succeeds
verdict: warn
mentions: [leases]
pod:
  - {account: worker, kubectl: get lease lock, refused: true}
