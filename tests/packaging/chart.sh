#!/usr/bin/env bash
# What the chart renders and what it refuses. tests/node runs it.
# shellcheck source=../shell/lib.sh
source "$(dirname "$0")/../shell/lib.sh"

PARENT=examples/widget-operator
render() { helm template check ./chart --set template=kiali,serviceAccountName=operator "$@"; }

# hook_rules [FLAG...]: the rules of the hook's own account in the example chart, one a line.
# shellcheck disable=SC2016
hook_rules() {
  helm template widgets "$PARENT" --show-only templates/preflight.yaml "$@" |
    kubectl patch --local --type merge -p '{}' -f - -o go-template='{{ $scope := or .metadata.namespace "cluster" }}
      {{- range .rules }}{{ $scope }} {{ .verbs }} {{ .resources }}{{ with .resourceNames }} {{ . }}{{ end }}{{ "\n" }}{{ end }}'
}

helm_a_missing_account_is_named_at_once() {
  exits 1 helm install check ./chart --set template=kiali,serviceAccountName=absent
  says "ServiceAccount \"absent\" does not exist in namespace \"$NS\""
  prints '' kubectl get secrets,jobs -o name
}

helm_no_account_is_missing_where_there_is_no_cluster_to_ask() {
  exits 0 render
  says 'serviceAccountName: "operator"'
}

helm_an_installer_who_may_not_read_accounts_is_told_the_way_out() {
  kubectl create serviceaccount operator
  kubectl create role installer --verb '*' --resource secrets,jobs
  kubectl create rolebinding installer --role installer --user bob
  local install=(helm install check ./chart --kube-as-user bob --dry-run=server --set 'template=kiali,serviceAccountName=operator')
  exits 1 "${install[@]}"
  says 'set verifyServiceAccount=false'
  exits 0 "${install[@]}" --set verifyServiceAccount=false
}

helm_values_that_would_check_nothing_are_refused() {
  exits 1 render --set template=
  says 'set either template'
  exits 1 render --set customTemplate='needs: []'
  says 'set either template'
  exits 1 render --set serviceAccountName=
  says 'set serviceAccountName'
  exits 1 render --set stritc=true
  says stritc
  exits 1 render --set 'timeout=soon,image.pullPolicy=Maybe,checks[0].namspace=a'
  says 'timeout must be'
  says 'image.pullPolicy must be'
  says 'checks[0].namspace'
}

helm_a_digest_takes_the_place_of_the_tag() {
  local digest
  digest=sha256:$(sha256sum </dev/null | cut -c 1-64)
  exits 0 render --set "image.repository=example.com/check,image.tag=1,image.digest=$digest"
  says "image: \"example.com/check@$digest\""
  exits 0 render --values - <<<'image: {tag: 20250101}'
  says 'image: "rbac-preflight:20250101"'
}

helm_every_setting_reaches_a_job_that_the_server_accepts() {
  render --values - >hook.yaml <<'YAML'
values: {password: hunter2}
targetNamespaces: [a, b]
ignore: [namespace-missing]
extraArgs: [--retry-for=5s]
imagePullSecrets: [{name: pull}]
nodeSelector: {disk: ssd}
tolerations: [{key: tainted, operator: Exists}]
affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {}}]}}
priorityClassName: urgent
labels: {team: mesh}
resources: {limits: {memory: 99Mi}}
YAML
  kubectl label namespace "$NS" pod-security.kubernetes.io/warn=restricted
  kubectl apply --warnings-as-errors -f hook.yaml
  exits 0 kubectl get jobs -l team=mesh -o 'jsonpath={..template}'
  for text in --target-namespaces=a,b --ignore=namespace-missing --retry-for=5s '"pull"' ssd tainted zone urgent mesh 99Mi; do
    says "$text"
  done
  never_says hunter2
}

helm_the_longest_release_name_gives_a_valid_job() {
  helm template "$(printf 'a%.0s' {1..38}).$(printf 'b%.0s' {1..14})" ./chart --set template=kiali,serviceAccountName=operator >hook.yaml
  exits 0 kubectl apply -f hook.yaml
}

