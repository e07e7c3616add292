{{/*
Takes `run`, `label` (for messages), `manifests` (a string or a list of them) and `namespace`. Sets `objects`.
A check may run in another namespace than the release's, so RBAC and accounts get theirs written out.
*/}}
{{- define "rbac-preflight.parse" }}
{{- $objects := list }}
{{- $texts := kindIs "slice" .manifests | ternary .manifests (list (.manifests | default "")) }}
{{- range regexSplit "(?m)^---" (join "\n---\n" $texts) -1 }}
  {{- $document := fromYaml . }}
  {{- $items := list $document }}
  {{- if not $document }}
    {{- $items = list }}
  {{- else if and (hasSuffix "List" (toString $document.kind)) (hasKey $document "items") }}
    {{- $items = kindIs "slice" $document.items | ternary $document.items list }}
  {{- end }}
  {{- range $items }}
    {{- if and (kindIs "map" .) (kindIs "string" .kind) (kindIs "map" .metadata) }}
      {{- if has .kind (list "Role" "RoleBinding" "ServiceAccount") }}
        {{- $_ := set .metadata "namespace" (.metadata.namespace | default $.namespace | toString) }}
      {{- end }}
      {{- $objects = append $objects . }}
    {{- else }}
      {{- include "rbac-preflight.problem" (list $.run (print $.label " has a document that is not valid YAML, or lacks a kind or metadata")) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $_ := set . "objects" $objects }}
{{- end }}

{{/* The objects as one file. A CRD goes without its schemas, which can be larger than a Secret and decide no permission. */}}
{{- define "rbac-preflight.print" }}
{{- range $object := . }}
  {{- if and (eq .kind "CustomResourceDefinition") (kindIs "map" .spec) (kindIs "slice" .spec.versions) }}
    {{- range .spec.versions }}
      {{- if kindIs "map" . }}{{ $_ := set . "schema" (dict "openAPIV3Schema" (dict "type" "object")) }}{{ end }}
    {{- end }}
  {{- end }}
  {{- printf "---\n%s\n" (toYaml $object) }}
{{- end }}
{{- end }}

{{/* Not empty if the object is there after an install: an ordinary one, or a hook that Helm leaves. */}}
{{- define "rbac-preflight.lasts" }}
{{- $annotations := kindIs "map" .metadata.annotations | ternary .metadata.annotations dict }}
{{- $events := get $annotations "helm.sh/hook" | toString }}
{{- $policy := get $annotations "helm.sh/hook-delete-policy" | toString }}
{{- if or (not $events) (and (contains "-install" $events) (not (contains "hook-succeeded" $policy))) }}true{{ end }}
{{- end }}

{{/* Takes `object` and `namespace`. Gives NAMESPACE:NAME of the account that its pods run as, if it has pods. */}}
{{- define "rbac-preflight.runsAs" }}
{{- $spec := .object.spec }}
{{- range list "jobTemplate" "template" }}
  {{- if and (kindIs "map" $spec) (kindIs "map" (get $spec .)) }}{{ $spec = get (get $spec .) "spec" }}{{ end }}
{{- end }}
{{- if and (kindIs "map" $spec) (or $spec.containers $spec.serviceAccountName) }}
  {{- $name := $spec.serviceAccountName | default $spec.serviceAccount | default "default" }}
  {{- printf "%v:%v" (.object.metadata.namespace | default .namespace) $name }}
{{- end }}
{{- end }}

{{/* The ServiceAccounts that a binding names, each as NAMESPACE:NAME, NAMESPACE:* or *:*, with spaces between. */}}
{{- define "rbac-preflight.subjects" }}
{{- if and (hasSuffix "RoleBinding" .kind) (kindIs "slice" .subjects) }}
  {{- range .subjects }}
    {{- if not (kindIs "map" .) }}
    {{- else if eq (toString .kind) "ServiceAccount" }}
      {{- printf "%v:%v " (.namespace | default $.metadata.namespace) .name }}
    {{- else if and (eq (toString .kind) "User") (hasPrefix "system:serviceaccount:" (toString .name)) }}
      {{- printf "%s " (trimPrefix "system:serviceaccount:" .name) }}
    {{- else if and (eq (toString .kind) "Group") (hasPrefix "system:serviceaccounts:" (toString .name)) }}
      {{- printf "%s:* " (trimPrefix "system:serviceaccounts:" .name) }}
    {{- else if and (eq (toString .kind) "Group") (has .name (list "system:serviceaccounts" "system:authenticated")) }}
      {{- print "*:* " }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
