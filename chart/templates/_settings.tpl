{{/*
The values and the include's arguments, each with its type. They are validated here because a values schema sees no
argument of an include, and would block an advisory hook.
*/}}
{{- define "rbac-preflight.types" }}
ofACheck:
  template: builtIn
  customTemplate: string
  values: map
  expect: manifests
  pending: manifests
  files: strings
  rbacOn: map
  rbacRequires: stringLists
  serviceAccountName: name
  namespace: name
  verifyServiceAccount: boolean
  hookRole: hookRole
  targetNamespaces: strings
  strict: boolean
  ignore: strings
  extraArgs: strings
  timeout: duration
ofTheHook:
  enabled: boolean
  advisory: boolean
  checks: maps
  argocdApplication: string
  activeDeadlineSeconds: positive
  ttlSecondsAfterFinished: positive
  hookWeight: integer
  image: map
  imagePullSecrets: maps
  resources: map
  nodeSelector: stringMap
  tolerations: maps
  affinity: map
  priorityClassName: name
  labels: stringMap
  podLabels: stringMap
  podAnnotations: stringMap
  podSecurityContext: map
  securityContext: map
ofTheImage:
  repository: word
  tag: tag
  digest: digest
  pullPolicy: pullPolicy

# How each type is described, and a pattern for its JSON.
patterns:
  boolean: [true or false, '^(true|false)$']
  integer: [a whole number, '^-?\d+$']
  positive: [a whole number above 0, '^[1-9]\d*$']
  string: [a string, '^"']
  word: [a string with no space, '^"\S+"$']
  name: [a name, '^"[a-z0-9.-]*"$']
  builtIn: [the name of a built-in template, '^"[a-z0-9-]*"$']
  duration: [a time such as 60s, '^"(\d+(ms|s|m|h))+"$']
  tag: [a tag, '^("[\w.-]*"|\d+)$']
  digest: ['sha256: and 64 digits', '^"(sha256:[0-9a-f]{64})?"$']
  pullPolicy: ['Always, IfNotPresent or Never', '^"(Always|IfNotPresent|Never)"$']
  hookRole: ['auto, none or cluster', '^"(auto|none|cluster)"$']
  map: [a map, '^\{']
  maps: [a list of maps, '^\[(\{.*\})?\]$']
  strings: [a list of strings, '^\[("([^"\\]|\\.)+",?)*\]$']
  stringMap: [a map of strings, '^\{("[^"]+":"([^"\\]|\\.)*",?)*\}$']
  stringLists: [a map of lists of strings, '^\{("[^"]+":\[("[^"]+",?)*\],?)*\}$']
  manifests: [a string of YAML or a list of them, '^("|\[("|\]))']

# Helm drops a value that is set to null, and a Job cannot do without these.
fallbacks:
  verifyServiceAccount: true
  hookRole: auto
  timeout: 60s
  activeDeadlineSeconds: 180
  hookWeight: -10
{{- end }}

{{/* Takes `run` and `given`. Sets the run's `settings`, and its `checks`: the arguments of each. */}}
{{- define "rbac-preflight.readSettings" }}
{{- $run := .run }}
{{- $types := include "rbac-preflight.types" . | fromYaml }}
{{- $common := dict "run" $run "patterns" $types.patterns }}

{{- $settings := $types.fallbacks }}
{{- include "rbac-preflight.validate" (merge (dict "given" .given "into" $settings "prefix" ""
  "types" (merge dict $types.ofACheck $types.ofTheHook)) $common) }}
{{- $image := dict "repository" "rbac-preflight" "pullPolicy" "IfNotPresent" }}
{{- include "rbac-preflight.validate" (merge (dict "given" $settings.image "into" $image "prefix" "image."
  "types" $types.ofTheImage) $common) }}
{{- $_ := set $settings "image" $image }}
{{- $_ := set $settings "advisory" (eq (toString .given.advisory) "true") }}
{{- $_ := set $run "settings" $settings }}

{{- $checks := list }}
{{- range $index, $entry := $settings.checks | default (list dict) }}
  {{- $arguments := omit $settings "checks" }}
  {{- if kindIs "map" $entry }}
    {{- /* An entry's own source of needs takes the place of the shared one. */}}
    {{- if or $entry.template $entry.customTemplate $entry.expect $entry.rbacOn }}
      {{- $arguments = omit $arguments "template" "customTemplate" "expect" "rbacOn" }}
    {{- end }}
    {{- include "rbac-preflight.validate" (merge (dict "given" $entry "into" $arguments "prefix" (printf "checks[%d]." $index)
      "types" $types.ofACheck) $common) }}
  {{- else }}
    {{- include "rbac-preflight.problem" (list $run "checks must be a list of maps") }}
  {{- end }}
  {{- $checks = append $checks $arguments }}
{{- end }}
{{- $_ := set $run "checks" $checks }}
{{- end }}

{{/* Copies what is valid of `given` to `into`. No message quotes a value, which may be a secret. */}}
{{- define "rbac-preflight.validate" }}
{{- range $key, $value := .given }}
  {{- $type := get $.patterns (get $.types $key) }}
  {{- if not $type }}
    {{- include "rbac-preflight.problem" (list $.run (printf "the hook has no argument %q" (print $.prefix $key))) }}
  {{- else if kindIs "invalid" $value }}
  {{- else if regexMatch (last $type) (toJson $value) }}
    {{- $_ := set $.into $key $value }}
  {{- else }}
    {{- include "rbac-preflight.problem" (list $.run (printf "%s%s must be %s" $.prefix $key (first $type))) }}
  {{- end }}
{{- end }}
{{- end }}
