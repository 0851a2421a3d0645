# A Namespace's team and cost labels, on the workloads in it. Pod templates are
# never written, so nothing restarts; add Pod to kinds to label Pods too.
apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata:
  name: namespace-labels
spec:
  target:
    kinds: [Deployment.apps, StatefulSet.apps, DaemonSet.apps, CronJob.batch, Job.batch]
    exclude:
      namespaces: ["kube-*"]
  copy:
    from: namespaceObject.metadata
    labels: [team, cost-center, "cost.*/*"]
    prune: true
