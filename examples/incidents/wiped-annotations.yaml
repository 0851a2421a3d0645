apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DevMachineTemplate
metadata: {name: workers-v1, namespace: default}
spec:
  template:
    metadata:
      annotations: {ipam.example.com/network: vlan-210}
    spec: {backend: {docker: {}}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata:
  name: workers-7d9f
  namespace: default
  labels: {cluster.x-k8s.io/cluster-name: prod}
spec:
  clusterName: prod
  selector: {matchLabels: {cluster.x-k8s.io/set-name: workers-7d9f}}
  template:
    metadata:
      annotations: {ipam.example.com/pool: rack-4}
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
  labels: {cluster.x-k8s.io/cluster-name: prod, cluster.x-k8s.io/set-name: workers-7d9f}
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineSet, name: workers-7d9f, controller: true}]
spec:
  clusterName: prod
  bootstrap: {dataSecretName: workers}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DevMachine, name: workers-7d9f-a}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DevMachine
metadata:
  name: workers-7d9f-a
  namespace: default
  annotations:
    cluster.x-k8s.io/cloned-from-name: workers-v1
    cluster.x-k8s.io/cloned-from-groupkind: DevMachineTemplate.infrastructure.cluster.x-k8s.io
    ipam.example.com/network: vlan-210
    ipam.example.com/pool: rack-4
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, name: workers-7d9f-a, controller: true}]
spec: {backend: {docker: {}}}
