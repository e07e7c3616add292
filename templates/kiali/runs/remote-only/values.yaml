apiVersion: kiali.io/v1alpha1
kind: Kiali
metadata:
  name: kiali
  namespace: mesh
spec:
  deployment:
    remote_cluster_resources_only: true
