#!/usr/bin/env bash
# examples/widget-operator: the hook judges an account and RBAC that do not exist yet.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

CHART=examples/widget-operator
install() { helm upgrade --install "$NS" "$CHART" "$@"; }
as_alice() { install --kube-as-user alice --skip-crds "$@"; }

# The CRD, and the right to hand out Widgets, come from a cluster admin.
prepare_for_alice() {
  helm dependency build "$CHART"
  kubectl apply --server-side --force-conflicts -f "$CHART/crds"
  kubectl wait --for condition=Established crd/widgets.example.com
  namespace_admin alice
  kubectl create role widgets --verb list,watch --resource widgets.example.com
  kubectl create rolebinding widgets --role widgets --user alice
}

no_ordinary_object_exists() {
  prints '' kubectl get --ignore-not-found -o name serviceaccounts,roles,rolebindings,deployments "$NS"
}

# operator_may yes|no VERB RESOURCE [FLAG...]
operator_may() {
  OUTPUT=$(kubectl auth can-i "${@:2}" --as "system:serviceaccount:$NS:$NS") || true
  [[ $OUTPUT == "$1" ]] || fail "can-i ${*:2} is not $1"
}

helm_a_namespace_admin_is_stopped_by_values_that_outgrow_the_rbac() {
  prepare_for_alice
  exits 1 as_alice --set ingress=true
  says "system:serviceaccount:$NS:$NS"
  says 'ingress is true'
  no_ordinary_object_exists
  # The right to impersonate does not outlive the hook.
  prints '' kubectl get serviceaccounts,roles,rolebindings -l app.kubernetes.io/name=rbac-preflight -o name

  exits 0 as_alice -f "$CHART/values-ingress.yaml" --wait
  operator_may yes create ingresses
  nothing_is_left "$NS"
}

helm_an_upgrade_that_narrows_or_removes_the_role_is_stopped() {
  prepare_for_alice
  exits 0 as_alice -f "$CHART/values-ingress.yaml"
  exits 1 as_alice --set ingress=true
  says 'cannot create, get, patch ingresses'
  exits 1 as_alice --set rbac.create=false
  says 'cannot list, watch widgets'
  operator_may yes create ingresses
}

helm_an_upgrade_that_drops_the_cluster_binding_is_stopped() {
  helm dependency build "$CHART"
  exits 0 install --set watchAllNamespaces=true,rbac.clusterWide=true
  exits 1 install --set watchAllNamespaces=true,rbac.clusterWide=false
  says 'list, watch widgets'
  operator_may yes watch widgets.example.com --all-namespaces
  exits 0 install --set watchAllNamespaces=false,rbac.clusterWide=false
  nothing_is_left "$NS"
}

# The Job runs as a stand-in for the account, and on the retry it mounts Helm's record.
helm_an_editor_installs_a_chart_with_its_rbac_off_once_the_rights_are_granted() {
  prepare_for_alice
  snippet hook.md 'Add the hook to a chart' yaml >"$CHART/templates/preflight.yaml"
  kubectl create rolebinding bob --clusterrole edit --user bob
  local as_bob=(install --kube-as-user bob --skip-crds --set rbac.create=false)
  exits 1 "${as_bob[@]}"
  says 'cannot list, watch widgets'
  no_ordinary_object_exists

  kubectl create role deployments --verb get,create,patch --resource deployments
  for role in widgets deployments; do kubectl create rolebinding "operator-$role" --role "$role" --serviceaccount "$NS:$NS"; done
  exits 0 "${as_bob[@]}" --wait
  nothing_is_left "$NS"
}

helm_an_upgrade_may_rename_its_rbac_but_not_render_none() {
  prepare_for_alice
  exits 0 as_alice
  sed -i '/if .Values.rbac.create/,/^subjects:/s/name: .*/&-renamed/' "$CHART/templates/rbac.yaml"
  exits 0 as_alice
  exits 0 kubectl get rolebinding "$NS-renamed"
  sed -i '/if .Values.rbac.create/,$d' "$CHART/templates/rbac.yaml"
  exits 1 as_alice
  says 'deleted first'
}

helm_a_built_in_role_counts_though_the_hook_may_not_read_it() {
  prepare_for_alice
  printf '\n---\n' >>"$CHART/templates/rbac.yaml"
  kubectl create rolebinding editor --clusterrole edit --serviceaccount "$NS:$NS" --dry-run=client -o yaml >>"$CHART/templates/rbac.yaml"
  exits 0 as_alice --set ingress=true
  exits 0 as_alice --set ingress=true
}

helm_a_grant_from_outside_the_chart_counts() {
  prepare_for_alice
  kubectl create role outside --verb get,create,patch --resource ingresses
  kubectl create rolebinding outside --role outside --serviceaccount "$NS:$NS"
  exits 0 as_alice --set ingress=true
  exits 0 as_alice --set ingress=true
}

helm_the_recipe_fails_and_then_passes() {
  exits 1 recipe hook.md 'Try the example'
  says 'ingress is true'
  exits 0 recipe hook.md 'Close the gap'
  helm uninstall widgets --namespace widgets
}

run_tests "$@"
