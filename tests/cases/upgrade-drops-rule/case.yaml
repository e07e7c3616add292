about: The live Role lets the workload's account read ConfigMaps, and the applied one takes that away without a word.
installer: kubectl
flags: []
namespace: upgrade-drops-rule
identity: upgrade-drops-rule/installer
install: succeeds
verdict: warn
mentions: [configmaps]
pod:
  - {account: worker, kubectl: get configmaps, refused: true}
  - {account: worker, kubectl: get pods, refused: false}
