apis:
  - operator.openshift.io/v1/consoles/Console/cluster
  - config.openshift.io/v1/clusteroperators/ClusterOperator/cluster
  - oauth.openshift.io/v1/oauthclients/OAuthClient/cluster
  - console.openshift.io/v1/consolelinks/ConsoleLink/cluster
  - route.openshift.io/v1/routes/Route
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: blog, labels: {team: blog}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: istio}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: mesh}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: other}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop-a, labels: {team: shop}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop-b, labels: {team: shop}}}
  - {apiVersion: operator.openshift.io/v1, kind: Console, metadata: {name: cluster}, spec: {managementState: Managed}}
