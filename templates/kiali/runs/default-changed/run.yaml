objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: blog, labels: {team: blog}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: istio}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: mesh}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: other}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop-a, labels: {team: shop}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop-b, labels: {team: shop}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: kiali, namespace: mesh}, data: {config.yaml: "  strategy: token\n  cluster_wide_access: true\n    source: config\n  signing_key: secret:kiali-signing-key:key\nversion: default"}}
  - {apiVersion: kiali.io/v1alpha1, kind: Kiali, metadata: {name: kiali, namespace: mesh}, status: {specVersion: default, deployment: {instanceName: kiali, namespace: mesh}}}
