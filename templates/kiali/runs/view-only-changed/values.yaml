apiVersion: kiali.io/v1alpha1
kind: Kiali
metadata:
  name: kiali
  namespace: mesh
spec:
  auth:
    strategy: anonymous
  deployment:
    view_only_mode: true
    hpa:
      api_version: autoscaling/v2
