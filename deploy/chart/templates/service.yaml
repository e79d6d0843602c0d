apiVersion: v1
kind: Service
metadata:
  name: {{ include "refloat.name" . }}
  labels: {{- include "refloat.labels" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "refloat.selector" . | nindent 4 }}
    app.kubernetes.io/component: {{ include "refloat.webComponent" . }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
