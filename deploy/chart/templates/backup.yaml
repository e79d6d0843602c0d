{{- if (.Values.backup).enabled }}
{{- $given := dict "root" . "backups" (required "Set backup.existingClaim to a claim of yours, for the backups." .Values.backup.existingClaim) }}
{{- if not .Values.existingSecret }}
{{- /* The data's volume can be mounted on one node only. */}}
{{- $labels := merge (dict "app.kubernetes.io/component" "serve") (include "refloat.selector" . | fromYaml) }}
{{- $beside := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" (dict "matchLabels" $labels) }}
{{- $_ := set $given "affinity" (dict "podAffinity" (dict "requiredDuringSchedulingIgnoredDuringExecution" (list $beside))) }}
{{- end }}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- /* A CronJob's name has at most 52 characters. */}}
  name: {{ include "refloat.name" . | trunc 45 | trimSuffix "-" }}-backup
  labels: {{- include "refloat.labels" . | nindent 4 }}
spec:
  schedule: {{ .Values.backup.schedule | quote }}
  suspend: {{ .Values.maintenance }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      # One that never starts would otherwise hold back all later ones.
      activeDeadlineSeconds: 7200
      template:
        metadata: {{- include "refloat.podMetadata" (dict "root" . "component" "backup") | nindent 10 }}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          {{- include "refloat.pod" $given | nindent 10 }}
          containers:
            - name: backup
              # Old files go only after a new one is whole, and only those that this job named.
              command:
                - sh
                - -ec
                - |
                  prefix=/backups/{{ include "refloat.name" . }}
                  refloat backup {{ if .Values.backup.withKeys }}--with-keys {{ end }}"$prefix-$(date -u +%Y%m%dT%H%M%SZ).backup"
                  ls "$prefix"-????????T??????Z.backup | head -n -{{ int .Values.backup.keep }} | xargs -r rm -v
              {{- include "refloat.container" $given | nindent 14 }}
              resources: {{ toJson .Values.jobs.resources }}
{{- end }}
