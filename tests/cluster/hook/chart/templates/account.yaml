{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "shop.account" . }}
  namespace: {{ include "shop.namespace" . }}
  # Many charts leave this null.
  annotations:
{{- end }}
