{{/*
Renders files of the parent, named from its templates/, and of its subcharts, as charts/NAME/templates/FILE.
Takes `run`, `files`, `overrides` (values by their dotted path) and `requires` (for a file, the values without which
it does not render with the overrides).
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
    {{- $parsed := dict "run" $run "label" $file "namespace" $namespace "context" . }}
    {{- if $changed }}{{ $_ := set $parsed "requires" (get ($.requires | default dict) (trimPrefix "templates/" $file)) }}{{ end }}
    {{- include "rbac-preflight.renderFile" $parsed }}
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

{{/* Takes `run`, `label`, `requires` and the `context` that names the file. Sets `manifests`. */}}
{{- define "rbac-preflight.renderFile" }}
{{- $unset := list }}
{{- range $path := .requires | default list }}
  {{- $value := $.context.Values }}
  {{- range splitList "." $path }}{{ $value = get (kindIs "map" $value | ternary $value dict) . }}{{ end }}
  {{- if has (toJson $value) (list "null" `""`) }}{{ $unset = append $unset $path }}{{ end }}
{{- end }}
{{- if $unset }}
  {{- include "rbac-preflight.problem" (list .run (printf "the chart's RBAC is switched off, and to see what %s would grant, set %s" .label (join ", " $unset))) }}
{{- else }}
  {{- /* To include a missing file fails the render. A definition of only white space replaces no file, and stands in for a missing one. */}}
  {{- $missing := " \t \t\t \t" }}
  {{- $name := .context.Template.Name }}
  {{- $text := tpl (printf "{{ define %q }}%s{{ end }}{{ include %q . }}" $name $missing $name) .context }}
  {{- if eq $text $missing }}
    {{- include "rbac-preflight.problem" (list .run (printf "files names %s, which the chart does not have" .label)) }}
  {{- end }}
  {{- $_ := set . "manifests" $text }}
{{- end }}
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
      {{- $given := toJson (get $map (last $keys)) }}
      {{- $isSame := or (eq $given (toJson $value)) (and (eq $given "null") (eq (toJson $value) `""`)) }}
      {{- if not (or $isSame $isASubcharts) }}{{ $_ := set $.changed $path $value }}{{ end }}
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
