{{- define "metadrift.args"}}
{{- $v := .Values}}
{{- $source := default "/etc/metadrift/policies" $v.source.url}}
{{- $args := list "sync" $source}}
{{- if eq $v.mode "daemon"}}{{$args = list "run" $source "--leader-elect" "--listen=:8080"}}{{end}}
{{- $args = append $args (print "--state-namespace=" .Release.Namespace)}}
{{- with $v.source.ref}}{{$args = append $args (print "--ref=" .)}}{{end}}
{{- with $v.source.path}}{{$args = append $args (print "--path=" .)}}{{end}}
{{- with $v.tenant}}{{$args = append $args (print "--namespace=" .)}}{{end}}
{{- with $v.fieldManager}}{{$args = append $args (print "--field-manager=" .)}}{{end}}
{{- /* The kubelet expands $(NAME). */}}
{{- concat $args $v.args | toJson | replace "$" "$$"}}
{{- end}}

{{- define "metadrift.pod"}}
{{- $v := .Values}}
{{- $name := include "metadrift.name" .}}
{{- $_ := required "set source.url, or policies" (default $v.policies $v.source.url) -}}
metadata:
  labels: {{include "metadrift.labels" .}}
  {{- if and (eq $v.mode "daemon") $v.metrics.scrapeAnnotations}}
  annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
  {{- end}}
spec:
  serviceAccountName: {{$name}}
  enableServiceLinks: false
  {{- $tolerations := default (list) $v.tolerations}}
  {{- range $key := list "metadrift.dev/uninitialized" "startup-taint.cluster-autoscaler.kubernetes.io/metadrift"}}
  {{- $tolerations = append $tolerations (dict "key" $key "operator" "Exists")}}
  {{- end}}
  tolerations: {{toJson $tolerations}}
  {{- range $field := list "nodeSelector" "priorityClassName" "imagePullSecrets"}}
  {{- with get $v $field}}
  {{$field}}: {{toJson .}}
  {{- end}}
  {{- end}}
  {{- if eq $v.mode "cronjob"}}
  restartPolicy: Never
  {{- else}}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector: {matchLabels: {{include "metadrift.labels" .}}}
  {{- end}}
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: metadrift
      image: {{required "set image: build the Dockerfile, and push it to your registry" $v.image | toJson}}
      args: {{include "metadrift.args" .}}
      {{- if eq $v.mode "daemon"}}
      ports:
        - {name: http, containerPort: 8080}
      livenessProbe:
        httpGet: {path: /healthz, port: http}
        timeoutSeconds: 5
      readinessProbe:
        httpGet: {path: /readyz, port: http}
        periodSeconds: 5
      {{- end}}
      env:
        - name: GOMEMLIMIT # Near the limit, collect garbage more often rather than be killed.
          valueFrom: {resourceFieldRef: {resource: limits.memory}}
      resources: {{toJson $v.resources}}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        - {name: source, mountPath: /etc/metadrift/{{if $v.source.url}}git{{else}}policies{{end}}, readOnly: true}
  volumes:
    - {name: tmp, emptyDir: {}}
    - name: source
      {{- if $v.source.url}}
      secret: {secretName: {{default (print $name "-git") $v.gitSecret.name | toJson}}, optional: {{not $v.gitSecret.required}}}
      {{- else}}
      configMap: {name: {{$name}}-policies}
      {{- end}}
{{- end}}
