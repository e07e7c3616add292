apiVersion: kiali.io/v1alpha1
kind: Kiali
metadata:
  name: kiali
  namespace: mesh
spec:
  auth:
    strategy: token
  login_token:
    signing_key: secret:own-key:key
