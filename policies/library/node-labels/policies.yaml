# Gives a machine that registers again the labels and taints that people had put on its Node.
# One that someone removes from a living Node is meant to go, and is forgotten.
apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata:
  name: node-labels
spec:
  target:
    kinds: [Node]
  preserve:
    labels: ["*"]
    taints: ["*"]
    removals: accept
    # The providerID, or else the name. A Node whose cloud has yet to set the providerID is nobody's heir.
    identity:
      expr: >-
        object.?spec.?providerID.orValue('') != '' ? object.spec.providerID :
        object.?spec.?taints.orValue([]).exists(t, t.key == 'node.cloudprovider.kubernetes.io/uninitialized') ? '' :
        object.metadata.name
    for: 168h
    # What a kubelet, a cloud or a provisioner sets, it sets again if it still holds.
    exclude:
      - kubernetes.io/hostname
      - kubernetes.io/os
      - kubernetes.io/arch
      - beta.kubernetes.io/*
      - node.kubernetes.io/*
      - "*.node.kubernetes.io/*"
      - kubelet.kubernetes.io/*
      - "*.kubelet.kubernetes.io/*"
      - eks.amazonaws.com/*
      - alpha.eksctl.io/*
      - k8s.io/cloud-provider-aws
      - cloud.google.com/*
      - kubernetes.azure.com/*
      - agentpool
      - karpenter.*/*
      - kops.k8s.io/*
    # This covers the kubelet's --node-labels, and a zone that no person has set. Cluster API writes to Nodes as "manager".
    excludeManagers: [kubelet, k3s, kube-controller-manager, "*cloud*manager*", karpenter, nfd-master, manager]
