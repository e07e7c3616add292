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

  {{- $_ := set . "accounts" dict }}
  {{- $named := "" }}
  {{- with $arguments.serviceAccountName }}{{ $named = printf "%s:%s" $namespace . }}{{ end }}
  {{- $source := dict "check" . "real" $real "named" $named "namespace" $namespace }}
  {{- if $arguments.expect }}
    {{- include "rbac-preflight.needsFromExpect" $source }}
  {{- else if or $arguments.template $arguments.customTemplate }}
    {{- $_ := set .accounts $named list }}
  {{- else }}
    {{- include "rbac-preflight.needsFromTheChart" $source }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Takes `check`, `real` (the render of its files), `named` (the account that it names, if any) and `namespace`. */}}
{{- define "rbac-preflight.needsFromExpect" }}
{{- $check := .check }}
{{- $run := $check.run }}
{{- $expect := dict "run" $run "label" "expect" "manifests" $check.arguments.expect "namespace" .namespace }}
{{- include "rbac-preflight.parse" $expect }}
{{- $_ := set $check "expected" $expect.objects }}
{{- $bound := include "rbac-preflight.boundAccounts" $expect.objects | fromJsonArray }}

{{- $candidates := list .named }}
{{- if not .named }}
  {{- $candidates = values .real.workloads }}
  {{- range $bound }}{{ if not (hasSuffix ":*" .) }}{{ $candidates = append $candidates . }}{{ end }}{{ end }}
{{- end }}
{{- $unclaimed := $bound }}
{{- range $account := $candidates }}
  {{- $subjects := list }}
  {{- range list $account (print (first (splitList ":" $account)) ":*") "*:*" }}
    {{- if has . $bound }}{{ $subjects = append $subjects . }}{{ end }}
    {{- $unclaimed = without $unclaimed . }}
  {{- end }}
  {{- if or $subjects $.named }}{{ $_ := set $check.accounts $account $subjects }}{{ end }}
{{- end }}

{{- if .named }}
  {{- if and $bound (not (get $check.accounts .named)) }}
    {{- include "rbac-preflight.problem" (list $run (printf "the expected RBAC binds nothing to %s, only to %s" .named (uniq $bound | sortAlpha | join ", "))) }}
  {{- end }}
{{- else if $unclaimed }}
  {{- include "rbac-preflight.problem" (list $run (printf "expect binds the group of accounts %s, and none of them is known; set serviceAccountName to one that should hold its roles" (first $unclaimed))) }}
{{- else if not $check.accounts }}
  {{- include "rbac-preflight.problem" (list $run "expect binds no ServiceAccount; set serviceAccountName to the account that should hold its roles") }}
{{- end }}
{{- end }}

{{/* The accounts that these objects bind for good, once for each binding, as a JSON list. */}}
{{- define "rbac-preflight.boundAccounts" }}
{{- $subjects := "" }}
{{- range . }}
  {{- if include "rbac-preflight.lasts" . }}{{ $subjects = print $subjects (include "rbac-preflight.subjects" .) }}{{ end }}
{{- end }}
{{- splitList " " $subjects | compact | toJson }}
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
  {{- range $objects }}{{ $_ := set .metadata "annotations" (dict "rbac-preflight/because" $reason "rbac-preflight/from-chart" "true") }}{{ end }}
{{- end }}
{{- include "rbac-preflight.print" $objects }}
{{- end }}
