{{- if .Values.rbac.create }}
{{- $namespace := include "shop.namespace" . }}
{{- $to := dict "account" (include "shop.account" .) "namespace" $namespace "in" (.Values.watchNamespace | default $namespace) }}
{{- $kind := .Values.rbac.clusterWide | ternary "ClusterRole" "Role" }}
{{- include "shop.grant" (merge (dict "kind" $kind "name" .Release.Name "resource" "pods") $to) }}
{{- if .Values.rbac.readSecrets }}
{{- include "shop.grant" (merge (dict "kind" "Role" "name" (print .Release.Name "-secrets") "resource" "secrets") $to) }}
{{- end }}
{{- end }}
