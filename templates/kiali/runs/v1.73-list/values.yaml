apiVersion: kiali.io/v1alpha1
kind: Kiali
metadata:
  name: kiali
  namespace: mesh
spec:
  version: v1.73
  deployment:
    accessible_namespaces:
    - shop-a
