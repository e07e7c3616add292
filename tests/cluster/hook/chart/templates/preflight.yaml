{{- /* Stops an install whose pods would lack what this chart's RBAC gives them, also when that RBAC is switched off.
The files are those with RBAC, a ServiceAccount, a workload or a CRD. `rbac-preflight init` finds them. */}}
{{ include "rbac-preflight.hook" (dict
  "context" .
  "rbacOn" (dict "agent.grant" true "rbac.create" true)
  "files" (list "account.yaml" "agent.yaml" "controller.yaml" "extra.yaml" "rbac.yaml")
) }}
