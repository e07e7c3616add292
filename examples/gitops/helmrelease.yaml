apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: counter
  namespace: shop
spec:
  serviceAccountName: flux
  interval: 10m
  chart:
    spec:
      chart: examples/pod-counter
      sourceRef:
        kind: GitRepository
        name: shop
