{{/*
Renders files of the parent, named from its templates/, and of its subcharts, as charts/NAME/templates/FILE.
Takes `run`, `files`, and `overrides`: values by their dotted path.
Sets `objects`, which bear on permissions; `workloads`, the account of each by its kind and name; `changed`, the
overrides that differ from the real values; and `skipped`, the files of subcharts that are off.
*/}}
{{- define "rbac-preflight.renderFiles" }}
{{- $run := .run }}
{{- $namespace := $run.release.Namespace }}
{{- $kinds := list "ServiceAccount" "Role" "RoleBinding" "ClusterRole" "ClusterRoleBinding" "Namespace" "CustomResourceDefinition" "APIService" }}
{{- $contexts := dict }}
{{- $changed := dict }}
{{- $objects := list }}
{{- $workloads := dict }}
{{- $skipped := list }}
{{- $files := include "rbac-preflight.expandBraces" .files | fromJsonArray }}
{{- range $files }}
  {{- $file := regexMatch "^(charts/[^/]+/)+templates/" . | ternary . (print "templates/" .) }}
  {{- $folder := regexFind "^(charts/[^/]+/)*" $file }}
  {{- if not (hasKey $contexts $folder) }}
    {{- $request := dict "parent" $run.parent "subcharts" (regexFindAll "charts/[^/]+" $folder -1) "files" $files "overrides" $.overrides "changed" $changed }}
    {{- include "rbac-preflight.context" $request }}
    {{- $_ := set $contexts $folder $request.context }}
  {{- end }}
  {{- with get $contexts $folder }}
    {{- $root := dir $run.parent.Template.BasePath }}
    {{- $_ := set . "Template" (dict "Name" (print $root "/" $file) "BasePath" (print $root "/" $folder "templates")) }}
    {{- /* Helm removes this marker only from a file's final output. */}}
    {{- $text := include .Template.Name . | replace "<no value>" "" }}
    {{- $parsed := dict "run" $run "label" $file "manifests" $text "namespace" $namespace }}
    {{- include "rbac-preflight.parse" $parsed }}
    {{- range $parsed.objects }}
      {{- if not (include "rbac-preflight.lasts" .) }}
      {{- else if has .kind $kinds }}
        {{- $objects = append $objects . }}
      {{- else }}
        {{- $id := printf "%s %v %v" .kind .metadata.namespace .metadata.name }}
        {{- with include "rbac-preflight.runsAs" (dict "object" . "namespace" $namespace) }}{{ $_ := set $workloads $id . }}{{ end }}
      {{- end }}
    {{- end }}
  {{- else }}
    {{- $skipped = append $skipped $file }}
  {{- end }}
{{- end }}
{{- $_ := set . "skipped" $skipped }}
{{- $_ := set . "objects" $objects }}
{{- $_ := set . "workloads" $workloads }}
{{- $_ := set . "changed" $changed }}
{{- end }}

{{/*
Takes `parent`, `subcharts` (the way down from it), `files` and `overrides`. Sets `context`: a copy of that chart's context with the
overrides in its values. It is empty if the subchart is switched off. Adds to `changed`.
*/}}
{{- define "rbac-preflight.context" }}
{{- $context := .parent }}
{{- $prefix := "" }}
{{- $globals := list "global." }}
{{- range .subcharts }}
  {{- $context = get ($context.Subcharts | default dict) (base .) | default dict }}
  {{- $prefix = print $prefix (base .) "." }}
  {{- $globals = append $globals (print $prefix "global.") }}
{{- end }}
{{- if $context }}
  {{- $values := deepCopy $context.Values }}
  {{- range $path, $value := .overrides }}
    {{- $own := hasPrefix $prefix $path | ternary (trimPrefix $prefix $path) "" }}
    {{- range $globals }}
      {{- if hasPrefix . $path }}{{ $own = print "global." (trimPrefix . $path) }}{{ end }}
    {{- end }}
    {{- if $own }}
      {{- $map := $values }}
      {{- $keys := splitList "." $own }}
      {{- range initial $keys }}
        {{- if not (kindIs "map" (get $map .)) }}{{ $_ := set $map . dict }}{{ end }}
        {{- $map = get $map . }}
      {{- end }}
      {{- /* A subchart's value counts in its own render. One that is off has only the values that were given. */}}
      {{- $isInFiles := contains (printf " charts/%s/" (first $keys)) (print " " (join " " $.files)) }}
      {{- $isASubcharts := and (not $prefix) $isInFiles (or (hasKey $.parent.Subcharts (first $keys)) (not (hasKey $map (last $keys)))) }}
      {{- if and (ne (toJson (get $map (last $keys))) (toJson $value)) (not $isASubcharts) }}{{ $_ := set $.changed $path $value }}{{ end }}
      {{- $_ := set $map (last $keys) $value }}
    {{- end }}
  {{- end }}
  {{- $context = set (omit $context "Template") "Values" $values }}
{{- end }}
{{- $_ := set . "context" $context }}
{{- end }}

{{/* As a shell does: a/{b,c}.yaml stands for a/b.yaml and a/c.yaml. Gives a JSON list. */}}
{{- define "rbac-preflight.expandBraces" }}
{{- $names := list }}
{{- range $pattern := . }}
  {{- $group := regexFind `\{[^{}]*\}` $pattern }}
  {{- range $group | trimAll "{}" | splitList "," }}
    {{- $names = append $names (empty $group | ternary $pattern (replace $group (trim .) $pattern)) }}
  {{- end }}
{{- end }}
{{- toJson $names }}
{{- end }}
