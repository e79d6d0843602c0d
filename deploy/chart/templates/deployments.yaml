{{- if .Values.existingSecret }}
{{- range $component := include "refloat.components" . | fromJsonArray }}
{{- $own := get $.Values $component }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "refloat.name" $ }}-{{ $component }}
  labels: {{- include "refloat.labels" $ | nindent 4 }}
spec:
  replicas: {{ $own.replicas }}
  selector:
    matchLabels:
      {{- include "refloat.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $component }}
  template:
    metadata: {{- include "refloat.podMetadata" (dict "root" $ "component" $component) | nindent 6 }}
    spec:
      serviceAccountName: {{ include "refloat.name" $ }}
      {{- include "refloat.pod" (dict "root" $) | nindent 6 }}
      containers:
        - name: {{ $component }}
          args: [{{ $component }}, --bind, "0.0.0.0:8000"]
          {{- include "refloat.container" (dict "root" $) | nindent 10 }}
          resources: {{ toJson $own.resources }}
          {{- include "refloat.probes" $ | nindent 10 }}
{{- end }}
{{- end }}
