apiVersion: metadrift.dev/v1
kind: MetadataPolicyTest
metadata: {name: the policies in docs/migrating.md}
spec:
  objects:
    - apiVersion: v1
      kind: Namespace
      metadata:
        name: shop
        labels: {team: payments, istio-injection: disabled}
        managedFields: [{manager: kustomize-controller, operation: Apply, fieldsV1: {"f:metadata": {"f:labels": {"f:istio-injection": {}}}}}]
    - {apiVersion: apps/v1, kind: Deployment, metadata: {name: checkout, namespace: shop}}
    - apiVersion: v1
      kind: Node
      metadata:
        name: gpu-1
        labels: {pool: gpu}
        managedFields: [{manager: Terraform, operation: Apply, fieldsV1: {"f:metadata": {"f:labels": {"f:pool": {}}}}}]
  expect:
    - {object: Deployment/shop/checkout, labels: {team: payments}}
    - {object: Namespace/shop, labels: {team: payments, istio-injection: enabled}}
    - {object: Node/gpu-1, findings: [label pool is unadopted]}
