about: A binding outlived its Role. Its only subject is an account whose pod mounts no token, so nothing is left without rights.
installer: kubectl
flags: []
namespace: leftover-binding-harmless
identity: leftover-binding-harmless/installer
install: succeeds
verdict: warn
mentions: [cache]
podHasToken: false
