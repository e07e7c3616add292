apiVersion: kiali.io/v1alpha1
kind: Kiali
metadata:
  name: kiali
  namespace: mesh
spec:
  deployment:
    instance_name: eye
    namespace: other
    network_policy:
      enabled: false
