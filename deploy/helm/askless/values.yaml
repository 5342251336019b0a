image:
  # Required. The chart pulls REPOSITORY:TAG-slim, -full and -gpu: deploy/Dockerfile's targets.
  repository: ""
  tag: ""  # Left empty, it is the chart's appVersion.
  pullSecrets: []

# Required: a Secret with the keys database-url, broker-url, service-token and admin-key.
existingSecret: ""

# Required: either `url` or `existingClaim`.
storage:
  url: ""  # s3://BUCKET/PREFIX
  existingSecret: ""  # AWS_* variables. Leave it out if the service account has a role.
  existingClaim: ""  # A ReadWriteMany volume.

# A Secret with tls.crt, tls.key and ca.crt turns on TLS between the services. The certificate
# must name RELEASE-store, RELEASE-scoring and RELEASE-rules.
tls:
  existingSecret: ""

# Variables for every service and the migration, such as ASKLESS_ENCODER or ASKLESS_LOG_LEVEL.
env: {}
# For every service, such as a volume that holds the encoder.
volumes: []
volumeMounts: []
# Each pod's disk for /tmp, which holds imports in progress and the copies of S3's files.
scratchSize: 20Gi

serviceAccount:
  annotations: {}

ingress:
  host: ""  # Left empty, there is no Ingress.
  className: ""
  tlsSecret: ""  # Left empty, the controller's default certificate serves.
  annotations: {}

keda:
  enabled: false
  cooldownSeconds: 300

networkPolicy:
  enabled: true
  # Who may reach the gateway: by default, any pod of the cluster.
  gatewayFrom:
    - namespaceSelector: {}
  # Who may read metrics. KEDA must.
  metricsFrom:
    - namespaceSelector:
        matchExpressions:
          - {key: kubernetes.io/metadata.name, operator: In, values: [monitoring, keda]}
  # Where every service may connect, beside DNS and each other: Redis and HTTPS. Narrow it with `to`.
  egress:
    - ports: [{port: 6379}, {port: 6380}, {port: 443}]
  # Where AWS hands out a role's credentials: EKS Pod Identity's agent, and the node's metadata.
  # It is open only with `storage.url` and no `storage.existingSecret`.
  roleEgress:
    - ports: [{port: 80}]
      to:
        - ipBlock: {cidr: 169.254.170.23/32}
        - ipBlock: {cidr: "fd00:ec2::23/128"}
        - ipBlock: {cidr: 169.254.169.254/32}

# A Deployment each. Its size follows `scaling.queue` where KEDA is on, else `scaling.cpu` (a
# percentage), else `replicas`. Each also takes env, egress, nodeSelector, tolerations and affinity.
services:
  gateway:
    image: slim
    replicas: 2
    scaling: {min: 2, max: 6, cpu: 70}
    resources:
      requests: {cpu: 500m, memory: 384Mi}
      limits: {memory: 1Gi}
  store:
    image: slim
    replicas: 2
    callers: [gateway, store, rules, routing, scoring, fitter, trainer]
    egress:
      - ports: [{port: 5432}]
    resources:
      requests: {cpu: 500m, memory: 1Gi}
      limits: {memory: 4Gi}
  rules:
    image: slim
    replicas: 2
    scaling: {min: 2, max: 6, cpu: 70, queue: rules}
    callers: [scoring]
    resources:
      requests: {cpu: 250m, memory: 384Mi}
      limits: {memory: 2Gi}
  routing:
    image: full
    replicas: 1
    resources:
      requests: {cpu: 250m, memory: 1Gi}
      limits: {memory: 4Gi}
  scoring:
    image: full
    replicas: 2
    callers: [gateway]
    resources:
      requests: {cpu: "1", memory: 2Gi}
      limits: {memory: 6Gi}
  # Each round's fit is short and needs no GPU, so it has trainers of its own that stay up.
  fitter:
    serve: trainer
    image: full
    replicas: 1
    env: {ASKLESS_QUEUES: fitting}
    resources:
      requests: {cpu: "1", memory: 2Gi}
      limits: {memory: 6Gi}
  trainer:
    image: gpu
    replicas: 1
    scaling: {min: 0, max: 4, queue: training}
    env: {ASKLESS_QUEUES: training}
    # Scaling in may pick a busy pod, which then has this long to end its job.
    stopSeconds: 600
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
    resources:
      requests: {cpu: "1", memory: 4Gi}
      limits: {memory: 8Gi, nvidia.com/gpu: 1}
