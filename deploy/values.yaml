# Required. The cluster's name in EKS, which its instances are tagged with.
clusterName: ""

image:
  # Required. No image is published: build the Dockerfile, and push it here.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  # Such as sha256:..., in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # The names of Secrets.
  pullSecrets: []

# Log and count what would be done. It runs one replica, of ordinary priority, that is allowed only to read.
dryRun: false

# By default, the region that Pod Identity or IRSA puts in the pod's environment.
region: ""
# The SQS queue of interruption notices, by name or URL. Without one, spot instances go with no drain.
interruptionQueue: ""

# The service account has the release's name. Pod Identity needs nothing here, and IRSA eks.amazonaws.com/role-arn.
serviceAccount:
  annotations: {}

# Lets tenon patch Deployments, which only those annotated tenon.sh/surge-before-evict need.
surgeBeforeEvict: true

crds:
  # Refuse to install or upgrade while the cluster's CRDs differ from the chart's. Helm never upgrades them.
  check: true
  # Refuse the CRDs' deletion while the release is installed. Deleting the Machines' would drain every node.
  protect: true

logs:
  # json or text.
  format: json
  # error, warn, info, debug or trace.
  level: info

monitoring:
  # A PodMonitor and a PrometheusRule. They need the Prometheus Operator's CRDs.
  podMonitor: false
  alerts: false
  # A ConfigMap with the label that Grafana's sidecar looks for.
  dashboard: false
  # Labels of all three, for a Prometheus that selects by label.
  labels: {}

# One leads. Each takes a node of its own.
replicas: 2
priorityClassName: system-cluster-critical
resources:
  requests: {cpu: 500m, memory: 512Mi}
  limits: {memory: 2Gi}
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - {key: CriticalAddonsOnly, operator: Exists}
# The node's resolver, since the cluster's DNS may be waiting for a node that only tenon can bring.
dnsPolicy: Default
podLabels: {}
podAnnotations: {}

# Added to `tenon run` and to its container, as for --cluster-endpoint or HTTPS_PROXY.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
