apiVersion: kiali.io/v1alpha1
kind: Kiali
metadata:
  name: kiali
  namespace: mesh
spec:
  version: v2.4
  deployment:
    cluster_wide_access: false
