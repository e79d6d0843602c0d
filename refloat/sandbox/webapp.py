"""A chart like the ones teams write, with values, a config file and notes, for the demo."""

from typing import Any

import yaml

from refloat.sandbox.app import App

HELPERS = """\
{{- define "selector" -}}
{{ .Values.nameLabel }}: {{ .Release.Name }}
{{- end }}

{{- define "metadata" -}}
name: {{ .Release.Name }}
labels:
  {{- include "selector" . | nindent 2 }}
  helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
  {{- range $key, $value := .Values.labels }}
  {{ $key }}: {{ $value }}
  {{- end }}
{{- end }}
"""

CONFIG = """\
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "metadata" . | nindent 2 }}
{{- if .Values.immutableConfig }}
immutable: true
{{- end }}
data:
  application.yaml: |
    server:
      port: 8080
      readTimeout: {{ .Values.timeout }}
      shutdownGrace: 20s
    database:
      host: postgres.{{ .Release.Namespace }}.svc
      name: {{ .Release.Name }}
      poolSize: {{ .Values.poolSize }}
    cache:
      enabled: true
      ttl: 5m
    logging:
      format: json
      level: info
"""

CREDENTIALS = """\
apiVersion: v1
kind: Secret
metadata:
  {{- include "metadata" . | nindent 2 }}
stringData:
  DATABASE_PASSWORD: {{ .Values.databasePassword | quote }}
"""

SERVICE = """\
apiVersion: v1
kind: Service
metadata:
  {{- include "metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "selector" . | nindent 4 }}
  ports:
    - name: http
      port: 80
      targetPort: http
"""

DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- with .Values.strategy }}
  strategy:
    type: {{ . }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "selector" . | nindent 8 }}
    spec:
      containers:
        - name: {{ .Release.Name }}
          image: example.invalid/{{ .Release.Name }}:{{ or .Values.image.tag .Chart.AppVersion }}
          ports:
            - name: http
              containerPort: 8080
          envFrom:
            - secretRef:
                name: {{ .Release.Name }}
          readinessProbe:
            httpGet:
              path: /ready
              port: http
          resources:
            requests:
              cpu: 250m
              memory: {{ .Values.memory }}
          volumeMounts:
            - name: config
              mountPath: /etc/app
      volumes:
        - name: config
          configMap:
            name: {{ .Release.Name }}
"""

NOTES = "{{ .Release.Name }} answers at http://{{ .Release.Name }}.{{ .Release.Namespace }}.svc\n"

DEFAULTS = {
    "nameLabel": "app",
    "labels": {},
    "replicas": 2,
    "strategy": "",
    "image": {"tag": ""},
    "memory": "256Mi",
    "timeout": "30s",
    "poolSize": 10,
    "immutableConfig": False,
}


CACHE = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-cache
data:
  maxmemory: {{ .Values.size }}
"""


def webapp(app: App, version: str, **values: Any) -> list[str]:
    """Writes the chart, and returns the flags that deploy it with these values.

    Values for `cache` give it that subchart.
    """
    files = {
        "values.yaml": yaml.safe_dump(DEFAULTS),
        "templates/_helpers.tpl": HELPERS,
        "templates/configmap.yaml": CONFIG,
        "templates/secret.yaml": CREDENTIALS,
        "templates/service.yaml": SERVICE,
        "templates/deployment.yaml": DEPLOYMENT,
        "templates/NOTES.txt": NOTES,
    }
    if "cache" in values:
        files["charts/cache/Chart.yaml"] = "{apiVersion: v2, name: cache, version: 1.0.0}"
        files["charts/cache/values.yaml"] = "size: 64mb"
        files["charts/cache/templates/configmap.yaml"] = CACHE
    app.chart(version, files=files)
    chosen = app.folder / "values.yaml"
    chosen.write_text(yaml.safe_dump({"databasePassword": "only-for-the-demo", **values}))
    return [f"--values={chosen}"]
