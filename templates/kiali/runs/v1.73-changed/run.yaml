objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: blog, labels: {team: blog}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: istio, labels: {kiali.io/member-of: mesh}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: mesh, labels: {kiali.io/member-of: mesh}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: other}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop-a, labels: {kiali.io/member-of: mesh, team: shop}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop-b, labels: {kiali.io/member-of: mesh, team: shop}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: kiali, namespace: mesh}, data: {config.yaml: "    label_selector_include: kiali.io/member-of=mesh\n  strategy: token\n  cluster_wide_access: false\n  signing_key: secret:kiali-signing-key:key\nversion: v1.73"}}
  - {apiVersion: kiali.io/v1alpha1, kind: Kiali, metadata: {name: kiali, namespace: mesh}, status: {specVersion: v1.73, deployment: {instanceName: kiali, namespace: mesh}}}
