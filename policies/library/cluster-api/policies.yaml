# The labels by which Cluster API finds its own objects, computed as it computes
# them. An object whose ownerReferences are missing, as after a restore from
# backup, keeps the labels that it has.
apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata:
  name: capi-cluster-name
spec:
  target:
    kinds: [Machine.cluster.x-k8s.io, MachineSet.cluster.x-k8s.io, MachineDeployment.cluster.x-k8s.io]
    optional: true
  labels:
    cluster.x-k8s.io/cluster-name: {expr: "object.spec.clusterName"}
  mode: enforce
---
apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata:
  name: capi-control-plane
spec:
  target:
    kinds: [Machine.cluster.x-k8s.io]
    optional: true
  labels:
    cluster.x-k8s.io/control-plane:
      expr: "owner('KubeadmControlPlane.controlplane.cluster.x-k8s.io').metadata.name != '' ? '' : null"
    cluster.x-k8s.io/control-plane-name:
      expr: "capiLabelValue(owner('KubeadmControlPlane.controlplane.cluster.x-k8s.io').metadata.name)"
  mode: enforce
---
apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata:
  name: capi-workers
spec:
  target:
    kinds: [Machine.cluster.x-k8s.io]
    optional: true
  labels:
    cluster.x-k8s.io/set-name:
      expr: "capiLabelValue(owner('MachineSet.cluster.x-k8s.io').metadata.name)"
    # Cluster API never hashes this one.
    cluster.x-k8s.io/deployment-name:
      expr: "owner('MachineSet.cluster.x-k8s.io', 'MachineDeployment.cluster.x-k8s.io').metadata.name"
    cluster.x-k8s.io/pool-name:
      expr: "capiLabelValue(owner('MachinePool.cluster.x-k8s.io').metadata.name)"
  mode: enforce
---
apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata:
  name: capi-machine-sets
spec:
  target:
    kinds: [MachineSet.cluster.x-k8s.io]
    optional: true
  labels:
    cluster.x-k8s.io/deployment-name:
      expr: "owner('MachineDeployment.cluster.x-k8s.io').metadata.name"
  mode: enforce
---
# A Machine is outside its MachineSet until it has all that the selector names,
# such as machine-template-hash. Cluster API does not repair what it cannot select.
apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata:
  name: capi-machine-selector
spec:
  target:
    kinds: [Machine.cluster.x-k8s.io]
    when: "!object.metadata.?ownerReferences.orValue([]).exists(o, o.controller && o.kind != 'MachineSet')"
    optional: true
  copy:
    from: "owner('MachineSet.cluster.x-k8s.io').?spec.?selector.?matchLabels.optMap(selected, {'labels': selected})"
    labels: ["*", app.kubernetes.io/instance, app.kubernetes.io/managed-by] # A glob leaves out tracking keys.
    prune: true
  mode: fill
  handOverTo: ["capi-*"]
  priority: -1 # The policies above also correct a wrong value.
---
apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata:
  name: capi-machine-set-selector
spec:
  target:
    kinds: [MachineSet.cluster.x-k8s.io]
    when: "!object.metadata.?ownerReferences.orValue([]).exists(o, o.controller && o.kind != 'MachineDeployment')"
    optional: true
  copy:
    from: "owner('MachineDeployment.cluster.x-k8s.io').?spec.?selector.?matchLabels.optMap(selected, {'labels': selected})"
    labels: ["*", app.kubernetes.io/instance, app.kubernetes.io/managed-by] # A glob leaves out tracking keys.
    prune: true
  mode: fill
  handOverTo: ["capi-*"]
  priority: -1 # The policies above also correct a wrong value.
