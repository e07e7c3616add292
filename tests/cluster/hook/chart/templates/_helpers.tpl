{{- define "shop.namespace" }}{{ .Values.namespaceOverride | default .Release.Namespace }}{{ end }}
{{- define "shop.account" }}{{ .Values.serviceAccount.name | default .Release.Name }}{{ end }}

{{- define "shop.deployment" }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .name }}, namespace: {{ .namespace }}}
spec:
  replicas: 0
  selector: {matchLabels: {app: {{ .name }}}}
  template:
    metadata: {labels: {app: {{ .name }}}}
    spec:
      serviceAccountName: {{ .account }}
      containers: [{name: main, image: example.com/shop}]
{{- end }}

{{- define "shop.grant" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
metadata: {name: {{ .name }}{{ if eq .kind "Role" }}, namespace: {{ .in }}{{ end }}}
rules: [{apiGroups: [""], resources: [{{ .resource }}], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata: {name: {{ .name }}{{ if eq .kind "Role" }}, namespace: {{ .in }}{{ end }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ .name }}}
subjects: [{kind: ServiceAccount, name: {{ .account }}, namespace: {{ .namespace }}}]
{{- end }}
