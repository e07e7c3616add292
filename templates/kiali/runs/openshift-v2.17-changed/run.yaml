apis:
  - operator.openshift.io/v1/consoles/Console/cluster
  - config.openshift.io/v1/clusteroperators/ClusterOperator/cluster
  - oauth.openshift.io/v1/oauthclients/OAuthClient/cluster
  - console.openshift.io/v1/consolelinks/ConsoleLink/cluster
  - route.openshift.io/v1/routes/Route
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: blog, labels: {team: blog}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: istio}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: mesh, labels: {kiali.io/kiali.home: mesh}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: other}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop-a, labels: {team: shop}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop-b, labels: {team: shop}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: kiali, namespace: mesh}, data: {config.yaml: "  strategy: openshift\n  cluster_wide_access: false\n  signing_key: secret:kiali-signing-key:key\nversion: v2.17"}}
  - {apiVersion: kiali.io/v1alpha1, kind: Kiali, metadata: {name: kiali, namespace: mesh}, status: {specVersion: v2.17, deployment: {instanceName: kiali, namespace: mesh}}}
  - {apiVersion: operator.openshift.io/v1, kind: Console, metadata: {name: cluster}, spec: {managementState: Managed}}
