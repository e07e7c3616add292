about: The account is given a role, but its only pod mounts no token.
installer: helm4
flags: []
namespace: token-not-mounted
identity: token-not-mounted/installer
install: succeeds
verdict: warn
mentions: [automountServiceAccountToken]
podHasToken: false
