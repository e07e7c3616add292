about: Namespaced mode turned the ClusterRole into a Role, where its rules for namespaces and a cluster-scoped custom resource grant no list.
installer: helm4
flags: []
namespace: role-with-cluster-rule
identity: role-with-cluster-rule/installer
install: succeeds
verdict: warn
mentions: [namespaces, presets]
pod:
  - {account: worker, kubectl: get namespaces, refused: true}
  - {account: worker, kubectl: get presets.role-with-cluster-rule.example.com, refused: true}
