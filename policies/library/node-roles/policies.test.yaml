apiVersion: metadrift.dev/v1
kind: MetadataPolicyTest
metadata:
  name: a kubelet can claim any role but the control plane's
spec:
  objects:
    - {apiVersion: v1, kind: Node, metadata: {name: worker, labels: {node.kubernetes.io/role: worker}}}
    - {apiVersion: v1, kind: Node, metadata: {name: compute, labels: {node.kubernetes.io/role: compute}}}
    - {apiVersion: v1, kind: Node, metadata: {name: infra, labels: {node.kubernetes.io/role: infra}}}
    - {apiVersion: v1, kind: Node, metadata: {name: control-plane, labels: {node.kubernetes.io/role: control-plane}}}
  expect:
    - {object: Node/worker, findings: [label node-role.kubernetes.io/worker is missing]}
    - {object: Node/compute, findings: [label node-role.kubernetes.io/compute is missing]}
    - {object: Node/infra, findings: [label node-role.kubernetes.io/infra is missing]}
    - {object: Node/control-plane, findings: []}
