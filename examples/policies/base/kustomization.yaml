apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - nodes.yaml
  - ../../../policies/library/cluster-api
  - ../../../policies/library/cluster-api-infra
  - ../../../policies/library/namespace-labels
