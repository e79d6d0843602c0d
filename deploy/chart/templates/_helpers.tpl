{{- define "refloat.name" -}}
{{- ternary .Release.Name (printf "%s-refloat" .Release.Name) (contains "refloat" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{/* For objects outside the release's namespace, where two installations could collide. */}}
{{- define "refloat.globalName" -}}
{{ .Release.Namespace }}:{{ include "refloat.name" . }}
{{- end -}}

{{- define "refloat.selector" -}}
app.kubernetes.io/name: refloat
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "refloat.labels" -}}
{{ include "refloat.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "refloat.podMetadata" -}}
labels:
  {{- include "refloat.labels" .root | nindent 2 }}
  app.kubernetes.io/component: {{ .component }}
  {{- with .root.Values.podLabels }}{{ toYaml . | nindent 2 }}{{ end }}
{{- with .root.Values.podAnnotations }}
annotations: {{ toJson . }}
{{- end }}
{{- end -}}

{{/* The components that run for good, as JSON. "serve" is the one pod that does everything. */}}
{{- define "refloat.components" -}}
{{ ternary (list "serve") (list "web" "mirror" "worker") (empty .Values.existingSecret) | toJson }}
{{- end -}}

{{- define "refloat.webComponent" -}}
{{ include "refloat.components" . | fromJsonArray | first }}
{{- end -}}

{{/* Without publicUrl, it is where the notes' port-forward leads. */}}
{{- define "refloat.url" -}}
{{- if .Values.ingress.enabled -}}
{{ required "Set publicUrl to where people reach Refloat: the Ingress takes its host from it." .Values.publicUrl }}
{{- else -}}
{{ .Values.publicUrl | default "http://localhost:8000" }}
{{- end -}}
{{- end -}}

{{- define "refloat.dataClaim" -}}
{{ .Values.persistence.existingClaim | default (printf "%s-data" (include "refloat.name" .)) }}
{{- end -}}

{{/* Several pods share no volume, so a ConfigMap keeps their audit checkpoint. It needs a role. */}}
{{- define "refloat.checkpoint" -}}
{{- if and .Values.existingSecret (ne .Values.rbac.mode "none") -}}
{{ include "refloat.name" . }}-checkpoint
{{- end -}}
{{- end -}}

{{/* Takes root, and may take affinity and the name of a claim for backups. */}}
{{- define "refloat.pod" -}}
{{- $values := .root.Values -}}
# A Service named refloat would otherwise put REFLOAT_ variables of its own into each pod.
enableServiceLinks: false
securityContext: {{ toJson $values.podSecurityContext }}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- range $key := list "nodeSelector" "tolerations" "affinity" }}
{{- with get $ $key | default (get $values $key) }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
volumes:
  - {name: tmp, emptyDir: {}}
  {{- if not $values.existingSecret }}
  - name: data
    persistentVolumeClaim: {claimName: {{ include "refloat.dataClaim" .root | quote }}}
  {{- end }}
  {{- with .backups }}
  - name: backups
    persistentVolumeClaim: {claimName: {{ . | quote }}}
  {{- end }}
  {{- with $values.volumes }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end -}}

{{/* The settings that are plain values, as JSON. Those in .Values.settings win. */}}
{{- define "refloat.settings" -}}
{{- /* A folder of its own on the volume, whose top others may write to. */ -}}
{{- $data := ternary "/data/refloat" "/tmp/refloat" (empty .Values.existingSecret) -}}
{{- $all := dict "REFLOAT_PUBLIC_URL" (include "refloat.url" .) "REFLOAT_DATA_DIR" $data "REFLOAT_LOG_FORMAT" "json" "HOME" "/tmp" -}}
{{- $_ := set $all "REFLOAT_OWN_RELEASE" (printf "%s/%s" .Release.Namespace .Release.Name) -}}
{{- if and .Values.cluster.add (ne .Values.rbac.mode "none") -}}
{{- $_ := set $all "REFLOAT_CHART_RBAC_MODE" .Values.rbac.mode -}}
{{- $_ := set $all "REFLOAT_CHART_NAMESPACES" (join "," .Values.cluster.namespaces) -}}
{{- end -}}
{{- with include "refloat.checkpoint" . -}}
{{- $_ := set $all "REFLOAT_AUDIT_CONFIGMAP" . -}}
{{- end -}}
{{- if .Values.ingress.enabled -}}
{{- $_ := set $all "REFLOAT_PROXY_COUNT" 1 -}}
{{- end -}}
{{- mergeOverwrite $all .Values.settings | toJson -}}
{{- end -}}

{{/* Takes root, and may take the name of a claim for backups. */}}
{{- define "refloat.container" -}}
{{- $values := .root.Values -}}
{{- $repository := required "Set image.repository to an image built from deploy/Dockerfile." $values.image.repository -}}
image: {{ printf "%s:%v" $repository ($values.image.tag | default .root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- with compact (list $values.existingSecret $values.settingsSecret) }}
envFrom:
  {{- range . }}
  - secretRef: {name: {{ . | quote }}}
  {{- end }}
{{- end }}
env:
  {{- range $name, $value := include "refloat.settings" .root | fromJson }}
  - name: {{ $name | quote }}
    {{- /* Through JSON, since Go would print 1000000 as 1e+06. */}}
    value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
  {{- end }}
  - name: REFLOAT_OWN_POD_UID
    valueFrom: {fieldRef: {fieldPath: metadata.uid}}
  {{- if $values.existingSecret }}
  {{- /* Named one by one: without any of them a pod would start on a private default. */}}
  {{- range list "DATABASE_URL" "BROKER_URL" "SIGNING_KEY" "ENCRYPTION_KEYS" }}
  - name: REFLOAT_{{ . }}
    valueFrom:
      secretKeyRef: {name: {{ $values.existingSecret | quote }}, key: REFLOAT_{{ . }}}
  {{- end }}
  {{- end }}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- if not $values.existingSecret }}
  - {name: data, mountPath: /data}
  {{- end }}
  {{- if .backups }}
  - {name: backups, mountPath: /backups}
  {{- end }}
  {{- with $values.volumeMounts }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end -}}

{{- define "refloat.probes" -}}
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
{{- end -}}

{{- define "refloat.addCluster" -}}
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
{{- if and .Values.cluster.namespaces (or .Values.rbac.clusterRules (eq .Values.rbac.mode "none")) }}
- --cluster-scoped
{{- else }}
- --no-cluster-scoped
{{- end }}
{{- end -}}
