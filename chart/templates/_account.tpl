{{/*
The hook's own account. Takes the job. It may impersonate the accounts that are checked, and read roles and bindings only
at the scopes where the parent chart has some, so that whoever may install the parent may also grant this.
*/}}
{{- define "rbac-preflight.ownAccount" }}
{{- $check := .check }}
{{- $run := .run }}
{{- $home := $run.release.Namespace }}

{{- $scopes := concat (list $home) $check.scopes ($check.earlier | default list) }}
{{- if not (or $check.isLive $check.scopes) }}
  {{- /* Nothing tells where the last sync put its RBAC, so it is looked for where the chart would put it. */}}
  {{- $scopes = concat $scopes (include "rbac-preflight.scopes" $check.expected | fromJsonArray) }}
{{- end }}
{{- if eq $check.arguments.hookRole "cluster" }}{{ $scopes = append $scopes "*" }}{{ end }}
{{- $names := dict }}
{{- range .accounts }}
  {{- $parts := splitList ":" . }}
  {{- $scopes = append $scopes (first $parts) }}
  {{- $_ := set $names (first $parts) (append (get $names (first $parts) | default list) (last $parts)) }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "rbac-preflight.metadata" (dict "run" $run "name" .name "namespace" $home "before" 2) }}

{{- $read := dict "apiGroups" (list "rbac.authorization.k8s.io") "verbs" (list "get" "list") }}
{{- $readInNamespace := merge (dict "resources" (list "roles" "rolebindings")) $read }}
{{- $clusterRules := list }}
{{- if has "*" $scopes }}
  {{- $clusterRules = list (merge (dict "resources" (list "clusterroles" "clusterrolebindings")) $read) }}
{{- end }}
{{- range $namespace := without (uniq $scopes) "*" }}
  {{- $impersonate := list }}
  {{- with get $names $namespace }}
    {{- $verbs := $check.isLive | default false | ternary (list "impersonate") (list "get" "impersonate") }}
    {{- $impersonate = list (dict "apiGroups" (list "") "resources" (list "serviceaccounts") "resourceNames" . "verbs" $verbs) }}
  {{- end }}

  {{- /* A hook that cannot be created ends the install with no report, and Helm leaves the earlier hooks behind. */}}
  {{- $isNew := has $namespace $check.newNamespaces }}
  {{- $takesARole := not $isNew }}
  {{- if eq $namespace $home }}
  {{- else if $check.isLive }}
    {{- $takesARole = include "rbac-preflight.findNamespace (if you may not read Namespaces, set verifyServiceAccount=false)" $namespace }}
    {{- if not (or $takesARole $isNew (not (or $impersonate (has $namespace $check.scopes)))) }}
      {{- $message := printf "namespace %s does not exist, and the chart has RBAC or a ServiceAccount in it" $namespace }}
      {{- $_ := set $run "findings" (append $run.findings (dict "code" "namespace-missing" "message" $message "hint" "create it first, or correct the value that names it")) }}
    {{- end }}
  {{- else if has "*" $scopes }}
    {{- $takesARole = false }}
    {{- $clusterRules = append $clusterRules $readInNamespace }}
  {{- end }}

  {{- if $takesARole }}
    {{- include "rbac-preflight.grant" (dict "job" $ "namespace" $namespace "rules" (prepend $impersonate $readInNamespace)) }}
  {{- else }}
    {{- $clusterRules = concat $clusterRules $impersonate }}
  {{- end }}
{{- end }}
{{- with $clusterRules }}{{ include "rbac-preflight.grant" (dict "job" $ "rules" (uniq .)) }}{{ end }}
{{- end }}

{{/*
A role and its binding to the hook's account. Takes `job`, `rules` and `namespace` (none if cluster-wide).
The role is the first of all hooks: if the installer may not grant it, little is left behind.
*/}}
{{- define "rbac-preflight.grant" }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "rbac-preflight.metadata" (dict "run" .job.run "name" .job.name "namespace" .namespace "before" 3) }}
rules: {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "rbac-preflight.metadata" (dict "run" .job.run "name" .job.name "namespace" .namespace "before" 1) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .job.name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ .job.name | quote }}
    namespace: {{ .job.namespace | quote }}
{{- end }}
