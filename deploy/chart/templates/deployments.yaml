{{- range $component := list "web" "mirror" "worker" }}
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
      {{- include "refloat.pod" $ | nindent 6 }}
      containers:
        - name: {{ $component }}
          args: [{{ $component }}, --bind, "0.0.0.0:8000"]
          {{- include "refloat.container" $ | nindent 10 }}
          resources: {{ toJson $own.resources }}
          ports:
            - {name: http, containerPort: 8000}
          # It answers only once the database is there and migrated.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
{{- end }}
