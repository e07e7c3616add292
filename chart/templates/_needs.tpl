{{/*
Reads a check's arguments. Takes the check, and sets:
  pending     the objects that the release is about to write
  hasPending  whether they were given at all
  expected    the RBAC that states the needs, unless a template does
  reason      why, where that RBAC is the chart's own
  accounts    each account to check, as NAMESPACE:NAME, with the subjects that stand for it in `expected`
*/}}
{{- define "rbac-preflight.readNeeds" }}
{{- $run := .run }}
{{- $arguments := .arguments }}
{{- $namespace := $arguments.namespace | default $run.release.Namespace }}

{{- $sources := compact (list $arguments.template $arguments.customTemplate $arguments.expect $arguments.rbacOn) }}
{{- if or (gt (len $sources) 1) (not (or $sources $arguments.files)) }}
  {{- include "rbac-preflight.problem" (list $run "set either template (a built-in's name), customTemplate (the text of your own) or expect (RBAC that should be held)") }}
{{- else if and (or $arguments.template $arguments.customTemplate) (not $arguments.serviceAccountName) }}
  {{- include "rbac-preflight.problem" (list $run "set serviceAccountName to the account that is to be checked") }}
{{- else if and $arguments.rbacOn (not $arguments.files) }}
  {{- include "rbac-preflight.problem" (list $run "rbacOn requires files, the templates that it is for") }}
{{- else if and $arguments.files (not $run.parent) }}
  {{- include "rbac-preflight.problem" (list $run "files is an argument of the include, and not a value") }}
{{- else }}
  {{- $pending := dict "run" $run "label" "pending" "manifests" $arguments.pending "namespace" $run.release.Namespace }}
  {{- include "rbac-preflight.parse" $pending }}
  {{- $real := dict "run" $run "files" $arguments.files }}
  {{- include "rbac-preflight.renderFiles" $real }}
  {{- $_ := set . "pending" (concat $pending.objects $real.objects) }}
  {{- $_ := set . "hasPending" (or (hasKey $arguments "pending") (not (empty $arguments.files))) }}

  {{- $accounts := dict }}
  {{- if $arguments.expect }}
    {{- $expect := dict "run" $run "label" "expect" "manifests" $arguments.expect "namespace" $namespace }}
    {{- include "rbac-preflight.parse" $expect }}
    {{- $_ := set . "expected" $expect.objects }}
    {{- range include "rbac-preflight.boundAccounts" $expect.objects | fromJsonArray }}
      {{- if not (hasSuffix ":*" .) }}{{ $_ := set $accounts . (list .) }}{{ end }}
    {{- end }}
  {{- else if not (or $arguments.template $arguments.customTemplate) }}
    {{- $on := $real }}
    {{- if $arguments.rbacOn }}
      {{- $on = dict "run" $run "files" $arguments.files "overrides" $arguments.rbacOn }}
      {{- include "rbac-preflight.renderFiles" $on }}
    {{- end }}
    {{- $_ := set . "expected" $on.objects }}
    {{- $_ := set . "reason" "the chart's own RBAC grants these" }}
    {{- with $on.changed }}
      {{- $settings := list }}
      {{- range $path, $value := . }}{{ $settings = append $settings (printf "%s=%v" $path $value) }}{{ end }}
      {{- $_ := set $ "reason" (printf "the chart's RBAC is switched off; with %s it would grant these" (join "," $settings)) }}
    {{- end }}
    {{- /* Charts also bind accounts that are not theirs, or whose component is off. And a switch may rename an account. */}}
    {{- $bound := include "rbac-preflight.boundAccounts" $on.objects | fromJsonArray }}
    {{- range $workload, $account := $real.workloads }}
      {{- $subject := get $on.workloads $workload | default $account }}
      {{- $subjects := include "rbac-preflight.subjectsFor" (dict "account" $subject "bound" $bound "render" $on) | fromJsonArray }}
      {{- with $subjects }}{{ $_ := set $accounts $account (concat (get $accounts $account | default list) .) }}{{ end }}
    {{- end }}
    {{- if and $on.changed $on.skipped $real.workloads (not $bound) }}
      {{- include "rbac-preflight.problem" (list $run (printf "the chart's RBAC is switched off, and %s cannot be rendered while its subchart is off; state the needs with expect" (first $on.skipped))) }}
    {{- end }}
  {{- end }}

  {{- with $arguments.serviceAccountName }}
    {{- $named := printf "%s:%s" $namespace . }}
    {{- if and $accounts (not (hasKey $accounts $named)) }}
      {{- include "rbac-preflight.problem" (list $run (printf "the expected RBAC binds nothing to %s, only to %s" $named (keys $accounts | sortAlpha | join ", "))) }}
    {{- end }}
    {{- $accounts = dict $named (get $accounts $named | default list) }}
  {{- end }}
  {{- if and $arguments.expect (not $accounts) }}
    {{- include "rbac-preflight.problem" (list $run "expect binds no ServiceAccount; set serviceAccountName to the account that should hold its roles") }}
  {{- end }}
  {{- $_ := set . "accounts" $accounts }}
{{- end }}
{{- end }}

