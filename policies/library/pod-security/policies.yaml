# Reports Namespaces that Pod Security admission does not cover. It writes
# nothing: a level that is too strict stops new Pods from starting.
apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata:
  name: pod-security
spec:
  target:
    kinds: [Namespace]
    exclude:
      names: ["kube-*"]
  labels:
    pod-security.kubernetes.io/warn: restricted
  require:
    labels: [pod-security.kubernetes.io/enforce]
  mode: audit
