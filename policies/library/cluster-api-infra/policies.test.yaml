apiVersion: metadrift.dev/v1
kind: MetadataPolicyTest
metadata:
  name: workers are filled in from a v1beta1 MachineSet, and a control plane is only reported
spec:
  objects:
    - apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: DevMachineTemplate
      metadata: {name: t, namespace: a}
      spec: {template: {metadata: {annotations: {network: vlan-1, pool: template}}}}
    - apiVersion: cluster.x-k8s.io/v1beta1
      kind: MachineSet
      metadata: {name: ms, namespace: a}
      spec:
        template:
          metadata: {annotations: {pool: set}}
          spec: {infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: DevMachineTemplate, name: t}}
    - {apiVersion: cluster.x-k8s.io/v1beta1, kind: Machine, metadata: {name: worker, namespace: a, ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineSet, name: ms}]}}
    - {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: DevMachine, metadata: {name: worker, namespace: a, ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta1, kind: Machine, name: worker}]}}
    - {apiVersion: controlplane.cluster.x-k8s.io/v1beta1, kind: KubeadmControlPlane, metadata: {name: cp, namespace: a}}
    - {apiVersion: cluster.x-k8s.io/v1beta1, kind: Machine, metadata: {name: control, namespace: a, ownerReferences: [{apiVersion: controlplane.cluster.x-k8s.io/v1beta1, kind: KubeadmControlPlane, name: cp}]}}
    - {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: DevMachine, metadata: {name: control, namespace: a, ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta1, kind: Machine, name: control}]}}
  expect:
    - object: DevMachine/a/worker
      annotations:
        cluster.x-k8s.io/cloned-from-groupkind: DevMachineTemplate.infrastructure.cluster.x-k8s.io
        cluster.x-k8s.io/cloned-from-name: t
        network: vlan-1
        pool: set
    - object: DevMachine/a/control
      annotations: {}
      findings:
        - annotation cluster.x-k8s.io/cloned-from-groupkind is required
        - annotation cluster.x-k8s.io/cloned-from-name is required
