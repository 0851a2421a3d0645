# The annotations that an infrastructure machine gets when it is cloned. They are
# only filled in: a value that is there records how the machine was really made.
#
# The kinds here are the development provider's. Name your own provider's in an
# overlay; examples/policies/clusters/aws in the metadrift repository is one.
apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata:
  name: capi-infra-cloned-from
spec:
  target:
    kinds: [DevMachine.infrastructure.cluster.x-k8s.io]
    optional: true
  # From the MachineSet. The MachineDeployment's template may be a newer one.
  annotations:
    cluster.x-k8s.io/cloned-from-name:
      expr: "owner('Machine.cluster.x-k8s.io', 'MachineSet.cluster.x-k8s.io').spec.template.spec.infrastructureRef.name"
    # v1beta2 has apiGroup where v1beta1 has apiVersion.
    cluster.x-k8s.io/cloned-from-groupkind:
      expr: >-
        [owner('Machine.cluster.x-k8s.io', 'MachineSet.cluster.x-k8s.io').spec.template.spec.infrastructureRef]
        .map(ref, ref.kind + '.' + (has(ref.apiGroup) ? ref.apiGroup : ref.apiVersion.split('/')[0]))[0]
  mode: fill
  priority: 2
---
apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata:
  name: capi-infra-machine-set-annotations
spec:
  target:
    kinds: [DevMachine.infrastructure.cluster.x-k8s.io]
    optional: true
  copy:
    from: "owner('Machine.cluster.x-k8s.io', 'MachineSet.cluster.x-k8s.io').spec.template.?metadata"
    annotations: ["*"]
  mode: fill
  priority: 1 # As in Cluster API, these win over the infrastructure template's.
---
apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata:
  name: capi-infra-template-annotations
spec:
  target:
    kinds: [DevMachine.infrastructure.cluster.x-k8s.io]
    optional: true
  copy:
    from: >-
      object.kind != 'DevMachine' ? optional.none() :
      lookup('DevMachineTemplate.infrastructure.cluster.x-k8s.io', object.metadata.namespace,
      owner('Machine.cluster.x-k8s.io', 'MachineSet.cluster.x-k8s.io').spec.template.spec.infrastructureRef.name).spec.template.?metadata
    annotations: ["*"]
  mode: fill
---
# For a control plane they cannot be derived, and a wrong value replaces its machines.
apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata:
  name: capi-infra-control-plane
spec:
  target:
    kinds: [DevMachine.infrastructure.cluster.x-k8s.io]
    when: "owner('Machine.cluster.x-k8s.io', 'KubeadmControlPlane.controlplane.cluster.x-k8s.io').metadata.name != ''"
    optional: true
  require:
    annotations: [cluster.x-k8s.io/cloned-from-name, cluster.x-k8s.io/cloned-from-groupkind]
