{{- if include "rbac-preflight.standsAlone" . }}
{{- include "rbac-preflight.objects" (dict "chart" . "given" (omit .Values "global") "problems" list) }}
{{- end }}
