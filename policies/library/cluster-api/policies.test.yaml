apiVersion: metadrift.dev/v1
kind: MetadataPolicyTest
metadata:
  name: labels follow from the owner chain, and stay when it is missing
spec:
  prune: true
  objects:
    - {apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, metadata: {name: md, namespace: a}, spec: {clusterName: prod}}
    - apiVersion: cluster.x-k8s.io/v1beta2
      kind: MachineSet
      metadata: {name: ms, namespace: a, ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, name: md}]}
      spec: {clusterName: prod}
    - apiVersion: cluster.x-k8s.io/v1beta2
      kind: Machine
      metadata: {name: worker, namespace: a, labels: {cluster.x-k8s.io/set-name: wrong}, ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineSet, name: ms}]}
      spec: {clusterName: prod}
    - {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlane, metadata: {name: &long aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa, namespace: a}}
    - apiVersion: cluster.x-k8s.io/v1beta2
      kind: Machine
      metadata: {name: control, namespace: a, ownerReferences: [{apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlane, name: *long }]}
      spec: {clusterName: prod}
    - apiVersion: cluster.x-k8s.io/v1beta2
      kind: Machine
      metadata:
        name: restored
        namespace: a
        labels: {cluster.x-k8s.io/cluster-name: prod, cluster.x-k8s.io/control-plane: "", cluster.x-k8s.io/set-name: ms}
        managedFields:
          - {manager: metadrift, operation: Apply, fieldsV1: {"f:metadata": {"f:labels": {"f:cluster.x-k8s.io/control-plane": {}, "f:cluster.x-k8s.io/set-name": {}}}}}
      spec: {clusterName: prod}
  expect:
    - object: MachineSet/a/ms
      labels: {cluster.x-k8s.io/cluster-name: prod, cluster.x-k8s.io/deployment-name: md}
    - object: Machine/a/worker
      labels: {cluster.x-k8s.io/cluster-name: prod, cluster.x-k8s.io/deployment-name: md, cluster.x-k8s.io/set-name: ms}
    - object: Machine/a/control
      labels: {cluster.x-k8s.io/cluster-name: prod, cluster.x-k8s.io/control-plane: "", cluster.x-k8s.io/control-plane-name: hash_2W8PhQ_z}
    - object: Machine/a/restored
      findings: []
