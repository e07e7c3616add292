{{/*
The hook, for a parent chart. Takes a dict:
  context  the parent's root context
  checks   optional: a list of dicts, each with the arguments of one check
and the arguments of a check, which _settings.tpl lists, and any other of this chart's values.

A Go template returns only text, so the named templates here hand their results back in the dict that they are given.
*/}}
{{- define "rbac-preflight.hook" }}
{{- $chart := dict }}
{{- if kindIs "map" .context }}
  {{- range .context.Subcharts }}
    {{- if index .Chart.Annotations "rbac-preflight/hook" }}{{ $chart = . }}{{ end }}
  {{- end }}
{{- end }}
{{- if $chart }}
  {{- $problems := list }}
  {{- if include "rbac-preflight.standsAlone" $chart }}
    {{- $problems = list (printf "the include says what to check, and so do the values; remove them from the values under %q" $chart.Chart.Name) }}
  {{- end }}
  {{- $given := deepCopy (omit $chart.Values "global") }}
  {{- range $key, $value := omit . "context" }}{{ $_ := set $given $key $value }}{{ end }}
  {{- /* Every include sees the same $chart, so the count tells them apart. */}}
  {{- $_ := set $chart "includes" (add1 ($chart.includes | default 0)) }}
  {{- include "rbac-preflight.objects" (dict "chart" $chart "parent" .context "given" $given "problems" $problems) }}
{{- else if not .advisory }}
  {{- fail "rbac-preflight: \"context\" must be the root context of a chart that depends on rbac-preflight" }}
{{- end }}
{{- end }}

{{/* Not empty if the chart's own values say what to check, so that it renders the hook with no include. */}}
{{- define "rbac-preflight.standsAlone" }}
{{- $values := .Values }}
{{- if or .Chart.IsRoot $values.template $values.customTemplate $values.expect $values.checks $values.serviceAccountName $values.values }}true{{ end }}
{{- end }}

{{/* Every object of the hook. Takes `chart` (this chart's context), `given`, `problems` and, for an include, `parent`. */}}
{{- define "rbac-preflight.objects" }}
{{- if ne (toString .given.enabled) "false" }}
{{- $run := dict "release" .chart.Release "chart" .chart "parent" .parent "problems" .problems "findings" list }}
{{- include "rbac-preflight.readSettings" (dict "run" $run "given" .given) }}

{{- if not $run.problems }}
  {{- range $index, $arguments := $run.checks }}
    {{- include "rbac-preflight.check" (dict "run" $run "index" $index "arguments" $arguments) }}
  {{- end }}
{{- end }}

{{- if and $run.problems (not $run.settings.advisory) }}
  {{- fail (print "rbac-preflight: " (join "; " (uniq $run.problems))) }}
{{- end }}
{{- range uniq $run.problems }}
  {{- $_ := set $run "findings" (append $run.findings (dict "code" "hook-input" "message" (print "not checked: " .))) }}
{{- end }}
{{- if $run.findings }}{{ include "rbac-preflight.findingsJob" $run }}{{ end }}
{{- end }}
{{- end }}

{{/* Records bad input, which fails the render unless the hook is advisory. Takes a list: the run, and the text. */}}
{{- define "rbac-preflight.problem" }}
{{- $run := first . }}
{{- $_ := set $run "problems" (append $run.problems (last .)) }}
{{- end }}

{{/*
A hook deletes any object that has its name. The hash keeps it clear of ordinary objects, of the other checks, and of the
cluster-scoped hooks of a release with the same name in another namespace. A Job's name may have 63 characters.
Takes a list: the run, and whatever tells this Job from the include's others.
*/}}
{{- define "rbac-preflight.name" }}
{{- $run := first . }}
{{- $release := $run.release }}
{{- $origin := concat (list $release.Namespace $release.Name ($run.parent | default $run.chart).Template.BasePath $run.chart.includes) (rest .) }}
{{- printf "%s-rbac-preflight-%s" ($release.Name | replace "." "-" | trunc 39) (join "/" $origin | sha256sum | trunc 8) }}
{{- end }}
