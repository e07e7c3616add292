about: Two subcharts render a ClusterRole of one name with different rules. Helm 3 refuses; Helm 4 exits 0 and the second replaces the first, whose account loses its rights.
installer: helm4
flags: []
namespace: same-role-twice
identity: same-role-twice/installer
install: succeeds
verdict: fail
mentions: [same-role-twice]
