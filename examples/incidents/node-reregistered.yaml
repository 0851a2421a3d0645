apiVersion: v1
kind: Node
metadata:
  name: worker-1
  labels:
    kubernetes.io/hostname: worker-1
    node-role.kubernetes.io/compute: ""
    logging-infra-fluentd: "true"
    environment: demo
