#!/usr/bin/env bash
# The manual's recipes for the programs that deploy with Helm. `scripts/tools --full` installs helmfile and Terraform.
# shellcheck source=../shell/lib.sh
source "$(dirname "$0")/../shell/lib.sh"

DEPLOYERS=$ROOT/.tools/deployers
export HELMFILE_UPGRADE_NOTICE_DISABLED=1 CHECKPOINT_DISABLE=1

# use PROGRAM: by a link, because the folder has a Helm of its own.
use() {
  [[ -x $DEPLOYERS/bin/$1 ]] || fail "$1 is missing; run scripts/tools --full"
  ln -s "$DEPLOYERS/bin/$1" bin
}

web_chart() {
  mkdir -p web/templates
  echo '{apiVersion: v2, name: web, version: 1.0.0}' >web/Chart.yaml
  echo 'colour: red' >web/values.yaml
  cat >web/templates/settings.yaml <<'YAML'
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  colour: {{ .Values.colour }}
YAML
}

# example PAGE HEADING LANGUAGE: the manual's block, with this test's namespace for `shop`.
example() { snippet "$@" | sed "s/\bshop\b/$NS/g"; }
run_example() {
  local commands
  commands=$(example "$1" "$2" sh) || return
  bash -euo pipefail -c "$commands"
}

# From here on, every command but `admin` runs as a ServiceAccount with no rights.
become_tenant() {
  cp kubeconfig admin.kubeconfig
  kubectl create serviceaccount ci
  kubectl config set-credentials ci --token "$(kubectl create token ci)"
  kubectl config set-context --current --user ci
}
admin() { kubectl --kubeconfig admin.kubeconfig "$@"; }

# grant FILE VERB RESOURCE: applies RBAC, and waits until it gives the tenant this permission.
grant() {
  admin apply -f "$1"
  eventually kubectl auth can-i "$2" "$3"
}

records() { admin get secrets -l owner=helm -o name; }

helm_helmfile_is_checked_with_the_flags_that_it_adds() {
  use helmfile
  web_chart
  example ci.md helmfile yaml >helmfile.yaml
  export HELMFILE_CACHE_HOME=$SCRATCH/helmfile
  kubectl create role tenant --verb '*' --resource secrets,configmaps
  become_tenant
  admin create rolebinding tenant --role tenant --serviceaccount "$NS:ci" --dry-run=client -o yaml >binding.yaml
  grant binding.yaml list secrets

  exits 0 rbac-preflight helm upgrade --install web ./web
  helmfile template >rendered.yaml
  exits 0 rbac-preflight check --manifests rendered.yaml --installer "helm$HELM" --release web
  exits 1 helmfile sync
  says 'resource "namespaces"'
  exits 1 run_example ci.md helmfile
  says 'leave out --create-namespace'

  echo '    createNamespace: false' >>helmfile.yaml
  exits 0 run_example ci.md helmfile
  says PASS
  prints '' records
  exits 0 helmfile sync

  # helmfile puts this flag before Helm's subcommand.
  exits 0 helmfile --helm-binary "$PWD/checking-helm" --kube-context test destroy
  says PASS
  prints secret/sh.helm.release.v1.web.v1 records
}

test_terraform_is_checked_with_the_list_that_each_plan_sends() {
  use terraform
  web_chart
  echo 'colour: green' >values.yaml
  example ci.md Terraform hcl >main.tf
  echo "provider \"helm\" { kubernetes = { config_path = \"$KUBECONFIG\" } }" >provider.tf
  # With only a mirror named, Terraform asks no registry.
  cat >terraformrc <<HCL
disable_checkpoint = true
provider_installation {
  filesystem_mirror { path = "$DEPLOYERS/plugins" }
}
HCL
  export TF_CLI_CONFIG_FILE=$SCRATCH/terraformrc TF_CLI_ARGS=-no-color
  terraform init
  become_tenant
  exits 1 run_example ci.md Terraform
  never_says FAIL # It has stopped at Helm 4.
  export HELM_BIN=$ROOT/.tools/helm3/bin/helm

  exits 1 rbac-preflight -o fix=fix.yaml helm install web ./web --values values.yaml --wait
  grant fix.yaml create secrets
  exits 0 rbac-preflight helm install web ./web --values values.yaml --wait
  exits 1 run_example ci.md Terraform
  says list
  says secrets
  exits 0 terraform apply -auto-approve
  cp terraform.tfstate installed.tfstate
  exits 1 terraform apply -auto-approve
  says 'cannot list resource "secrets"'
  # The refused refresh has dropped the release from the state.
  cp installed.tfstate terraform.tfstate

  RBAC_PREFLIGHT_OUTPUT=rbac=grant.yaml exits 1 run_example ci.md Terraform
  admin delete -f fix.yaml
  grant grant.yaml list secrets
  echo 'colour: blue' >values.yaml
  exits 0 run_example ci.md Terraform
  exits 0 terraform apply -auto-approve
  prints blue admin get configmap settings -o 'jsonpath={.data.colour}'
  exits 0 rbac-preflight helm uninstall web --wait
  exits 0 terraform destroy -auto-approve
  prints '' records
}

test_a_helm_release_is_checked_where_flux_keeps_its_records() {
  web_chart
  namespace apps
  example flux.md 'A HelmRelease' yaml >release.yaml
  kubectl create role tenant --verb '*' --resource secrets,configmaps
  kubectl create rolebinding tenant --role tenant --serviceaccount apps:flux
  eventually exits 0 rbac-preflight --as system:serviceaccount:apps:flux helm upgrade --install web ./web
  exits 1 run_example flux.md 'A HelmRelease'
  says secrets
  RBAC_PREFLIGHT_OUTPUT=fix=fix.yaml exits 1 run_example flux.md 'A HelmRelease'
  kubectl apply -f fix.yaml
  eventually exits 0 run_example flux.md 'A HelmRelease'
}

run_tests "$@"
