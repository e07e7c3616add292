apiVersion: kiali.io/v1alpha1
kind: Kiali
metadata:
  name: kiali
  namespace: mesh
spec:
  version: v1.73
  istio_namespace: istio
  deployment:
    cluster_wide_access: false
    accessible_namespaces:
    - shop-.*
