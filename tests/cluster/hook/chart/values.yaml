namespaceOverride: ""
# Where the controller's Role goes, if not beside it.
watchNamespace: ""
serviceAccount:
  create: true
  name: ""
rbac:
  create: true
  clusterWide: false
  # A choice, and no switch.
  readSecrets: true
agent:
  enabled: false
  grant: true
extraObjects: []
