# What the operator does for `version: default`. The other versions' files have the same keys.

# Values that this version does not read, each with a hint.
ignores:
  deployment.accessible_namespaces: use deployment.cluster_wide_access and deployment.discovery_selectors

# The operator chart's RBAC holds every rule of serverRole.
coveredByChart: true
# The operator takes Kiali's image version from its own pod.
readsOwnPod: true
# Without cluster-wide access, Kiali still gets a Role in Istio's namespaces.
alwaysSeesIstio: false
# Kiali gets a second Role in Istio's namespace, for its certificates.
hasControlPlaneRole: false
# The removal also looks for a ReplicaSet and a Pod of Kiali's name.
removalReadsPods: false

openshift:
  # How the names of the CA bundle's ConfigMap and of the extra ClusterRole end.
  caBundleSuffix: -cabundle-openshift
  roleSuffix: -openshift
  # What the server reads through that ClusterRole.
  serverReadsOAuthClient: true
  readsTlsProfile: true
  # How the operator looks for what an earlier CR left behind.
  removesUnusedRole: true
  listsOAuthClients: false
  # The operator waits for the Route and makes console links, whatever the CR and the Console say.
  alwaysLinks: false

# The viewer role has `verbs`, and the write role adds `writeVerbs`. `when` is `logs` or `openshift`.
serverRole:
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get, list, watch], when: logs}
  - apiGroups: [""]
    resources: [namespaces, pods, replicationcontrollers, services]
    verbs: [get, list, watch]
    writeVerbs: [patch]
  - {apiGroups: [""], resources: [pods/portforward], verbs: [create]}
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get, list, watch]
    writeVerbs: [patch]
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [get, list, watch], writeVerbs: [patch]}
  - apiGroups: [networking.istio.io, security.istio.io, extensions.istio.io, telemetry.istio.io]
    resources: ["*"]
    verbs: [get, list, watch]
    writeVerbs: [create, delete, patch]
  - apiGroups: [inference.networking.k8s.io]
    resources: ["*"]
    verbs: [get, list, watch]
    writeVerbs: [create, delete, patch]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways, grpcroutes, httproutes, referencegrants]
    verbs: [get, list, watch]
    writeVerbs: [create, delete, patch]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [tcproutes, tlsroutes, udproutes]
    verbs: [get, list, watch]
    writeVerbs: [delete, patch]
  - {apiGroups: [gateway.networking.k8s.io], resources: [gatewayclasses], verbs: [get, list, watch]}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [list]}
  - apiGroups: [apps.openshift.io]
    resources: [deploymentconfigs]
    verbs: [get, list, watch]
    writeVerbs: [patch]
    when: openshift
  - {apiGroups: [route.openshift.io], resources: [routes], verbs: [get], when: openshift}
