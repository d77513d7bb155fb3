# No image is published. Build the Dockerfile, and push it to a registry of yours.
image:
  repository: wavegate
  # The chart's appVersion unless set.
  tag: ""
  # sha256:…, which outranks the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret that you create. Each of its keys becomes an environment variable: the forge's credentials,
# and REDIS_PASSWORD (letters and digits) or, with an outside Redis, WAVEGATE_REDIS_URL.
existingSecret: wavegate

# wavegate.server.yml, without `listen` and `dataDirectory`.
config: {}
  # publicUrl: https://wavegate.example.com
  # clusters:
  #   staging: { inCluster: true }
  # projects:
  #   shop:
  #     repositories: [github.com/acme/shop]
  #     destinations: [{ cluster: staging, namespace: shop-staging }]
# For other clusters: a Secret whose key `config` is a kubeconfig. Only the workers mount it, at /etc/wavegate/kube.
kubeconfigSecret: ""

# Workers cut helm and kustomize off from the network with `unshare -rn`, which RuntimeDefault seccomp may refuse.
#   required:    they render only where that works, and run Unconfined unless workers.seccompProfile is set.
#                The Baseline and Restricted Pod Security Standards refuse Unconfined.
#   best-effort: they run under RuntimeDefault, and render with the network open where it cannot be cut.
renderIsolation: required

logLevel: info

server:
  replicas: 1
  resources:
    requests: { cpu: 50m, memory: 192Mi }
    limits: { memory: 512Mi }

# Reviews and rollouts have pods of their own, so that a heavy pull request cannot starve a rollout.
workers:
  # Such as { type: Localhost, localhostProfile: wavegate.json }.
  seccompProfile: {}
  # A further Secret of variables that only the rollout workers get, such as SOPS keys.
  rolloutSecret: ""
  review:
    replicas: 1
    resources:
      requests: { cpu: 250m, memory: 512Mi }
      limits: { memory: 4Gi }
  rollout:
    replicas: 1
    resources:
      requests: { cpu: 100m, memory: 512Mi }
      limits: { memory: 4Gi }

redis:
  # With false, the Secret's WAVEGATE_REDIS_URL names an outside one, which must persist and never evict.
  bundled: true
  image: redis:7.4.6-alpine
  storage: 2Gi
  # The cluster's default unless set.
  storageClass: ""
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { memory: 1Gi }

# The workers' rights in this cluster. They get none unless config.clusters has one with `inCluster: true`.
rbac:
  # Set to false if the state namespace exists already.
  createStateNamespace: true
  # Where they may deploy. Each must exist.
  namespaces: []
  # What they may deploy there, by API group. "core" is the unnamed group, and null removes a group.
  resources:
    core: [configmaps, persistentvolumeclaims, pods, secrets, serviceaccounts, services]
    apps: [daemonsets, deployments, statefulsets]
    autoscaling: [horizontalpodautoscalers]
    batch: [cronjobs, jobs]
    networking.k8s.io: [ingresses, networkpolicies]
    policy: [poddisruptionbudgets]
  # Lets them read Argo CD's and Flux's objects, workloads and pod logs in all namespaces, to follow those controllers.
  follow: false
  # The accounts that projects name in `serviceAccount`, as namespace:name.
  impersonate: []
  # Rules for the whole cluster, as in a ClusterRole.
  clusterRules: []

# The workers' account.
serviceAccount:
  create: true
  # RELEASE-worker unless set.
  name: ""
  # For a cloud's workload identity.
  annotations: {}

ingress:
  # No Ingress unless set.
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

# For the server and the workers.
extraEnv: []
podAnnotations: {}
extraVolumes: []
extraVolumeMounts: []
initContainers: []
# One without a labelSelector spreads each component's own pods.
topologySpreadConstraints: []
podDisruptionBudget:
  # One for each component. Set minAvailable in place of maxUnavailable if you prefer.
  enabled: false
  maxUnavailable: 1

# For the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# For every pod.
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podLabels: {}
# A null runAsUser leaves the user, the group and fsGroup to the platform, as OpenShift needs.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
