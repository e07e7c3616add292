about: The chart ships two CRDs of one group, and the operator's role names only the older one.
installer: helm4
flags: []
namespace: shipped-crd-no-rule
identity: shipped-crd-no-rule/installer
install: succeeds
verdict: warn
mentions: [gadgets]
pod:
  - {account: worker, kubectl: get widgets.shipped-crd-no-rule.example.com, refused: false}
  - {account: worker, kubectl: get gadgets.shipped-crd-no-rule.example.com, refused: true}
