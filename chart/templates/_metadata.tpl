{{- define "rbac-preflight.labels" }}
{{- $own := dict
  "app.kubernetes.io/name" "rbac-preflight"
  "app.kubernetes.io/instance" .release.Name
  "app.kubernetes.io/version" .chart.Chart.AppVersion
  "app.kubernetes.io/managed-by" .release.Service }}
{{- merge $own (.settings.labels | default dict) | toYaml }}
{{- end }}

{{/* Takes `run`, `name`, `namespace` (none if cluster-scoped), and `before`: how many weights ahead of the Job. */}}
{{- define "rbac-preflight.metadata" -}}
metadata:
  name: {{ .name | quote }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "rbac-preflight.labels" .run | nindent 4 }}
  annotations:
    {{- /* After a failed install, `helm upgrade --install` runs the upgrade hooks. */}}
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: {{ sub .run.settings.hookWeight .before | quote }}
    {{- /* Without before-hook-creation, Helm 4 reports a leftover Job's failure and does not run it again. */}}
    {{- if .before }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
    {{- else }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed,hook-succeeded
    {{- end }}
{{- end }}
