{{- $v := .Values}}
{{- $name := include "metadrift.name" .}}
{{- $role := ternary "ClusterRole" "Role" (empty $v.tenant)}}
{{- if not $v.rules}}
{{- $_ := required "set rules; metadrift manifests SOURCE -o helm-values derives them from your policies" ""}}
{{- end -}}
apiVersion: v1
kind: ServiceAccount
{{- include "metadrift.metadata" (list . "")}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{$role}}
metadata:
  name: {{$name}}
  {{- with $v.tenant}}
  namespace: {{quote .}}
  {{- end}}
  labels: {{include "metadrift.labels" .}}
rules: {{toJson $v.rules}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{$role}}Binding
metadata:
  name: {{$name}}
  {{- with $v.tenant}}
  namespace: {{quote .}}
  {{- end}}
  labels: {{include "metadrift.labels" .}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{$role}}, name: {{$name}}}
{{- include "metadrift.subjects" .}}
{{- if or (ne $v.mode "read-only") $v.readLedger}}
---
# The ledger's ConfigMaps are created as they are needed, so they outlast the release. The rule allows no others.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{- include "metadrift.metadata" (list . "-ledger")}}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: {{ternary "[get]" "[get, create, update, patch]" (eq $v.mode "read-only")}}
    resourceNames:
      {{- $install := include "metadrift.installName" .}}
      {{- range until 32}}
      - {{printf "%s-ledger-%02d" $install .}}
      {{- end}}
      {{- range until 16}}
      - {{printf "%s-ledger-values-%02d" $install .}}
      {{- end}}
  {{- if eq $v.mode "cronjob"}}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{$install}}-state] # for the pauses
    verbs: [get]
  {{- end}}
---
{{- include "metadrift.binding" (list . "-ledger")}}
{{- end}}
