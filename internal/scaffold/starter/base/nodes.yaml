# yaml-language-server: $schema=../.schema/policy.schema.json
apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata:
  name: workers
spec:
  target:
    kinds: [Node]
    names: ["worker-*"]
  labels:
    node-role.kubernetes.io/worker: ""
  # Only reports. Change it to restore once metadrift diff shows what you expect.
  mode: audit
