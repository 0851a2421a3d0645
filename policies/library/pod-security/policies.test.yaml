apiVersion: metadrift.dev/v1
kind: MetadataPolicyTest
metadata:
  name: an uncovered Namespace is reported and not changed
spec:
  objects:
    - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
    - {apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}
  expect:
    - object: Namespace/shop
      labels: {}
      findings:
        - label pod-security.kubernetes.io/enforce is required
        - label pod-security.kubernetes.io/warn is missing
    - {object: Namespace/kube-system, findings: []}
