apiVersion: kiali.io/v1alpha1
kind: Kiali
metadata:
  name: kiali
  namespace: mesh
spec:
  deployment:
    instance_name: eye
    namespace: other
    ingress:
      enabled: true
    hpa:
      spec:
        maxReplicas: 2
    pod_disruption_budget:
      spec:
        minAvailable: 1
