{{/*
A Job and the Secret with its files. Takes `run`, `name`, `namespace`, `args` and `files`, and may take `runsAs` (without
it the pod has no token) and `record` (the kind and name of the object with a release's revision).
*/}}
{{- define "rbac-preflight.job" }}
{{- $run := .run }}
{{- $settings := $run.settings }}
{{- $args := list "check" "--output=sentences" "--generated-files" }}
{{- if $settings.advisory }}{{ $args = append $args "--advisory=always" }}{{ end }}
---
apiVersion: v1
kind: Secret
{{ include "rbac-preflight.metadata" (dict "run" $run "name" .name "namespace" .namespace "before" 2) }}
stringData: {{- toYaml .files | nindent 2 }}
---
apiVersion: batch/v1
kind: Job
{{ include "rbac-preflight.metadata" (dict "run" $run "name" .name "namespace" .namespace "before" 0) }}
spec:
  backoffLimit: 0
  activeDeadlineSeconds: {{ int $settings.activeDeadlineSeconds }}
  {{- with $settings.ttlSecondsAfterFinished }}
  {{- /* Helm has to see the Job's end before it goes. */}}
  ttlSecondsAfterFinished: {{ max (int .) 60 }}
  {{- end }}
  template:
    metadata:
      labels: {{- merge (include "rbac-preflight.labels" $run | fromYaml) ($settings.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $settings.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ .runsAs | default "default" | quote }}
      {{- /* The account may have turned this off for its own pods. */}}
      automountServiceAccountToken: {{ hasKey . "runsAs" }}
      enableServiceLinks: false
      {{- with include "rbac-preflight.imagePullSecrets" $run | fromJsonArray }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $key := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if get $settings $key }}
      {{- pick $settings $key | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      securityContext: {{- toYaml $settings.podSecurityContext | nindent 8 }}
      containers:
        - name: check
          image: {{ include "rbac-preflight.image" $run | quote }}
          imagePullPolicy: {{ $settings.image.pullPolicy }}
          args: {{- concat $args .args | toYaml | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{- toYaml $settings.resources | nindent 12 }}
          securityContext: {{- toYaml $settings.securityContext | nindent 12 }}
          volumeMounts:
            - name: input
              mountPath: /input
              readOnly: true
            {{- if .record }}
            - name: record
              mountPath: /record
              readOnly: true
            {{- end }}
      volumes:
        - name: input
          secret:
            secretName: {{ .name | quote }}
        {{- with .record }}
        - name: record
          {{- if eq .kind "Secret" }}
          secret:
            secretName: {{ .name | quote }}
          {{- else }}
          configMap:
            name: {{ .name | quote }}
          {{- end }}
            {{- /* If Helm has pruned it, an error says more than a pod that never starts. */}}
            optional: true
        {{- end }}
{{- end }}

{{- define "rbac-preflight.image" }}
{{- $image := .settings.image }}
{{- $repository := $image.repository }}
{{- with (.chart.Values.global | default dict).imageRegistry }}
  {{- /* It takes the place of the repository's own registry: a first part with a dot or a port, or localhost. */}}
  {{- $repository = printf "%s/%s" (toString . | trimSuffix "/") (regexReplaceAll "^([^/]*[.:][^/]*|localhost)/" $repository "") }}
{{- end }}
{{- if $image.digest }}
  {{- printf "%s@%s" $repository $image.digest }}
{{- else }}
  {{- /* toJson prints a tag such as 20250101 in full, where printf would give 2.0250101e+07. */}}
  {{- printf "%s:%s" $repository ($image.tag | default .chart.Chart.AppVersion | toJson | trimAll "\"") }}
{{- end }}
{{- end }}

{{/* As a JSON list. Charts write the global ones as names, or as in a pod. */}}
{{- define "rbac-preflight.imagePullSecrets" }}
{{- $global := (.chart.Values.global | default dict).imagePullSecrets | default list }}
{{- $secrets := list }}
{{- range concat (kindIs "slice" $global | ternary $global (list $global)) (.settings.imagePullSecrets | default list) | compact }}
  {{- $secrets = append $secrets (kindIs "map" . | ternary . (dict "name" (toString .))) }}
{{- end }}
{{- uniq $secrets | toJson }}
{{- end }}
