{{- if .Values.cluster.add }}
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
      {{- include "refloat.pod" . | nindent 6 }}
      containers:
        - name: add-cluster
          args:
            - cluster
            - add
            - --in-cluster
            - --update
            {{- if .Values.cluster.impersonate }}
            - {{ printf "--impersonate=%s" .Values.cluster.impersonationPrefix | quote }}
            {{- else }}
            - --no-impersonate
            {{- end }}
            {{- if .Values.cluster.force }}
            - --force
            {{- end }}
            - {{ printf "--name=%s" .Values.cluster.name | quote }}
            - --storage-driver={{ .Values.cluster.storageDriver }}
            {{- range .Values.cluster.namespaces }}
            - {{ printf "--namespace=%s" . | quote }}
            {{- else }}
            - --all-namespaces
            {{- end }}
          {{- include "refloat.container" . | nindent 10 }}
          resources: {{ toJson .Values.jobs.resources }}
{{- end }}
