# A kubelet may not give its own Node a node-role label, so the role is lost
# whenever the Node registers anew. It may set node.kubernetes.io/role: start it
# with --node-labels=node.kubernetes.io/role=worker, and these put the role back.
#
# This takes the kubelet's word for it. That is why there is no policy for the
# control-plane role; select those Nodes by name.
apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata:
  name: node-role-worker
spec:
  target:
    kinds: [Node]
    selector: node.kubernetes.io/role=worker
  labels:
    node-role.kubernetes.io/worker: ""
  mode: fill
---
apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata:
  name: node-role-compute
spec:
  target:
    kinds: [Node]
    selector: node.kubernetes.io/role=compute
  labels:
    node-role.kubernetes.io/compute: ""
  mode: fill
---
apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata:
  name: node-role-infra
spec:
  target:
    kinds: [Node]
    selector: node.kubernetes.io/role=infra
  labels:
    node-role.kubernetes.io/infra: ""
  mode: fill
