{{- if .Values.agent.enabled }}
{{- $agent := dict "name" "agent" "account" "agent" "namespace" .Release.Namespace "in" .Release.Namespace }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: agent}
---
{{- include "shop.deployment" $agent }}
{{- if .Values.agent.grant }}
{{- include "shop.grant" (merge (dict "kind" "Role" "resource" "services") $agent) }}
{{- end }}
{{- end }}
