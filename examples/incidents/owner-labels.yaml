apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: workers
  namespace: default
spec:
  clusterName: prod
  selector: {matchLabels: {pool: workers}}
  template:
    metadata:
      labels: {pool: workers}
    spec:
      clusterName: prod
      bootstrap: {dataSecretName: workers}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DevMachineTemplate, name: workers-v1}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata:
  name: workers-7d9f
  namespace: default
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, name: workers, controller: true}]
spec:
  clusterName: prod
  selector: {matchLabels: {pool: workers}}
  template:
    metadata:
      labels: {pool: workers}
    spec:
      clusterName: prod
      bootstrap: {dataSecretName: workers}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DevMachineTemplate, name: workers-v1}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: workers-7d9f-a
  namespace: default
  labels: {cluster.x-k8s.io/set-name: edited-by-hand}
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineSet, name: workers-7d9f, controller: true}]
spec:
  clusterName: prod
  bootstrap: {dataSecretName: workers}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DevMachine, name: workers-7d9f-a}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa # too long for a label, so it is hashed
  namespace: default
spec:
  version: v1.34.0
  machineTemplate:
    spec:
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DevMachineTemplate, name: control-plane-v1}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: control-plane-a
  namespace: default
  ownerReferences: [{apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlane, name: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa, controller: true}]
spec:
  clusterName: prod
  bootstrap: {dataSecretName: workers}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DevMachine, name: control-plane-a}
