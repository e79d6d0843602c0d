{{- if .Values.existingSecret }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "refloat.name" . }}-migrate
  labels: {{- include "refloat.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata: {{- include "refloat.podMetadata" (dict "root" . "component" "migrate") | nindent 6 }}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      {{- include "refloat.pod" (dict "root" .) | nindent 6 }}
      containers:
        - name: migrate
          args: [migrate]
          {{- include "refloat.container" (dict "root" .) | nindent 10 }}
          resources: {{ toJson .Values.jobs.resources }}
{{- end }}
