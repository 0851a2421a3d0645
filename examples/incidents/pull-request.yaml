apiVersion: v1
kind: Node
metadata: {name: gpu-1}
---
apiVersion: v1
kind: Node
metadata: {name: gpu-2}
---
apiVersion: v1
kind: Node
metadata: {name: gpu-3}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: fluentd, namespace: default}
spec:
  selector: {matchLabels: {app: fluentd}}
  template:
    metadata:
      labels: {app: fluentd}
    spec:
      nodeSelector: {logging-infra-fluentd: "true"}
      containers: [{name: fluentd, image: example.com/fluentd}]
