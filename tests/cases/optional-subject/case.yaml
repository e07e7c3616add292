about: One binding lists every component, switched on or not. An unrelated hook has an account that needs no rights.
installer: helm4
flags: []
namespace: optional-subject
identity: optional-subject/installer
install: succeeds
verdict: pass
mentions: []
