# Points the cluster-api-infra policies at the AWS provider's kinds.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
patches:
  - target: {name: "capi-infra-.*"}
    patch: |
      - op: replace
        path: /spec/target/kinds
        value: [AWSMachine.infrastructure.cluster.x-k8s.io]
  - target: {name: capi-infra-template-annotations}
    patch: |
      - op: replace
        path: /spec/copy/from
        value: >-
          lookup('AWSMachineTemplate.infrastructure.cluster.x-k8s.io', object.metadata.namespace,
          owner('Machine.cluster.x-k8s.io', 'MachineSet.cluster.x-k8s.io').spec.template.spec.infrastructureRef.name).spec.template.?metadata
