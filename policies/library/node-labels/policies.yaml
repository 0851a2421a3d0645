# Gives a Node that registers again the labels that people had put on it.
# To remove such a label for good: metadrift forget.
#
# A Node of the same name counts as the same Node. Where names are reused for other
# machines, as they are when they come from IP addresses, use this instead:
#
#   identity: {expr: "object.spec.?providerID"}
apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata:
  name: node-labels
spec:
  target:
    kinds: [Node]
  preserve:
    labels: ["*"]
    identity: name
    for: 168h
    # What a kubelet, a cloud or a provisioner sets, it sets again if it still holds.
    exclude:
      - kubernetes.io/hostname
      - kubernetes.io/os
      - kubernetes.io/arch
      - beta.kubernetes.io/*
      - failure-domain.beta.kubernetes.io/*
      - topology.*/*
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
    # This covers the kubelet's --node-labels. Cluster API writes to Nodes as "manager".
    excludeManagers: [kubelet, k3s, kube-controller-manager, "*cloud*manager*", karpenter, nfd-master, manager]
