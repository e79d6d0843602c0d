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

{{- define "refloat.pod" -}}
# A Service named refloat would otherwise put REFLOAT_ variables of its own into each pod.
enableServiceLinks: false
securityContext: {{ toJson .Values.podSecurityContext }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- range $key := list "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
volumes:
  - {name: tmp, emptyDir: {}}
  {{- with .Values.volumes }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end -}}

{{- define "refloat.container" -}}
{{- $repository := required "Set image.repository to an image built from deploy/Dockerfile." .Values.image.repository -}}
{{- $secret := required "Set existingSecret to the Secret that holds the database, the broker and the keys." .Values.existingSecret -}}
{{- $url := required "Set publicUrl to where people reach Refloat." .Values.publicUrl -}}
image: {{ printf "%s:%v" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
envFrom:
  - secretRef: {name: {{ $secret | quote }}}
env:
  {{- $defaults := dict "REFLOAT_PUBLIC_URL" $url "REFLOAT_DATA_DIR" "/tmp/refloat" "REFLOAT_LOG_FORMAT" "json" "HOME" "/tmp" }}
  {{- range $name, $value := mergeOverwrite $defaults .Values.settings }}
  - name: {{ $name | quote }}
    {{- /* Through JSON, since Go would print 1000000 as 1e+06. */}}
    value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
  {{- end }}
  {{- /* Named one by one: without any of them a pod would start on a private default. */}}
  {{- range list "DATABASE_URL" "BROKER_URL" "SIGNING_KEY" "ENCRYPTION_KEYS" }}
  - name: REFLOAT_{{ . }}
    valueFrom:
      secretKeyRef: {name: {{ $secret | quote }}, key: REFLOAT_{{ . }}}
  {{- end }}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- with .Values.volumeMounts }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end -}}
