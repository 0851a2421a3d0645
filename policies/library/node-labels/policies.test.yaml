apiVersion: metadrift.dev/v1
kind: MetadataPolicyTest
metadata:
  name: a Node that registers again gets back what people set, and not what its kubelet did
spec:
  earlierObjects:
    - apiVersion: v1
      kind: Node
      metadata:
        name: worker-1
        uid: first
        labels: {node-role.kubernetes.io/gpu: "", rack: r7, pool: from-a-flag, topology.kubernetes.io/zone: a}
        managedFields:
          - {manager: kubelet, operation: Update, fieldsV1: {"f:metadata": {"f:labels": {"f:pool": {}}}}}
  objects:
    - {apiVersion: v1, kind: Node, metadata: {name: worker-1, uid: second}}
    - {apiVersion: v1, kind: Node, metadata: {name: worker-2}}
  expect:
    - {object: Node/worker-1, labels: {node-role.kubernetes.io/gpu: "", rack: r7}}
    - {object: Node/worker-2, labels: {}}
