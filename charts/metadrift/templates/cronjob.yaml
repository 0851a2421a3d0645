{{- if eq .Values.mode "cronjob" -}}
apiVersion: batch/v1
kind: CronJob
{{- include "metadrift.metadata" (list . "")}}
spec:
  schedule: {{toJson .Values.schedule}}
  timeZone: {{toJson .Values.timeZone}}
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 300
  jobTemplate:
    spec:
      activeDeadlineSeconds: 3600 # Else a run that hangs would stop all later ones.
      backoffLimit: 0 # The next run is the retry.
      template:
        {{- include "metadrift.pod" . | nindent 8}}
{{- end}}
