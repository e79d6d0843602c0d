{{- if (.Values.serviceMonitor).enabled }}
{{- $secret := .Values.settingsSecret | default .Values.existingSecret | required "serviceMonitor needs a token. Put REFLOAT_METRICS_TOKEN into a Secret, and set settingsSecret to its name." }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "refloat.name" . }}
  labels:
    {{- include "refloat.labels" . | nindent 4 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "refloat.selector" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval | quote }}
      # Refloat's label `cluster` names the cluster that it follows, not the one that it runs in.
      honorLabels: true
      authorization:
        credentials: {name: {{ $secret | quote }}, key: REFLOAT_METRICS_TOKEN}
{{- end }}
{{- if (.Values.prometheusRule).enabled }}
{{- $own := printf "namespace=%q, service=%q" .Release.Namespace (include "refloat.name" .) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "refloat.name" . }}
  labels:
    {{- include "refloat.labels" . | nindent 4 }}
    {{- with .Values.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  groups:
    - name: refloat
      # Every web pod reports the same figures, hence `max`.
      rules:
        - alert: RefloatMirrorBehind
          expr: max by (namespace, cluster) (refloat_mirror_lag_seconds{ {{- $own -}} }) > 120
          # The lag is infinite until a new cluster has been read once.
          for: 2m
          labels: {severity: warning}
          annotations:
            summary: Refloat's view of cluster {{ "{{ $labels.cluster }}" }} is out of date.
            description: Its Clusters page says why.
        - alert: RefloatPlansNotStarting
          expr: max by (namespace) (refloat_plans{ {{- $own -}} , state="queued"}) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Approved plans have not started for five minutes.
            description: There is no worker or no broker, or a freeze is on.
{{- end }}
