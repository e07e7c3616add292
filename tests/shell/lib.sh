# shellcheck shell=bash
# A small harness for the tests whose subject is a command line: the chart, the image, the plugins and the recipes.
# A suite sources this, defines its tests, and ends with `run_tests "$@"`. KUBECONFIG must be a cluster admin's.
# Each test that runs adds its name to the file TESTS_RUN, if that is set.
set -euo pipefail
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
VERSION=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$ROOT/Cargo.toml")
export VERSION PATH=$ROOT/.tools/k8s/bin:$PATH

fail() {
  printf '%s\n' "$*" "--- the last command printed:" "${OUTPUT:-}" >&2
  exit 1
}

# exits CODE COMMAND...: leaves both of its streams in OUTPUT.
exits() {
  local expected=$1 code=0
  shift
  OUTPUT=$("$@" 2>&1) || code=$?
  ((code == expected)) || fail "exit $code, not $expected: $*"
}

says() { [[ $OUTPUT == *"$1"* ]] || fail "missing from the output: $1"; }
never_says() { [[ $OUTPUT != *"$1"* ]] || fail "should not be in the output: $1"; }

# prints TEXT COMMAND...: its standard output is exactly TEXT.
prints() {
  local expected=$1
  shift
  OUTPUT=$("$@") || fail "failed: $*"
  [[ $OUTPUT == "$expected" ]] || fail "expected '$expected' from: $*"
}

# eventually ASSERTION...
eventually() {
  local deadline=$((SECONDS + 180))
  until ("$@") 2>/dev/null || ((SECONDS > deadline)); do sleep 1; done
  ((SECONDS <= deadline)) || "$@"
}

# snippet PAGE HEADING LANGUAGE: the first such code block under a heading of docs/PAGE.
snippet() {
  awk -v heading="$2" -v fence="\`\`\`$3" '
    inside && /^```$/ { found = 1; exit }
    inside { print; next }
    sub(/^#+ /, "") { here = ($0 == heading) }
    here && $0 == fence { inside = 1 }
    END { if (!found) { print "no " fence " block under " heading > "/dev/stderr"; exit 99 } }' "$ROOT/docs/$1"
}

# recipe PAGE HEADING: runs the manual's commands as they are printed.
recipe() {
  local commands
  commands=$(snippet "$1" "$2" sh) || return
  bash -euo pipefail -c "$commands"
}

# namespace NAME: it enforces the `restricted` Pod Security Standard.
namespace() {
  kubectl apply -f - <<<"{\"apiVersion\": \"v1\", \"kind\": \"Namespace\",
    \"metadata\": {\"name\": \"$1\", \"labels\": {\"pod-security.kubernetes.io/enforce\": \"restricted\"}}}"
}

# The account that the manual's Kiali commands name, with no rights.
kiali_account() {
  namespace istio-system
  namespace kiali-operator
  kubectl get serviceaccount kiali-operator -n kiali-operator || kubectl create serviceaccount kiali-operator -n kiali-operator
}

# One test, in a scratch copy of the files that the manual refers to, with NS a new namespace and the default one.
run_test() {
  cd "$SCRATCH"
  cp -r "$ROOT"/{chart,examples,helm-plugin} .
  mkdir bin
  kubectl config view --minify --flatten >kubeconfig
  chmod 600 kubeconfig
  export KUBECONFIG=$SCRATCH/kubeconfig KUBECACHEDIR=$SCRATCH/cache PATH=$SCRATCH/bin:$PATH
  export HELM_CACHE_HOME=$SCRATCH/helm HELM_CONFIG_HOME=$SCRATCH/helm HELM_DATA_HOME=$SCRATCH/helm
  [[ $HELM != 3 ]] || ln -s "$ROOT/.tools/helm3/bin/helm" bin/helm
  NS=test-$BASHPID-$SECONDS
  namespace "$NS"
  kubectl config set-context --current --namespace "$NS"
  "$1"
}

# run_tests [REGEX]: each test_* function once, and each helm_* function under Helm 3 and under Helm 4.
run_tests() {
  local name versions started code failed=0
  for name in $(compgen -A function | grep -E '^(test|helm)_'); do
    [[ $(basename "$0")::$name =~ ${1:-} ]] || continue
    if [[ $name == helm_* ]]; then versions=(3 4); else versions=(''); fi
    for HELM in "${versions[@]}"; do
      echo "$name" >>"${TESTS_RUN:-/dev/null}"
      SCRATCH=$(mktemp -d) started=$SECONDS
      # Not as the condition of an `if`, where bash would ignore `set -e` throughout the test.
      set +e
      (set -e && run_test "$name") </dev/null >"$SCRATCH/log" 2>&1
      code=$?
      set -e
      printf '%-6s %s::%s (%d s)\n' "$( ((code)) && echo FAILED || echo ok)" "$(basename "$0" .sh)" \
        "${name/#helm_/helm${HELM}_}" $((SECONDS - started))
      ((code == 0)) || { failed=1 && sed 's/^/    /' "$SCRATCH/log"; }
      rm -rf "$SCRATCH"
    done
  done
  return $failed
}
