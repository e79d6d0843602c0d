image:
  # An image built from deploy/Dockerfile.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Where people reach Refloat, such as https://refloat.example.com.
# Empty means http://localhost:8000, through `kubectl port-forward`.
publicUrl: ""

# Empty: one pod, with SQLite and its keys on a volume.
# Set: several pods, with PostgreSQL and Valkey. It names a Secret of yours whose keys become
# environment variables. That holds at least
# REFLOAT_DATABASE_URL, REFLOAT_BROKER_URL, REFLOAT_SIGNING_KEY and REFLOAT_ENCRYPTION_KEYS.
existingSecret: ""

# Further settings that are not secret, by name: see docs/configuration.md.
settings: {}
# A Secret of yours with further settings, such as REFLOAT_OIDC_CLIENT_SECRET.
settingsSecret: ""

# The volume of the one pod. `helm uninstall` keeps it. SQLite needs a disk, not NFS.
persistence:
  size: 10Gi
  # Empty means the cluster's default class.
  storageClass: ""
  # A claim of yours, in place of the chart's.
  existingClaim: ""

# The one pod keeps its volumes but does not run Refloat, so that you can restore or move its data.
maintenance: false

# The cluster that Refloat is installed in.
cluster:
  # False leaves it out, and grants the service account nothing.
  add: true
  name: in-cluster
  # Only these namespaces, which must exist. Empty means all.
  namespaces: []
  # secret or configmap, as HELM_DRIVER.
  storageDriver: secret
  # Removing a namespace from the list makes Refloat forget its releases. The upgrade fails if that
  # would lose the only copy of a troubled release's last good revision, unless this is true.
  force: false
  # Run each plan as its proposer, so that your RBAC decides: see docs/clusters.md.
  impersonate: false
  impersonationPrefix: "refloat:"

rbac:
  # read-only: shows releases and causes; cannot rehearse or carry out a recovery.
  # recovery: may write any object in reach, as Helm could.
  # none: you bind the service account yourself.
  mode: read-only
  # In recovery mode: may also write roles and bindings that grant more than it has itself.
  escalate: false
  # With cluster.impersonate: the users and groups that it may impersonate, each with the prefix.
  # Empty means any, which amounts to cluster-admin whatever cluster.namespaces says.
  impersonateNames: []
  # In read-only mode: the API groups of custom resources that it may read.
  readGroups:
    - helm.toolkit.fluxcd.io
    - helm.cattle.io
    - fleet.cattle.io
  # Further RBAC rules, which hold in the whole cluster whatever cluster.namespaces says.
  clusterRules: []

serviceAccount:
  annotations: {}

# The one pod.
serve:
  resources:
    requests: {cpu: 200m, memory: 512Mi}
    limits: {memory: 2Gi}
# The several pods.
web:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
mirror:
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 1Gi}
worker:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 1Gi}
jobs:
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 512Mi}

service:
  type: ClusterIP
  port: 80

ingress:
  # Its host is that of publicUrl.
  enabled: false
  className: ""
  annotations: {}
  tlsSecret: ""

networkPolicy:
  enabled: false
  # Who may connect, as in a NetworkPolicy: your ingress controller and Prometheus.
  # Empty means nobody; `kubectl port-forward` still works.
  from: []
  # Where the pods may connect to, as in a NetworkPolicy. Empty means anywhere.
  egress: []

podDisruptionBudget:
  # For several pods: a drain takes only one of each kind at a time.
  enabled: false

# These two need the Prometheus operator. Its selectors may ask for labels.
serviceMonitor:
  # Needs REFLOAT_METRICS_TOKEN in settingsSecret or, without that, in existingSecret.
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

backup:
  enabled: false
  # A claim of yours, for the files.
  existingClaim: ""
  schedule: "0 3 * * *"
  # How many files stay.
  keep: 14
  # Puts the keys into each file, which then needs the care of the clusters' Secrets.
  withKeys: false

# For every pod. Mount the kubeconfigs of further clusters here.
volumes: []
volumeMounts: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
