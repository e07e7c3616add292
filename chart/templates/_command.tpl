{{/* A check's Secret and Job. Takes the job, and gives it its `files`, `args` and `record`. */}}
{{- define "rbac-preflight.checkJob" }}
{{- $check := .check }}
{{- $arguments := $check.arguments }}
{{- $release := .run.release }}
{{- $files := dict }}
{{- $isSingle := eq (len .accounts) 1 }}
{{- $args := list (print "--namespace=" ($isSingle | ternary (first (splitList ":" (first .accounts))) $release.Namespace))
  (print "--timeout=" $arguments.timeout) }}

{{- if hasKey $check "expected" }}
  {{- $_ := set $files "expect.yaml" (include "rbac-preflight.expectedOf" .) }}
  {{- $args = append $args "--expect=/input/expect.yaml" }}
{{- else }}
  {{- with $arguments.customTemplate }}{{ $_ := set $files "template.yaml.j2" . }}{{ end }}
  {{- $args = append $args (print "--template=" ($arguments.template | default "/input/template.yaml.j2")) }}
  {{- $values := $arguments.values | default dict }}
  {{- /* A parent's .Values hold this chart's too, which are nothing to the operator. */}}
  {{- if .run.parent }}{{ $values = omit $values .run.chart.Chart.Name }}{{ end }}
  {{- with $values }}
    {{- $_ := set $files "values.yaml" (toYaml .) }}
    {{- $args = append $args "--values=/input/values.yaml" }}
  {{- end }}
{{- end }}

{{- if $check.hasPending }}
  {{- $_ := set $files "pending.yaml" (include "rbac-preflight.pendingOf" .) }}
  {{- $args = append $args "--pending=/input/pending.yaml" }}
  {{- /* An upgrade deletes the roles and bindings that the chart no longer renders. */}}
  {{- if and $check.record (eq .namespace $release.Namespace) }}
    {{- $_ := set . "record" $check.record }}
    {{- $args = append $args "--release-record=/record/release" }}
  {{- else if and .impersonates (or $release.IsUpgrade (not $check.isLive)) }}
    {{- $args = concat $args (list (print "--release=" $release.Name) (print "--release-namespace=" $release.Namespace)) }}
    {{- if and (not $check.isLive) $arguments.verifyServiceAccount }}
      {{- $args = append $args (print "--argocd-application=" ($arguments.argocdApplication | default $release.Name)) }}
    {{- end }}
  {{- else }}
    {{- range $check.earlier }}
      {{- if not (has . $check.scopes) }}
        {{- include "rbac-preflight.problem" (list $.run "this upgrade deletes RBAC, which a Job with hookRole=none in another namespace than the release's would take as staying; set hookRole=auto") }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}

{{- if not .impersonates }}
  {{- $args = append $args "--self" }}
{{- else if $isSingle }}
  {{- $args = append $args (print "--as=system:serviceaccount:" (first .accounts)) }}
{{- end }}
{{- with $arguments.targetNamespaces }}{{ $args = append $args (print "--target-namespaces=" (join "," .)) }}{{ end }}
{{- if $arguments.strict }}{{ $args = append $args "--strict" }}{{ end }}
{{- range $arguments.ignore }}{{ $args = append $args (print "--ignore=" .) }}{{ end }}
{{- $_ := set . "args" (concat $args ($arguments.extraArgs | default list)) }}
{{- $_ := set . "files" $files }}

{{- if gt (values $files | join "" | len) 1048576 }}
  {{- include "rbac-preflight.problem" (list .run "the values, the template and the RBAC of one check exceed the 1 MiB of a Secret") }}
{{- else }}
  {{- include "rbac-preflight.job" . }}
{{- end }}
{{- end }}

{{/* Takes the job. Gives its file of pending objects, which the program refuses if it is empty. */}}
{{- define "rbac-preflight.pendingOf" }}
{{- $objects := .check.pending }}
{{- range $account := .accounts }}
  {{- $parts := splitList ":" $account }}
  {{- $metadata := dict "namespace" (first $parts) "name" (last $parts) }}
  {{- if hasKey $.check.created $account }}
  {{- else if or $.check.isLive (not $.impersonates) (not $.check.arguments.verifyServiceAccount) }}
    {{- $objects = append $objects (dict "apiVersion" "v1" "kind" "ServiceAccount" "metadata" $metadata) }}
  {{- else }}
    {{- /* No lookup has shown that the account exists. For a pod, the program finds out. */}}
    {{- $spec := dict "serviceAccountName" (last $parts) "automountServiceAccountToken" true "containers" (list (dict "name" "any" "image" "any")) }}
    {{- $objects = append $objects (dict "apiVersion" "v1" "kind" "Pod" "metadata" $metadata "spec" $spec) }}
  {{- end }}
{{- end }}
{{- include "rbac-preflight.print" $objects }}
{{- end }}

{{/* A Job that reports what was found while the chart rendered, since a template cannot print. Takes the run. */}}
{{- define "rbac-preflight.findingsJob" }}
{{- $args := list "--offline" "--as=rbac-preflight" (print "--namespace=" .release.Namespace)
  "--template=/input/template.yaml.j2" "--values=/input/values.yaml" }}
{{- range .settings.ignore }}{{ $args = append $args (print "--ignore=" .) }}{{ end }}
{{- $findings := list }}
{{- range uniq .findings }}{{ $findings = append $findings (merge (dict "severity" "error") .) }}{{ end }}
{{- $files := dict "template.yaml.j2" "findings: {{ values.findings }}" "values.yaml" (toYaml (dict "findings" $findings)) }}
{{- include "rbac-preflight.job" (dict "run" . "name" (include "rbac-preflight.name" (list . "findings"))
  "namespace" .release.Namespace "args" $args "files" $files) }}
{{- end }}
