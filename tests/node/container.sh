#!/usr/bin/env bash
# The image as a plain container. podman stands in for docker.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

IMAGE=docker.io/library/rbac-preflight:$VERSION
podman load --quiet --input "$IMAGE_ARCHIVE" >/dev/null

inspect() { podman image inspect --format "$1" "$IMAGE"; }
isolated() { podman run --rm --pull never --network none --read-only --cap-drop all "$IMAGE" "$@"; }

test_the_image_is_small_and_not_root() {
  local size
  size=$(inspect '{{.Size}}')
  ((size <= 30000000)) || fail "the image has $size bytes"
  prints 65532:65532 inspect '{{.Config.User}}'
  prints "$VERSION" inspect '{{index .Labels "org.opencontainers.image.version"}}'
}

test_the_binary_and_its_templates_need_nothing_else() {
  prints "rbac-preflight $VERSION" isolated --version
  exits 0 isolated templates
  says kiali
}

test_the_recipe_reports_a_gap_through_a_mounted_kubeconfig() {
  ln -s "$(command -v podman)" bin/docker
  kiali_account
  exits 1 recipe container.md Run
  says deployment.cluster_wide_access
}

test_a_missing_exec_plugin_is_named_and_the_recipe_does_without_it() {
  ln -s "$(command -v podman)" bin/docker
  kiali_account
  kubectl create serviceaccount person
  kubectl create clusterrolebinding "$NS" --clusterrole cluster-admin --serviceaccount "$NS:person"
  jq -n --arg token "$(kubectl create token person)" \
    '{apiVersion: "client.authentication.k8s.io/v1beta1", kind: "ExecCredential", status: {$token}}' >credential.json
  printf '#!/bin/sh\ncat %s\n' "$PWD/credential.json" >bin/cloud-login
  chmod +x bin/cloud-login
  kubectl config set-credentials person --exec-command cloud-login --exec-api-version client.authentication.k8s.io/v1beta1
  kubectl config set-context --current --user person

  exits 2 recipe container.md Run
  says cloud-login
  exits 0 recipe container.md 'Exec plugins'
  KUBECONFIG=$PWD/token.kubeconfig exits 1 bash -c "$(snippet container.md Run sh | sed 's/--as .*//')"
  says deployment.cluster_wide_access
}

run_tests "$@"
