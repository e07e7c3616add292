about: The operator makes children for its custom resource but may not update its finalizers. Refused only with the OwnerReferencesPermissionEnforcement plugin, as on OpenShift, which the namespace annotation
  stands for.
installer: helm4
flags: []
namespace: shipped-crd-no-finalizers
identity: shipped-crd-no-finalizers/installer
install: succeeds
verdict: warn
mentions: [widgets/finalizers]
pod:
  - {account: worker, kubectl: create configmap plain, refused: false}
  - account: worker
    kubectl: create -f -
    refused: true
    stdin:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: owned
        ownerReferences:
          - {apiVersion: shipped-crd-no-finalizers.example.com/v1, kind: Widget, name: one, uid: one, blockOwnerDeletion: true}
