{{/*
The objects of one check. Takes `run`, `index` and `arguments`.

A Job runs as the account itself where it can, which takes no Role. Where RBAC comes or goes with the release, one Job
with an account of its own impersonates the accounts and reads the live RBAC.
*/}}
{{- define "rbac-preflight.check" }}
{{- $check := . }}
{{- $run := .run }}
{{- $problemsBefore := len $run.problems }}
{{- $_ := set . "inventory" (include "rbac-preflight.name" (list $run .index "inventory")) }}
{{- include "rbac-preflight.readNeeds" . }}
{{- if and .accounts (eq (len $run.problems) $problemsBefore) }}
  {{- if .arguments.verifyServiceAccount }}
    {{- include "rbac-preflight.lookUp (if you may not read ServiceAccounts, set verifyServiceAccount=false)" . }}
  {{- end }}
  {{- /* A Job with an account of its own can do without the record: it reads the marks on the live RBAC. */}}
  {{- $wantsTheRecord := or .arguments.verifyServiceAccount (eq .arguments.hookRole "none") (not .hasPending) }}
  {{- if and $run.release.IsUpgrade $wantsTheRecord (or .hasPending $run.parent (not $run.chart.Chart.IsRoot)) }}
    {{- include "rbac-preflight.findRecord (if you may not list Secrets, give files and set verifyServiceAccount=false)" . }}
  {{- end }}
  {{- include "rbac-preflight.survey" . }}

  {{- $direct := list }}
  {{- $impersonated := list }}
  {{- range $account := keys .accounts | sortAlpha }}
    {{- $parts := splitList ":" $account }}
    {{- $isPending := hasKey $check.created $account }}
    {{- if and (has $account $check.owned) $check.hasPending $run.release.IsUpgrade (not $isPending) }}
      {{- include "rbac-preflight.problem" (list $run (printf "ServiceAccount %q in namespace %q belongs to this release and is not pending, so the upgrade deletes it" (last $parts) (first $parts))) }}
    {{- else if and (has $account $check.absent) (not $isPending) }}
      {{- include "rbac-preflight.problem" (list $run (printf "ServiceAccount %q does not exist in namespace %q, and is not pending: create it first, or correct its name" (last $parts) (first $parts))) }}
    {{- else if not (include "rbac-preflight.canRunAs" (dict "check" $check "account" $account)) }}
      {{- $impersonated = append $impersonated $account }}
    {{- else if and (has $account $check.unseen) (ne (first $parts) $run.release.Namespace)
      (not (include "rbac-preflight.findNamespace (if you may not read Namespaces, set verifyServiceAccount=false)" (first $parts))) }}
      {{- include "rbac-preflight.problem" (list $run (printf "namespace %q does not exist, so no Job can run as its ServiceAccount %q: create it first, or correct its name" (first $parts) (last $parts))) }}
    {{- else }}
      {{- $direct = append $direct $account }}
    {{- end }}
  {{- end }}

  {{- range $direct }}{{ include "rbac-preflight.asTheAccount" (dict "check" $check "account" .) }}{{ end }}
  {{- if and .runsAwayFromTheRecord (eq (len $run.problems) $problemsBefore) }}{{ include "rbac-preflight.recordJob" . }}{{ end }}
  {{- with $impersonated }}{{ include "rbac-preflight.asOwnAccount" (dict "check" $check "accounts" .) }}{{ end }}
  {{- if and .isLive .hasPending }}{{ include "rbac-preflight.inventory" . }}{{ end }}
{{- end }}
{{- end }}

{{/* Sets what the pending objects hold: `scopes` of RBAC, `newNamespaces`, and the `created` accounts' objects. */}}
{{- define "rbac-preflight.survey" }}
{{- $created := dict }}
{{- $newNamespaces := list }}
{{- range .pending }}
  {{- if eq .kind "ServiceAccount" }}
    {{- $_ := set $created (printf "%s:%v" .metadata.namespace .metadata.name) . }}
  {{- else if eq .kind "Namespace" }}
    {{- $newNamespaces = append $newNamespaces .metadata.name }}
  {{- end }}
{{- end }}
{{- $_ := set . "created" $created }}
{{- $_ := set . "newNamespaces" (without $newNamespaces .run.release.Namespace) }}
{{- $_ := set . "scopes" (include "rbac-preflight.scopes" .pending | fromJsonArray) }}
{{- /* An include may give `pending` only while it has some. */}}
{{- if .earlier }}{{ $_ := set . "hasPending" true }}{{ end }}
{{- end }}

