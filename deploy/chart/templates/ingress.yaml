{{- if .Values.ingress.enabled }}
{{- $host := (urlParse (include "refloat.url" .)).hostname }}
{{- /* The largest request that Refloat takes. Both nginx controllers would stop at 1 MiB. */}}
{{- $sizes := dict "nginx.ingress.kubernetes.io/proxy-body-size" "17m" "nginx.org/client-max-body-size" "17m" }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "refloat.name" . }}
  labels: {{- include "refloat.labels" . | nindent 4 }}
  annotations: {{ mergeOverwrite $sizes (.Values.ingress.annotations | default dict) | toJson }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - {hosts: [{{ $host | quote }}], secretName: {{ . | quote }}}
  {{- end }}
  rules:
    - host: {{ $host | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "refloat.name" . }}, port: {name: http}}
{{- end }}
