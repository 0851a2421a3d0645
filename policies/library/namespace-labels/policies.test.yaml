apiVersion: metadrift.dev/v1
kind: MetadataPolicyTest
metadata:
  name: workloads get their Namespace's team and cost labels
spec:
  objects:
    - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: payments, cost-center: 0120, cost.example.com/unit: eu, other: x}}}
    - {apiVersion: v1, kind: Namespace, metadata: {name: kube-system, labels: {team: platform}}}
    - {apiVersion: apps/v1, kind: Deployment, metadata: {name: checkout, namespace: shop}}
    - {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: kube-proxy, namespace: kube-system}}
  expect:
    - {object: Deployment/shop/checkout, labels: {team: payments, cost-center: "0120", cost.example.com/unit: eu}}
    - {object: DaemonSet/kube-system/kube-proxy, labels: {}}