{{/* Where these objects have roles or bindings, as a JSON list of namespaces, with * for the cluster. */}}
{{- define "rbac-preflight.scopes" }}
{{- $scopes := list }}
{{- range . }}
  {{- if has .kind (list "ClusterRole" "ClusterRoleBinding") }}
    {{- $scopes = append $scopes "*" }}
  {{- else if has .kind (list "Role" "RoleBinding") }}
    {{- $scopes = append $scopes .metadata.namespace }}
  {{- end }}
{{- end }}
{{- $scopes | uniq | sortAlpha | toJson }}
{{- end }}

{{/* Takes `check` and `account`. Not empty if a Job can run as the account, and will count no RBAC that goes away. */}}
{{- define "rbac-preflight.canRunAs" }}
{{- $check := .check }}
{{- $release := $check.run.release }}
{{- $namespace := first (splitList ":" .account) }}
{{- $isAbsent := has .account $check.absent }}
{{- $role := $check.arguments.hookRole }}
{{- if or (eq $role "none") (not $check.hasPending) }}
  {{- true }}
{{- else if or (eq $role "cluster") $check.scopes $check.earlier (not $check.isLive) (has $namespace $check.newNamespaces) }}
{{- else if and $isAbsent (contains "\"helm.sh/hook\"" (toJson (get $check.created .account).metadata.annotations)) }}
  {{- /* To delete the stand-in would delete the chart's own hook. */}}
{{- else if and $isAbsent (ne $namespace $release.Namespace) (not (include "rbac-preflight.findNamespace (if you may not read Namespaces, set verifyServiceAccount=false)" $namespace)) }}
{{- else if or (not $release.IsUpgrade) (hasKey $check "earlier") }}
  {{- true }}
{{- else if and $check.record (eq $namespace $release.Namespace) }}
  {{- /* The Job reads from the record what the release owns. */}}
  {{- true }}
{{- else }}
  {{- include "rbac-preflight.hasWrittenNothing" . }}
{{- end }}
{{- end }}

{{/* Takes `check` and `account`. Not empty if no revision was deployed, and the account is not there or its Job stopped the last. */}}
{{- define "rbac-preflight.hasWrittenNothing" }}
{{- if not .check.isDeployed }}
  {{- $namespace := first (splitList ":" .account) }}
  {{- if or (has .account .check.absent) (lookup "batch/v1" "Job" $namespace (include "rbac-preflight.jobName" .)) }}true{{ end }}
{{- end }}
{{- end }}

{{/* Takes `check` and `account`. */}}
{{- define "rbac-preflight.jobName" }}
{{- include "rbac-preflight.name" (list .check.run .check.index (eq (len .check.accounts) 1 | ternary "" .account)) }}
{{- end }}

{{/* Takes `check` and `account`. */}}
{{- define "rbac-preflight.asTheAccount" }}
{{- $parts := splitList ":" .account }}
{{- $job := dict "run" .check.run "check" .check "accounts" (list .account) "name" (include "rbac-preflight.jobName" .)
  "namespace" (first $parts) "runsAs" (last $parts) }}
{{- if has .account .check.absent }}
{{- /* Bindings go by name, so this stand-in has the rights of the account that Helm will create once it is gone. */}}
---
apiVersion: v1
kind: ServiceAccount
{{ include "rbac-preflight.metadata" (dict "run" $job.run "name" $job.runsAs "namespace" $job.namespace "before" 2) }}
{{- end }}
{{- include "rbac-preflight.checkJob" $job }}
{{- end }}

{{/* Takes `check` and `accounts`. */}}
{{- define "rbac-preflight.asOwnAccount" }}
{{- $run := .check.run }}
{{- $name := include "rbac-preflight.name" (list $run .check.index "") }}
{{- $job := dict "run" $run "check" .check "accounts" .accounts "name" $name
  "namespace" $run.release.Namespace "runsAs" $name "impersonates" true }}
{{- include "rbac-preflight.ownAccount" $job }}
{{- include "rbac-preflight.checkJob" $job }}
{{- end }}
