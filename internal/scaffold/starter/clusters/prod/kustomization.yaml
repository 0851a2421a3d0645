apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
patches:
  - patch: |
      apiVersion: metadrift.dev/v1
      kind: MetadataPolicy
      metadata:
        name: workers
      spec:
        labels:
          environment: prod
