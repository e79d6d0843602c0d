{{- if and .Values.existingSecret .Values.cluster.add }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "refloat.name" . }}-add-cluster
  labels: {{- include "refloat.labels" . | nindent 4 }}
  annotations:
    # Afterwards, since it signs in as the service account that the release creates.
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata: {{- include "refloat.podMetadata" (dict "root" . "component" "add-cluster") | nindent 6 }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ include "refloat.name" . }}
      {{- include "refloat.pod" (dict "root" .) | nindent 6 }}
      containers:
        - name: add-cluster
          args: {{- include "refloat.addCluster" . | nindent 12 }}
          {{- include "refloat.container" (dict "root" .) | nindent 10 }}
          resources: {{ toJson .Values.jobs.resources }}
{{- end }}
