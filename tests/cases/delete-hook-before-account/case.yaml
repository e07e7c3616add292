about: The pre-delete Job has a lower weight than its account, so this release installs and can never be uninstalled. Checking the install should say so.
installer: helm4
flags: []
namespace: delete-hook-before-account
identity: delete-hook-before-account/installer
install: succeeds
verdict: warn
mentions: [sweep, worker]
hookAccountMissing: worker