{{/*
Takes `account`, `bound` and `render`. Gives, as a JSON list, the subjects that are meant for the account: itself and its
namespace's group, or else a namesake that the chart neither creates nor runs, since the binding missed an override.
*/}}
{{- define "rbac-preflight.subjectsFor" }}
{{- $parts := splitList ":" .account }}
{{- $known := values .render.workloads }}
{{- range .render.objects }}
  {{- if eq .kind "ServiceAccount" }}{{ $known = append $known (printf "%v:%v" .metadata.namespace .metadata.name) }}{{ end }}
{{- end }}
{{- $subjects := list }}
{{- range .bound }}
  {{- $isNamesake := and (hasSuffix (print ":" (last $parts)) .) (ne (last $parts) "default") (not (has . $known)) (not (has $.account $.bound)) }}
  {{- if or (eq . $.account) (eq . (print (first $parts) ":*")) $isNamesake }}{{ $subjects = append $subjects . }}{{ end }}
{{- end }}
{{- toJson $subjects }}
{{- end }}

{{/* The accounts that these objects bind for good, as a JSON list. */}}
{{- define "rbac-preflight.boundAccounts" }}
{{- $subjects := "" }}
{{- range . }}
  {{- if include "rbac-preflight.lasts" . }}{{ $subjects = print $subjects (include "rbac-preflight.subjects" .) }}{{ end }}
{{- end }}
{{- splitList " " $subjects | compact | uniq | toJson }}
{{- end }}

{{/* Takes `check` and `accounts`. Gives the part of the expected RBAC that concerns those accounts, as one file. */}}
{{- define "rbac-preflight.expectedOf" }}
{{- $bindings := list }}
{{- $roles := list }}
{{- $hasBindings := false }}
{{- range $object := .check.expected }}
  {{- if has .kind (list "Role" "ClusterRole") }}{{ $roles = append $roles . }}{{ end }}
  {{- if hasSuffix "RoleBinding" .kind }}{{ $hasBindings = true }}{{ end }}
  {{- $named := include "rbac-preflight.subjects" . | splitList " " }}
  {{- $subjects := list }}
  {{- range $account := $.accounts }}
    {{- range get $.check.accounts $account }}
      {{- if has . $named }}
        {{- $parts := splitList ":" $account }}
        {{- $subjects = append $subjects (dict "kind" "ServiceAccount" "namespace" (first $parts) "name" (last $parts)) }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- if $subjects }}{{ $bindings = append $bindings (set (omit . "subjects") "subjects" (uniq $subjects)) }}{{ end }}
{{- end }}

{{- $references := list }}
{{- range $bindings }}
  {{- if kindIs "map" .roleRef }}{{ $references = append $references (printf "%v/%v" .roleRef.kind .roleRef.name) }}{{ end }}
{{- end }}
{{- $used := list }}
{{- $aggregates := false }}
{{- range $roles }}
  {{- if has (printf "%s/%v" .kind .metadata.name) $references }}
    {{- $used = append $used . }}
    {{- if .aggregationRule }}{{ $aggregates = true }}{{ end }}
  {{- end }}
{{- end }}
{{- $objects := concat (or $aggregates (not $hasBindings) | ternary $roles $used) $bindings | deepCopy }}
{{- with $reason := .check.reason }}
  {{- range $objects }}{{ $_ := set .metadata "annotations" (dict "rbac-preflight/because" $reason) }}{{ end }}
{{- end }}
{{- include "rbac-preflight.print" $objects }}
{{- if not .check.arguments.expect }}{{ include "rbac-preflight.leastExpectation" .accounts }}{{ end }}
{{- end }}

{{/*
A chart's roles may be empty with some values, or name only APIs that are not served, and the program refuses to check
nothing. So each account is also expected to have what every user has: the right to ask about itself.
*/}}
{{- define "rbac-preflight.leastExpectation" -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: rbac-preflight-self-review}
rules: [{apiGroups: [authorization.k8s.io], resources: [selfsubjectaccessreviews], verbs: [create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: rbac-preflight-self-review}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rbac-preflight-self-review}
subjects:
{{- range . }}
  {{- $parts := splitList ":" . }}
  - {kind: ServiceAccount, namespace: {{ first $parts | quote }}, name: {{ last $parts | quote }}}
{{- end }}
{{- end }}
