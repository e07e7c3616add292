about: A release file holds a ClusterServiceVersion and its account, both in a namespace that they name. The namespace of the command must not be put in its place.
installer: helm4
flags: []
namespace: csv-own-namespace
identity: csv-own-namespace/installer
install: succeeds
verdict: pass
mentions: []
