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

{{- /* An upgrade deletes the roles and bindings that are not pending. Where nothing says what is, that may be all. */}}
{{- $mountsTheRecord := and $check.record (eq .namespace $release.Namespace) }}
{{- if or $check.hasPending $mountsTheRecord }}
  {{- $_ := set $files "pending.yaml" (include "rbac-preflight.pendingOf" .) }}
  {{- $args = append $args "--pending=/input/pending.yaml" }}
{{- end }}
{{- if $mountsTheRecord }}
  {{- $_ := set . "record" $check.record }}
  {{- $args = append $args "--release-record=/record/release" }}
{{- else if .impersonates }}
  {{- if or $release.IsUpgrade (not $check.isLive) }}
    {{- $args = concat $args (list (print "--release=" $release.Name) (print "--release-namespace=" $release.Namespace)) }}
    {{- if and (not $check.isLive) $arguments.verifyServiceAccount }}
      {{- $args = append $args (print "--argocd-application=" ($arguments.argocdApplication | default $release.Name)) }}
    {{- end }}
  {{- end }}
{{- else if and (hasKey $check "earlier") (not $check.earlier) }}
  {{- /* The release has no RBAC. */}}
{{- else if $check.record }}
  {{- if not (include "rbac-preflight.hasWrittenNothing" (dict "check" $check "account" (first .accounts))) }}
    {{- $_ := set $check "runsAwayFromTheRecord" true }}
  {{- end }}
{{- else if $check.isLost }}
  {{- include "rbac-preflight.problem" (list .run "Helm keeps this release outside the cluster, so a Job cannot tell which RBAC the upgrade deletes; give the include its files, and set hookRole=auto") }}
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

{{/* Takes the check. A Job in the release's namespace, which stops an upgrade whose record has RBAC that is not pending. */}}
{{- define "rbac-preflight.recordJob" }}
{{- $run := .run }}
{{- /* The program refuses to check nothing, and an empty Role changes no verdict. */}}
{{- $name := include "rbac-preflight.name" (list $run .index "record") }}
{{- $emptyRole := dict "apiVersion" "rbac.authorization.k8s.io/v1" "kind" "Role" "metadata" (dict "name" $name) }}
{{- $args := list "--pending=/input/pending.yaml" "--release-record=/record/release" }}
{{- $files := dict "pending.yaml" (include "rbac-preflight.print" (append .pending $emptyRole)) }}
{{- include "rbac-preflight.offlineJob" (dict "run" $run "name" $name "ignore" .arguments.ignore "args" $args "files" $files "record" .record) }}
{{- end }}

{{/* A Job that reports what was found while the chart rendered, since a template cannot print. Takes the run. */}}
{{- define "rbac-preflight.findingsJob" }}
{{- $args := list "--template=/input/template.yaml.j2" "--values=/input/values.yaml" }}
{{- if .settings.strict }}{{ $args = append $args "--strict" }}{{ end }}
{{- $findings := list }}
{{- range uniq .findings }}{{ $findings = append $findings (merge dict . (dict "severity" "error")) }}{{ end }}
{{- $files := dict "template.yaml.j2" "findings: {{ values.findings }}" "values.yaml" (toYaml (dict "findings" $findings)) }}
{{- $name := include "rbac-preflight.name" (list . "findings") }}
{{- include "rbac-preflight.offlineJob" (dict "run" . "name" $name "ignore" .settings.ignore "args" $args "files" $files) }}
{{- end }}

{{/* A Job with no token. Takes `ignore`, and what any Job takes but its namespace. */}}
{{- define "rbac-preflight.offlineJob" }}
{{- $namespace := .run.release.Namespace }}
{{- $args := concat (list "--offline" "--as=rbac-preflight" (print "--namespace=" $namespace)) .args }}
{{- range .ignore }}{{ $args = append $args (print "--ignore=" .) }}{{ end }}
{{- $_ := set . "args" $args }}
{{- include "rbac-preflight.job" (set . "namespace" $namespace) }}
{{- end }}
