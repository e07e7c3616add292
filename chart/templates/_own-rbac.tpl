{{/*
The needs are what the chart's files grant with their RBAC on. Takes `check`, `real` (the render of its files) and `named`
(the account that it names, if any).
*/}}
{{- define "rbac-preflight.needsFromTheChart" }}
{{- $check := .check }}
{{- $run := $check.run }}
{{- $arguments := $check.arguments }}
{{- $problemsBefore := len $run.problems }}
{{- $on := .real }}
{{- if $arguments.rbacOn }}
  {{- /* The chart may require a value only in some cases. So unless the hook must not block, the chart decides. */}}
  {{- $requires := $run.settings.advisory | ternary $arguments.rbacRequires dict }}
  {{- $on = dict "run" $run "files" $arguments.files "overrides" $arguments.rbacOn "requires" $requires }}
  {{- include "rbac-preflight.renderFiles" $on }}
{{- end }}
{{- $_ := set $check "expected" $on.objects }}
{{- $_ := set $check "reason" "the chart's own RBAC grants these" }}
{{- with $on.changed }}
  {{- $settings := list }}
  {{- range $path, $value := . }}{{ $settings = append $settings (printf "%s=%v" $path $value) }}{{ end }}
  {{- $_ := set $check "reason" (printf "the chart's RBAC is switched off; with %s it would grant these" (join "," $settings)) }}
{{- end }}

{{- /* Charts also bind accounts that are not theirs, or whose component is off. And a switch may rename an account. */}}
{{- $bound := include "rbac-preflight.boundAccounts" $on.objects | fromJsonArray }}
{{- $unclaimed := $bound }}
{{- $accounts := dict }}
{{- $workloads := merge dict .real.workloads }}
{{- with .named }}{{ $_ := set $workloads "named" . }}{{ end }}
{{- range $workload, $account := $workloads }}
  {{- $subject := get $on.workloads $workload | default $account }}
  {{- range include "rbac-preflight.subjectsFor" (dict "account" $subject "bound" $bound "render" $on) | fromJsonArray }}
    {{- $_ := set $accounts $account (append (get $accounts $account | default list) .) }}
    {{- $unclaimed = without $unclaimed . }}
  {{- end }}
{{- end }}
{{- $_ := set $check "accounts" (empty .named | ternary $accounts (pick $accounts .named)) }}

{{- if gt (len $run.problems) $problemsBefore }}
{{- else if and $on.changed $on.skipped .real.workloads (not $bound) }}
  {{- include "rbac-preflight.problem" (list $run (printf "the chart's RBAC is switched off, and %s cannot be rendered while its subchart is off; state the needs with expect" (first $on.skipped))) }}
{{- else if not .named }}
  {{- include "rbac-preflight.reportUnchecked" (dict "check" $check "real" .real "on" $on "unclaimed" $unclaimed) }}
{{- else if not $check.accounts }}
  {{- include "rbac-preflight.problem" (list $run (printf "the RBAC in files binds nothing to %s; if a value switches that RBAC off, name it in rbacOn" .named)) }}
{{- end }}
{{- end }}

{{/*
A template cannot list its chart's files, so it cannot tell a workload that is switched off from one whose file was left
out. Takes `check`, the renders `real` and `on`, and `unclaimed`: the bound accounts that no workload runs as.
*/}}
{{- define "rbac-preflight.reportUnchecked" }}
{{- $run := .check.run }}
{{- $stillBound := include "rbac-preflight.boundAccounts" .real.objects | fromJsonArray }}
{{- $hint := "add the workload's file to files, or set serviceAccountName" }}
{{- $created := list }}
{{- range .on.objects }}
  {{- if eq .kind "ServiceAccount" }}{{ $created = append $created (printf "%v:%v" .metadata.namespace .metadata.name) }}{{ end }}
{{- end }}
{{- $warnings := list }}
{{- range uniq .unclaimed }}
  {{- $message := printf "the RBAC of ServiceAccount %s is switched off, and no workload in files runs as it" . }}
  {{- $bindings := sub (len $.unclaimed) (len (without $.unclaimed .)) }}
  {{- $kept := sub (len $stillBound) (len (without $stillBound .)) }}
  {{- if ge $kept $bindings }}
  {{- else if and (not $.check.accounts) (or (has . $created) (not $.real.workloads)) }}
    {{- include "rbac-preflight.problem" (list $run (print $message "; " $hint)) }}
  {{- else }}
    {{- $warnings = append $warnings (print $message ", so it was not checked") }}
  {{- end }}
{{- end }}
{{- $isAllOff := and .real.skipped (not .real.objects) (not .real.workloads) }}
{{- if not (or .check.accounts $warnings $isAllOff $run.problems) }}
  {{- $warnings = list "no workload in files runs as a ServiceAccount that they bind, so nothing was checked" }}
{{- end }}
{{- range $warnings }}
  {{- $_ := set $run "findings" (append $run.findings (dict "severity" "warning" "code" "hook-unchecked" "message" . "hint" $hint)) }}
{{- end }}
{{- end }}

{{/*
Takes `account`, `bound` and `render`. Gives, as a JSON list, the subjects that are meant for the account: itself and its
groups, or else a namesake that the chart neither creates nor runs, since the binding missed an override.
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
  {{- if or (eq . $.account) (eq . (print (first $parts) ":*")) (eq . "*:*") $isNamesake }}{{ $subjects = append $subjects . }}{{ end }}
{{- end }}
{{- uniq $subjects | toJson }}
{{- end }}
