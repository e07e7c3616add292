about: A post-install Job runs kubectl label on a ConfigMap, and its role has update where patch is needed.
installer: helm4
flags: []
namespace: hook-kubectl-no-verb
identity: hook-kubectl-no-verb/installer
install: fails
verdict: fail
mentions: [configmaps, patch]
pod:
  - {account: worker, kubectl: label configmap settings ready=true, refused: true}
