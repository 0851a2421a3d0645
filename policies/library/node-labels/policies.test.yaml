apiVersion: metadrift.dev/v1
kind: MetadataPolicyTest
metadata:
  name: a Node that registers again gets back what people set, and not what its kubelet or a controller did
spec:
  earlierObjects:
    - apiVersion: v1
      kind: Node
      metadata:
        name: worker-1
        uid: first
        labels: {node-role.kubernetes.io/gpu: "", pool: from-a-flag, topology.kubernetes.io/zone: by-hand, topology.kubernetes.io/region: eu}
        managedFields:
          - {manager: kubelet, operation: Update, fieldsV1: {"f:metadata": {"f:labels": {"f:pool": {}}}}}
          - {manager: cloud-controller-manager, operation: Update, fieldsV1: {"f:metadata": {"f:labels": {"f:topology.kubernetes.io/region": {}}}}}
      spec:
        taints:
          - {key: dedicated, value: gpu, effect: NoSchedule}
          - {key: node.kubernetes.io/unreachable, effect: NoExecute}
          - {key: ToBeDeletedByClusterAutoscaler, effect: NoSchedule}
  objects:
    - {apiVersion: v1, kind: Node, metadata: {name: worker-1, uid: second}, spec: {}}
    - {apiVersion: v1, kind: Node, metadata: {name: worker-2}, spec: {}}
  expect:
    - object: Node/worker-1
      labels: {node-role.kubernetes.io/gpu: "", topology.kubernetes.io/zone: by-hand}
      taints: {"dedicated:NoSchedule": gpu}
    - {object: Node/worker-2, labels: {}, taints: {}}
---
apiVersion: metadrift.dev/v1
kind: MetadataPolicyTest
metadata:
  name: the labels follow the machine, and not its name
spec:
  earlierObjects:
    - {apiVersion: v1, kind: Node, metadata: {name: ip-1, uid: first, labels: {rack: r7}}, spec: {providerID: "cloud:///one"}}
  objects:
    - {apiVersion: v1, kind: Node, metadata: {name: ip-1, uid: second}, spec: {providerID: "cloud:///two"}}
    - {apiVersion: v1, kind: Node, metadata: {name: ip-2, uid: third}, spec: {providerID: "cloud:///one"}}
  expect:
    - {object: Node/ip-1, labels: {}}
    - {object: Node/ip-2, labels: {rack: r7}}
---
apiVersion: metadrift.dev/v1
kind: MetadataPolicyTest
metadata:
  name: a label that someone removes stays removed
spec:
  earlierObjects:
    - {apiVersion: v1, kind: Node, metadata: {name: worker-1, uid: first, labels: {rack: r7, canary: "yes"}}, spec: {}}
  objects:
    - {apiVersion: v1, kind: Node, metadata: {name: worker-1, uid: first, labels: {rack: r7}}, spec: {}}
  expect:
    - {object: Node/worker-1, labels: {rack: r7}}
