#!/usr/bin/env bash
# The program as a Helm plugin and as a kubectl plugin.
# shellcheck source=../shell/lib.sh
source "$(dirname "$0")/../shell/lib.sh"

small_chart() {
  mkdir -p small/templates
  echo '{apiVersion: v2, name: small, version: 1.0.0}' >small/Chart.yaml
  printf 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: small}\n' >small/templates/small.yaml
}

helm_the_plugin_checks_a_command_and_its_fix_lets_it_through() {
  recipe install.md 'Helm plugin'
  small_chart
  namespace "$NS-other"
  # Helm keeps its global flags from a plugin and passes them on as variables.
  local command=(install small ./small --namespace "$NS-other" --kube-as-user bob)

  exits 1 helm preflight "${command[@]}"
  says bob
  says ConfigMap/small
  says "$NS-other"
  exits 1 bash -c 'RBAC_PREFLIGHT_OUTPUT=fix helm preflight "$@" >fix.yaml' bash "${command[@]}"
  kubectl apply -f fix.yaml
  exits 0 helm preflight "${command[@]}"
  prints '' helm list --short --namespace "$NS-other"
  exits 0 helm "${command[@]}"
}

helm_the_plugin_follows_the_context_flag() {
  recipe install.md 'Helm plugin'
  small_chart
  kubectl config rename-context "$(kubectl config current-context)" chosen
  kubectl config unset current-context
  mv kubeconfig elsewhere
  exits 0 helm preflight install small ./small --kubeconfig elsewhere --kube-context chosen
  says PASS
}

# Leaves a release's files in dist/.
package() {
  mkdir dist
  echo binary >rbac-preflight
  tar -czf "dist/rbac-preflight-$VERSION-linux-amd64.tar.gz" rbac-preflight
  cp "dist/rbac-preflight-$VERSION"-{linux,windows}-amd64.tar.gz
  "$ROOT/scripts/package-plugins" dist https://example.com/project
}

helm_the_plugins_archive_installs_unpacked_and_as_it_is() {
  package
  cd dist
  recipe install.md "The Helm plugin's archive"
  exits 0 helm plugin uninstall preflight
  rm -r helm-preflight

  # Helm unpacks a download in its cache, which here would be among the plugins.
  export HELM_CACHE_HOME=$SCRATCH/downloads
  local serve='import http.server as web
web.SimpleHTTPRequestHandler.extensions_map[".tgz"] = "application/gzip"
server = web.HTTPServer(("127.0.0.1", 0), web.SimpleHTTPRequestHandler)
print(server.server_port, flush=True)
server.serve_forever()'
  local port archive=helm-preflight-$VERSION.tgz
  exec 3< <(exec "$ROOT/.tools/python/bin/python" -c "$serve")
  # shellcheck disable=SC2064
  trap "kill $!" EXIT
  read -r port <&3
  if [[ $HELM == 3 ]]; then
    exits 0 helm plugin install "http://127.0.0.1:$port/$archive"
  else
    exits 0 helm plugin install --verify=false "./$archive"
    exits 0 helm plugin uninstall preflight
    exits 0 helm plugin install --verify=false "http://127.0.0.1:$port/$archive"
  fi
  cd ..
  small_chart
  exits 0 helm preflight install small ./small
  says PASS
}

test_the_krew_manifest_names_each_archive_with_its_checksum() {
  package
  local archive=rbac-preflight-$VERSION-linux-amd64.tar.gz checksum
  checksum=$(sha256sum <"dist/$archive")
  prints "linux amd64 https://example.com/project/releases/download/v$VERSION/$archive ${checksum%% *}" \
    kubectl label --local -f dist/rbac-preflight.yaml a=b \
    -o 'jsonpath={range .spec.platforms[0]}{.selector.matchLabels.os} {.selector.matchLabels.arch} {.uri} {.sha256}{end}'
  prints 'rbac-preflight rbac-preflight.exe' \
    kubectl label --local -f dist/rbac-preflight.yaml a=b -o 'jsonpath={.spec.platforms[*].bin}'
}

test_kubectl_runs_it_as_a_plugin() {
  cp "$(command -v rbac-preflight)" bin
  recipe install.md 'kubectl plugin'
  kubectl create configmap small --dry-run=client -o yaml >small.yaml
  exits 1 kubectl rbac-preflight check --manifests small.yaml --as bob
  says ConfigMap/small
  exits 0 kubectl rbac-preflight check --manifests small.yaml
}

test_bash_accepts_the_completions() {
  exits 0 bash -c "$(snippet install.md Completions sh)"$'\n''complete -p rbac-preflight'
}

run_tests "$@"