helm_the_hooks_own_account_reads_only_where_the_parent_writes() {
  helm dependency build "$PARENT"
  local at_home="$NS [get list] [roles rolebindings]"$'\n'"$NS [impersonate] [serviceaccounts] [widgets]"
  prints "$at_home" hook_rules --dry-run=server
  prints "cluster [get list] [clusterroles clusterrolebindings]"$'\n'"$at_home" hook_rules --dry-run=server --set rbac.clusterWide=true
  printf -- '---\napiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: r, namespace: %s}\n' "z-$NS" >>"$PARENT/templates/rbac.yaml"
  prints "$at_home" hook_rules --dry-run=server
  namespace "z-$NS"
  prints "$at_home"$'\n'"z-$NS [get list] [roles rolebindings]" hook_rules --dry-run=server
}

helm_hook_role_overrides_what_the_hook_may_do() {
  helm dependency build "$PARENT"
  prints '' hook_rules --set rbac-preflight.hookRole=none
  exits 0 hook_rules --set rbac-preflight.hookRole=cluster
  says 'cluster [get list]'
}

helm_the_global_registry_and_pull_secrets_reach_the_pod() {
  helm dependency build "$PARENT"
  local parent=(helm template widgets "$PARENT" --set global.imageRegistry=mirror.example.com)
  exits 0 "${parent[@]}" --set 'global.imagePullSecrets={one},rbac-preflight.imagePullSecrets[0].name=two'
  says "image: \"mirror.example.com/rbac-preflight:$VERSION\""
  says '- name: one'
  says '- name: two'
  exits 0 "${parent[@]}" --set 'global.imagePullSecrets[0].name=one,rbac-preflight.image.repository=example.com:5000/team/check'
  says "image: \"mirror.example.com/team/check:$VERSION\""
  says '- name: one'
}

# The node's tests look for what a hook has left behind by these labels, and would find nothing without them.
# shellcheck disable=SC2016
helm_every_object_of_the_hook_has_its_labels() {
  helm dependency build "$PARENT"
  helm template widgets "$PARENT" --show-only templates/preflight.yaml --set rbac.clusterWide=true |
    kubectl patch --local --type merge -p '{}' -f - -o go-template='{{ $labels := .metadata.labels }}
      {{- index $labels "app.kubernetes.io/name" }} {{ index $labels "app.kubernetes.io/instance" }}{{ "\n" }}' >labels
  prints 'rbac-preflight widgets' sort -u labels
}

helm_pending_may_be_a_list_of_rendered_files() {
  helm dependency build "$PARENT"
  sed -i 's/"pending" (include.*/"pending" (list "{kind: Role, metadata: {namespace: one}}" "" "{kind: Role, metadata: {namespace: other}}")/' \
    "$PARENT/templates/preflight.yaml"
  exits 0 hook_rules
  says 'one [get list]'
  says 'other [get list]'
}

helm_the_include_works_under_an_alias_and_can_be_switched_off() {
  sed -i 's/^  - name: rbac-preflight$/&\n    alias: guard/' "$PARENT/Chart.yaml"
  helm dependency build "$PARENT"
  exits 0 helm template widgets "$PARENT" --set guard.image.tag=mine
  says 'image: "rbac-preflight:mine"'
  never_says guard:
  exits 0 helm template widgets "$PARENT" --set guard.enabled=false
  never_says helm.sh/hook
}

helm_the_include_refuses_a_misspelt_argument_and_a_second_check() {
  helm dependency build "$PARENT"
  exits 1 helm template widgets "$PARENT" --set rbac-preflight.template=kiali,rbac-preflight.serviceAccountName=operator
  says 'remove them from the values'
  sed -i 's/"pending"/"pendng"/' "$PARENT/templates/preflight.yaml"
  exits 1 helm template widgets "$PARENT"
  says 'no argument "pendng"'
}

run_tests "$@"
