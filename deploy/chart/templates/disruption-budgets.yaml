{{- if (.Values.podDisruptionBudget).enabled }}
{{- range $component := include "refloat.components" . | fromJsonArray }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "refloat.name" $ }}-{{ $component }}
  labels: {{- include "refloat.labels" $ | nindent 4 }}
spec:
  # Unlike minAvailable, this never blocks a drain where there is only one pod.
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "refloat.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $component }}
{{- end }}
{{- end }}
