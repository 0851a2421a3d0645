{{- if eq .Values.mode "daemon"}}
{{- $name := include "metadrift.name" .}}
{{- $labels := include "metadrift.labels" .}}
{{- $metadata := include "metadrift.metadata" (list . "")}}
{{- $marks := dig "metadata" "annotations" dict (lookup "v1" "ConfigMap" .Release.Namespace (print $name "-state"))}}
{{- if and (eq (get $marks "meta.helm.sh/release-name") .Release.Name) (not (hasKey $marks "helm.sh/resource-policy"))}}
---
# The state is the daemon's own. A release that has it names it once more, so that Helm does not delete it.
apiVersion: v1
kind: ConfigMap
{{- include "metadrift.metadata" (list . "-state")}}
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: "Prune=false,Delete=false"
    argocd.argoproj.io/compare-options: IgnoreExtraneous
{{- end}}
---
# The daemon creates its state and its Lease, by an apply. The rules allow no others.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{- include "metadrift.metadata" (list . "-state")}}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{$name}}-state]
    verbs: [get, list, watch, create, update, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{$name}}]
    verbs: [get, create, update, patch]
---
{{- include "metadrift.binding" (list . "-state")}}
{{- if .Values.metrics.service}}
---
apiVersion: v1
kind: Service
{{- $metadata}}
spec:
  clusterIP: None
  publishNotReadyAddresses: true # A replica that is not ready has the metrics that say why.
  selector: {{$labels}}
  ports:
    - {name: http, port: 8080, targetPort: http}
{{- end}}
{{- if or .Values.metrics.serviceMonitor .Values.metrics.serviceMonitorLabels}}
{{- if not .Values.metrics.service}}{{fail "metrics.serviceMonitor needs metrics.service"}}{{end}}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{$name}}
  namespace: {{quote .Release.Namespace}}
  labels: {{merge (fromYaml $labels) (default dict .Values.metrics.serviceMonitorLabels) | toJson}}
spec:
  selector: {matchLabels: {{$labels}}}
  endpoints: [{port: http}]
{{- end}}
{{- if .Values.podDisruptionBudget}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{- $metadata}}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # Else a daemon that cannot start would block a drain.
  selector: {matchLabels: {{$labels}}}
{{- end}}
---
apiVersion: apps/v1
kind: Deployment
{{- $metadata}}
spec:
  replicas: {{.Values.replicas}}
  selector: {matchLabels: {{$labels}}}
  template:
    {{- include "metadrift.pod" . | nindent 4}}
{{- end}}
