apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata:
  name: workers
spec:
  target:
    kinds: [Node]
    names: ["worker-*"]
  labels:
    node-role.kubernetes.io/compute: ""
    logging-infra-fluentd: "true"
