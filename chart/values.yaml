# false renders nothing, also from a parent chart's include.
enabled: true

# What the operator needs: the name of a built-in template (`rbac-preflight templates`), the text of your own
# (--set-file customTemplate=FILE), or roles and bindings that say what should be held. Set one of the three.
template: ""
customTemplate: ""
expect: ""

# The template's values, or a whole custom resource. They reach the Job through a Secret.
values: {}

# The account to check. It must exist: the Job runs as it. With `expect`, empty means each account that it binds.
serviceAccountName: ""
# The account's namespace. By default, the release's.
namespace: ""
# Look the account up while rendering, so that a wrong name fails at once and not at the deadline.
# Set to false if the installer may not get ServiceAccounts, or if an earlier hook creates the account.
verifyServiceAccount: true

# Several checks. Each entry takes the values from `template` to `timeout`, and inherits those that it leaves out.
checks: []

# For an include with `pending` or `files`. auto: the hook gets a Role only where RBAC comes or goes with the release.
# none: never, and the Job runs as the account. cluster: it may also read ClusterRoles and their bindings.
hookRole: auto

# The namespaces that the operator watches. Empty means all.
targetNamespaces: []
# Warnings fail too.
strict: false
# Findings to accept, each CODE or CODE:OBJECT.
ignore: []
# More flags for `rbac-preflight check`, such as --retry-for=20s.
extraArgs: []

# The check's own deadline.
timeout: 60s

# Report everything, bad input too, and never fail. For a first roll-out.
advisory: false
# The Argo CD Application that tracks the chart's RBAC. By default, the release's name.
argocdApplication: ""
# The Job's deadline, which also covers scheduling and the image pull. Keep it below Helm's --timeout.
activeDeadlineSeconds: 180
# How long a failed Job and its log are kept. A Job that passed is deleted at once.
ttlSecondsAfterFinished: 86400
# The Job's hook weight. The objects that it needs take the three weights below.
hookWeight: -10

image:
  # No image is published: build the Dockerfile, push it, and name it here. global.imageRegistry replaces its registry.
  repository: rbac-preflight
  # By default, the chart's appVersion.
  tag: ""
  # sha256:..., which takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
# As in a pod: [{name: my-secret}]. global.imagePullSecrets are added.
imagePullSecrets: []

resources:
  requests:
    cpu: 50m
    memory: 32Mi
  limits:
    cpu: 500m
    memory: 256Mi
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

# On every object of the hook, and on its pod.
labels: {}
# On the pod. A mesh's sidecar would keep the Job from ending.
podLabels:
  sidecar.istio.io/inject: "false"
podAnnotations:
  linkerd.io/inject: disabled

# Together these meet the `restricted` Pod Security Standard. No user is named, so that OpenShift can assign one.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
