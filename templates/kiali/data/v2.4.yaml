# What the operator does for `version: v2.4`. default.yaml explains the keys.

ignores:
  deployment.accessible_namespaces: use deployment.cluster_wide_access and deployment.discovery_selectors
  deployment.network_policy.enabled: it needs version v2.17 or later
  deployment.pod_disruption_budget.spec: it needs version v2.27 or later

coveredByChart: false
readsOwnPod: false
alwaysSeesIstio: true
hasControlPlaneRole: false
removalReadsPods: true

openshift:
  caBundleSuffix: -cabundle
  roleSuffix: -oauth
  serverReadsOAuthClient: true
  readsTlsProfile: false
  removesUnusedRole: false
  listsOAuthClients: true
  alwaysLinks: false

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
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [get, list, watch]}
  - apiGroups: [apps.openshift.io]
    resources: [deploymentconfigs]
    verbs: [get, list, watch]
    writeVerbs: [patch]
    when: openshift
  - {apiGroups: [project.openshift.io], resources: [projects], verbs: [get], when: openshift}
  - {apiGroups: [route.openshift.io], resources: [routes], verbs: [get], when: openshift}
