{{- if not .Values.existingSecret }}
{{- if lookup "apps/v1" "Deployment" .Release.Namespace (printf "%s-web" (include "refloat.name" .)) }}
{{- fail "This Refloat runs as several pods, and one pod would start without their data. Set existingSecret." }}
{{- end }}
{{- $given := dict "root" . "backups" (and .Values.maintenance .Values.backup.existingClaim) }}
{{- if not .Values.persistence.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "refloat.dataClaim" . }}
  labels: {{- include "refloat.labels" . | nindent 4 }}
  annotations:
    # It holds the database, the audit checkpoint and the only copy of the keys.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ . | quote }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.persistence.size | quote }}}
{{- end }}
---
# Not a Deployment, which would start a second pod on the same files while the first one ends.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "refloat.name" . }}
  labels: {{- include "refloat.labels" . | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ include "refloat.name" . }}
  # Or a pod that never became ready would not be replaced by the upgrade that corrects it.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "refloat.selector" . | nindent 6 }}
      app.kubernetes.io/component: serve
  template:
    metadata: {{- include "refloat.podMetadata" (dict "root" . "component" "serve") | nindent 6 }}
    spec:
      serviceAccountName: {{ include "refloat.name" . }}
      # Given a token, `serve` would follow this cluster unasked.
      automountServiceAccountToken: {{ .Values.cluster.add }}
      {{- include "refloat.pod" $given | nindent 6 }}
      {{- if and .Values.cluster.add (not .Values.maintenance) }}
      initContainers:
        - name: add-cluster
          args: {{- include "refloat.addCluster" . | nindent 12 }}
          {{- include "refloat.container" $given | nindent 10 }}
          resources: {{ toJson .Values.serve.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
      {{- end }}
      containers:
        - name: serve
          {{- if .Values.maintenance }}
          command: [sh, -c, "trap exit TERM; sleep infinity & wait"]
          {{- else }}
          # More people can read a pod's log than should become Refloat's admin.
          args: [serve, --bind, "0.0.0.0:8000", --no-admin-link]
          {{- include "refloat.probes" . | nindent 10 }}
          {{- end }}
          {{- include "refloat.container" $given | nindent 10 }}
          resources: {{ toJson .Values.serve.resources }}
{{- else if .Values.maintenance }}
{{- fail "maintenance is for the one pod. With existingSecret, set maintenance=false." }}
{{- else }}
{{- with lookup "apps/v1" "StatefulSet" .Release.Namespace (include "refloat.name" .) }}
{{- if not (first .spec.template.spec.containers).command }}
{{- fail "This Refloat runs as one pod, and several pods would start without its data. Upgrade with maintenance=true and move the data first: see docs/production.md." }}
{{- end }}
{{- end }}
{{- end }}
