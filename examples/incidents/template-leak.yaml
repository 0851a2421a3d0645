apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: blue
  namespace: default
  labels: {cluster.x-k8s.io/cluster-name: prod}
spec:
  clusterName: prod
  selector: {matchLabels: {pool: blue}}
  template:
    metadata:
      labels: {pool: blue}
    spec:
      clusterName: prod
      bootstrap: {dataSecretName: workers}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DevMachineTemplate, name: workers-v1}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata:
  name: blue-1
  namespace: default
  labels: {cluster.x-k8s.io/cluster-name: prod}
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, name: blue, controller: true}]
spec:
  clusterName: prod
  selector: {matchLabels: {pool: blue}}
  template:
    metadata:
      labels: {pool: blue}
    spec:
      clusterName: prod
      bootstrap: {dataSecretName: workers}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DevMachineTemplate, name: workers-v1}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: green
  namespace: default
  labels: {cluster.x-k8s.io/cluster-name: prod}
spec:
  clusterName: prod
  selector: {matchLabels: {pool: green}}
  template:
    metadata:
      labels: {pool: green}
    spec:
      clusterName: prod
      bootstrap: {dataSecretName: workers}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DevMachineTemplate, name: workers-v1}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata:
  name: green-1
  namespace: default
  labels: {cluster.x-k8s.io/cluster-name: prod}
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, name: green, controller: true}]
spec:
  clusterName: prod
  selector: {matchLabels: {pool: green}}
  template:
    metadata:
      labels: {pool: green}
    spec:
      clusterName: prod
      bootstrap: {dataSecretName: workers}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DevMachineTemplate, name: workers-v1}
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {team: payments}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: checkout, namespace: shop}
spec:
  selector: {matchLabels: {app: checkout}}
  template:
    metadata:
      labels: {app: checkout}
    spec:
      containers: [{name: app, image: example.com/checkout}]
