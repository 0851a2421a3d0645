apiVersion: metadrift.dev/v1
kind: MetadataSettings
metadata: {name: settings}
spec: {fieldManager: metadrift, prune: true, ledger: true, ledgerRetention: 876000h}
---
apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata: {name: team}
spec:
  target: {kinds: [Node]}
  labels: {team: platform}
  remove: {labels: [legacy]}
  mode: enforce
---
apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata: {name: by-hand}
spec:
  target: {kinds: [Node]}
  preserve: {labels: ["hand-*"], identity: name}
---
apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata: {name: tier}
spec:
  target: {kinds: [Node]}
  labels: {tier: gold}
