apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: legacy
  namespace: default
spec:
  clusterName: prod
  selector: {matchLabels: {pool: legacy}}
  template:
    metadata:
      labels: {pool: legacy}
    spec:
      clusterName: prod
      version: 1.21.1 # written before the webhook learned to add the v
      bootstrap: {dataSecretName: workers}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DevMachineTemplate, name: workers-v1}
