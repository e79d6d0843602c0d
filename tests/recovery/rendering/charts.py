"""A chart with what real ones have: subcharts, an alias, a library, checksums and `lookup`."""

import yaml

LIBRARY = '{{- define "common.labels" -}}\ntier: {{ .Chart.Name }}\n{{- end }}\n'
CACHE = """
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Chart.Name }}
  labels: {{- include "common.labels" . | nindent 4 }}
data:
  size: {{ .Values.size | quote }}
  region: {{ .Values.global.region | quote }}
"""
SETTINGS = """
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  port: {{ .Values.port | quote }}
  limit: "{{ .Values.limit }}"
  greeting: {{ tpl .Values.greeting . | quote }}
  debug: {{ .Values.debug | quote }}
"""
LOGIN = """
{{- $live := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata:
  name: login
data:
  password: {{ dig "data" "password" (randAlphaNum 20 | b64enc) $live }}
  token: {{ .Values.auth.token | b64enc | quote }}
"""
WORKLOAD = """
apiVersion: apps/v1
kind: Deployment
metadata:
  name: NAME
spec:
  selector: {matchLabels: {app: NAME}}
  template:
    metadata:
      labels: {app: NAME}
      annotations: {ANNOTATION}
    spec:
      containers:
      - name: NAME
        image: example.invalid/NAME:{{ .Values.tag }}
"""
PORTS = """\
        ports: [{containerPort: {{ .Values.port }}}]
        env: [{name: PORT, value: {{ .Values.port | quote }}}]
"""
CHECKSUM = 'checksum: "{{ include (print $.Template.BasePath `/settings.yaml`) . | sha256sum }}"'
HOOK = """
apiVersion: v1
kind: ConfigMap
metadata:
  name: migrate-{{ .Release.Revision }}
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
data:
  port: {{ .Values.port | quote }}
  upgrade: {{ .Release.IsUpgrade | quote }}
"""
DEFAULTS = {
    "port": 5432,
    "tag": "v1",
    "limit": 10,
    "greeting": "hello",
    "debug": False,
    "auth": {"token": "none"},
    "global": {"region": "north"},
    "extra": {"enabled": False},
}
SCHEMA = '{"properties": {"port": {"type": "integer"}}}'


def workload(name, annotation=""):
    return WORKLOAD.replace("NAME", name).replace("ANNOTATION", annotation)


def write_shop(app, version="1.0.0", *, subcharts=True, files=None, **defaults):
    about = {"apiVersion": "v2", "name": "app", "version": version, "appVersion": version}
    own = {
        "values.yaml": yaml.safe_dump(DEFAULTS | defaults),
        "values.schema.json": SCHEMA,
        "templates/settings.yaml": SETTINGS,
        "templates/login.yaml": LOGIN,
        "templates/hook.yaml": HOOK,
        "templates/worker.yaml": workload("worker"),
    }
    if subcharts:
        cache = {"name": "cache", "version": "1.0.0"}
        about["dependencies"] = [
            {"name": "common", "version": "1.0.0"},
            cache | {"alias": "sessions"},
            cache | {"alias": "extra", "condition": "extra.enabled"},
        ]
        own |= {
            "charts/common/Chart.yaml": "{apiVersion: v2, name: common, version: 1.0.0, "
            "type: library}",
            "charts/common/templates/_labels.tpl": LIBRARY,
            "charts/cache/Chart.yaml": "{apiVersion: v2, name: cache, version: 1.0.0}",
            "charts/cache/values.yaml": "size: 64",
            "charts/cache/templates/cache.yaml": CACHE,
        }
    own["Chart.yaml"] = yaml.safe_dump(about)
    return app.chart(version, workload("web", CHECKSUM) + PORTS, files=own | (files or {}))
