{{- $name := include "refloat.globalName" . }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" (include "refloat.name" .) "namespace" .Release.Namespace) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "refloat.name" . }}
  labels: {{- include "refloat.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
{{- if and .Values.cluster.add (ne .Values.rbac.mode "none") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "refloat.labels" . | nindent 4 }}
rules:
  {{- if eq .Values.rbac.mode "recovery" }}
  # A chart may hold any kind, so a recovery may have to write any kind.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [get, list, watch, create, update, patch, delete]
  {{- if .Values.rbac.escalate }}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, clusterroles]
    verbs: [bind, escalate]
  {{- end }}
  {{- else }}
  # A release's condition needs `watch` on services, persistentvolumeclaims, apps and
  # discovery.k8s.io, and on the groups of its custom resources (rbac.readGroups).
  # Spelt out: `get` on every core resource would include pods/exec and nodes/proxy.
  - apiGroups: [""]
    resources:
      - configmaps
      - endpoints
      - events
      - limitranges
      - namespaces
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - pods/log
      - podtemplates
      - replicationcontrollers
      - resourcequotas
      - secrets
      - serviceaccounts
      - services
    verbs: [get, list, watch]
  - apiGroups:
      - admissionregistration.k8s.io
      - apiextensions.k8s.io
      - apiregistration.k8s.io
      - apps
      - autoscaling
      - batch
      - discovery.k8s.io
      - events.k8s.io
      - networking.k8s.io
      - node.k8s.io
      - policy
      - rbac.authorization.k8s.io
      - scheduling.k8s.io
      - storage.k8s.io
      {{- range .Values.rbac.readGroups }}
      - {{ . }}
      {{- end }}
    resources: ["*"]
    verbs: [get, list, watch]
  {{- end }}
  {{- if not .Values.cluster.namespaces }}
  {{- with .Values.rbac.clusterRules }}{{ toYaml . | nindent 2 }}{{ end }}
  {{- end }}
{{- range .Values.cluster.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ . | quote }}
  labels: {{- include "refloat.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name | quote }}}
subjects: {{ toJson $subjects }}
{{- else }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "refloat.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name | quote }}}
subjects: {{ toJson $subjects }}
{{- end }}
{{- if .Values.cluster.impersonate }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}:impersonate
  labels: {{- include "refloat.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [users, groups]
    resourceNames: {{ toJson .Values.rbac.impersonateNames }}
    verbs: [impersonate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}:impersonate
  labels: {{- include "refloat.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ $name }}:impersonate"}
subjects: {{ toJson $subjects }}
{{- end }}
{{- if .Values.cluster.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}:cluster
  labels: {{- include "refloat.labels" . | nindent 4 }}
rules:
  # The UID of kube-system is what tells this cluster from any other.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  # When an API is added or removed. Without this, Refloat polls discovery.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list, watch]
  # Whether a DaemonSet's pod is on a dead node.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  # Whether a claim's class exists and lets it grow.
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get, list]
  {{- with .Values.rbac.clusterRules }}{{ toYaml . | nindent 2 }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}:cluster
  labels: {{- include "refloat.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ $name }}:cluster"}
subjects: {{ toJson $subjects }}
{{- end }}
{{- end }}
