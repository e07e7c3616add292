# What the operator does for `version: v1.73`. default.yaml explains the keys.

ignores:
  deployment.discovery_selectors: use deployment.accessible_namespaces
  deployment.remote_cluster_resources_only: it needs version v2.4 or later
  deployment.network_policy.enabled: it needs version v2.17 or later
  deployment.pod_disruption_budget.spec: it needs version v2.27 or later

coveredByChart: false
readsOwnPod: false
alwaysSeesIstio: true
hasControlPlaneRole: true
removalReadsPods: true

openshift:
  caBundleSuffix: -cabundle
  roleSuffix: -oauth
  serverReadsOAuthClient: false
  readsTlsProfile: false
  removesUnusedRole: false
  listsOAuthClients: false
  alwaysLinks: true

serverRole:
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [endpoints], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get, list, watch], when: logs}
  - apiGroups: [""]
    resources: [namespaces, pods, replicationcontrollers, services]
    verbs: [get, list, watch]
    writeVerbs: [patch]
  - {apiGroups: [""], resources: [pods/portforward], verbs: [create, post]}
  - apiGroups: [apps, extensions]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get, list, watch]
    writeVerbs: [patch]
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [get, list, watch], writeVerbs: [patch]}
  - apiGroups: [networking.istio.io, security.istio.io, extensions.istio.io, telemetry.istio.io]
    resources: ["*"]
    verbs: [get, list, watch]
    writeVerbs: [create, delete, patch]
  - apiGroups: [gateway.networking.k8s.io]
    resources: ["*"]
    verbs: [get, list, watch]
    writeVerbs: [create, delete, patch]
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - apiGroups: [apps.openshift.io]
    resources: [deploymentconfigs]
    verbs: [get, list, watch]
    writeVerbs: [patch]
    when: openshift
  - {apiGroups: [project.openshift.io], resources: [projects], verbs: [get], when: openshift}
  - {apiGroups: [route.openshift.io], resources: [routes], verbs: [get], when: openshift}
