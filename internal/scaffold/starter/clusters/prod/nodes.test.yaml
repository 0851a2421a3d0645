# Run with: metadrift test. After a change that you meant: metadrift test --update.
apiVersion: metadrift.dev/v1
kind: MetadataPolicyTest
metadata:
  name: a bare worker is found, and other Nodes are left alone
spec:
  objects:
    - {apiVersion: v1, kind: Node, metadata: {name: worker-1}}
    - {apiVersion: v1, kind: Node, metadata: {name: control-plane-1}}
  expect:
    - object: Node/worker-1
      findings:
        - label environment is missing
        - label node-role.kubernetes.io/worker is missing
    - object: Node/control-plane-1
      findings: []
