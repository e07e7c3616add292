about: A release file with a fixed subject namespace is applied in a second namespace. The subject exists, as the first copy's account, so the new copy's account gets nothing.
installer: kubectl
flags: []
namespace: second-copy-unbound
identity: second-copy-unbound/installer
install: succeeds
verdict: fail
mentions: [worker, second-copy-unbound-first]
pod:
  - {account: worker, kubectl: get pods, refused: true}
