{{/*
What the cluster tells while the chart renders. Takes the check, and sets:
  isLive     there is a cluster to ask; under `helm template` and Argo CD every lookup is empty
  absent     the accounts that do not exist now
  unseen     those, and a `default` that does not exist now
  owned      the accounts that an upgrade deletes unless it renders them

A refused lookup cannot be caught, but Helm's error quotes the name of this template, which therefore holds the way out.
*/}}
{{- define "rbac-preflight.lookUp (if you may not read ServiceAccounts, set verifyServiceAccount=false)" }}
{{- $check := . }}
{{- $release := .run.release }}
{{- $absent := list }}
{{- $unseen := list }}
{{- $owned := list }}
{{- range $account, $_ := .accounts }}
  {{- $parts := splitList ":" $account }}
  {{- $live := lookup "v1" "ServiceAccount" (first $parts) (last $parts) }}
  {{- if $live }}
    {{- $_ := set $check "isLive" true }}
    {{- $marks := $live.metadata.annotations | default dict }}
    {{- $owner := printf "%s/%s" (get $marks "meta.helm.sh/release-namespace") (get $marks "meta.helm.sh/release-name") }}
    {{- if and (eq $owner (print $release.Namespace "/" $release.Name)) (ne (get $marks "helm.sh/resource-policy") "keep") }}
      {{- $owned = append $owned $account }}
    {{- end }}
  {{- else if lookup "v1" "ServiceAccount" (first $parts) "" }}
    {{- /* A cluster answers a list with a List even when it has no items. Every namespace gets a `default`. */}}
    {{- $_ := set $check "isLive" true }}
    {{- $unseen = append $unseen $account }}
    {{- if ne (last $parts) "default" }}{{ $absent = append $absent $account }}{{ end }}
  {{- end }}
{{- end }}
{{- $_ := set . "absent" $absent }}
{{- $_ := set . "unseen" $unseen }}
{{- $_ := set . "owned" $owned }}
{{- end }}

{{/*
What an upgrade starts from. Takes the check, and sets:
  record     the `kind` and `name` of the object with that revision
  isDeployed whether that revision was deployed
  earlier    the scopes where the release has RBAC, if its inventory says
  isLost     there is such a revision, and Helm keeps it outside the cluster
*/}}
{{- define "rbac-preflight.findRecord (if you may not list Secrets, give files and set verifyServiceAccount=false)" }}
{{- $check := . }}
{{- $release := .run.release }}
{{- $best := -1 }}
{{- $isLive := false }}
{{- range $kind := list "Secret" "ConfigMap" }}
  {{- if or (eq $kind "Secret") (and $isLive (not $check.record) (gt $release.Revision 1)) }}
    {{- $listing := lookup "v1" $kind $release.Namespace "" }}
    {{- if $listing }}{{ $isLive = true }}{{ end }}
    {{- range $listing.items }}
      {{- $labels := .metadata.labels | default dict }}
      {{- if eq .metadata.name $check.inventory }}
        {{- $_ := set $check "earlier" (dig "annotations" "rbac-preflight/scopes" "" .metadata | splitList "," | compact) }}
      {{- else if and (eq (get $labels "owner") "helm") (eq (get $labels "name") $release.Name) }}
        {{- /* Helm starts from the last deployed revision, or else from the last of all. */}}
        {{- $isDeployed := eq (get $labels "status") "deployed" }}
        {{- $rank := add (atoi (get $labels "version")) ($isDeployed | ternary $release.Revision 0) }}
        {{- if gt $rank $best }}
          {{- $best = $rank }}
          {{- $_ := set $check "record" (dict "kind" $kind "name" .metadata.name) }}
          {{- $_ := set $check "isDeployed" $isDeployed }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $_ := set . "isLost" (and $isLive (not .record) (gt $release.Revision 1)) }}
{{- end }}

{{/* Not empty if the namespace exists. */}}
{{- define "rbac-preflight.findNamespace (if you may not read Namespaces, set verifyServiceAccount=false)" }}
{{- if lookup "v1" "Namespace" "" . }}true{{ end }}
{{- end }}

{{/*
An ordinary, empty Secret that says where this revision has RBAC: namespaces, and * for the cluster. An upgrade that
renders none has to know whether the installer can give the hook a Role. To look the bindings up would fail the render for
an installer who cannot, and a template cannot unzip Helm's record.
*/}}
{{- define "rbac-preflight.inventory" }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .inventory | quote }}
  namespace: {{ .run.release.Namespace | quote }}
  labels: {{- merge (dict "app.kubernetes.io/instance" .run.release.Name) (.run.settings.labels | default dict) | toYaml | nindent 4 }}
  annotations:
    rbac-preflight/scopes: {{ join "," .scopes | quote }}
{{- end }}
