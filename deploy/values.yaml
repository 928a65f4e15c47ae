# Required. The cluster's name in EKS. tenon tags its instances with it.
clusterName: ""

image:
  # Required. No image is published, so build one as docs/operating.md says, and push it to this repository.
  repository: ""
  # Defaults to the chart's appVersion.
  tag: ""
  # A digest such as sha256:..., to use instead of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # The names of image pull Secrets.
  pullSecrets: []

# Only log and count what tenon would do. This runs one replica, with read-only permissions and no priority class.
dryRun: false

# The AWS region. Defaults to the one that Pod Identity or IRSA sets in the pod's environment.
region: ""
# The name or URL of the SQS queue that receives interruption notices.
# Without it, tenon cannot drain a spot node before EC2 reclaims it.
interruptionQueue: ""

# The service account is named after the release.
# With IRSA, set the annotation eks.amazonaws.com/role-arn. Pod Identity needs no annotation.
serviceAccount:
  annotations: {}

# Allow tenon to patch Deployments. It needs that only for those annotated with tenon.sh/surge-before-evict.
surgeBeforeEvict: true

# Give the leader's lease the API server's priority level for leader elections, so that it is renewed under any load.
flowSchema: true

crds:
  # Refuse to install or upgrade while the cluster's CRDs differ from the chart's. Helm never upgrades CRDs.
  check: true
  # Forbid deleting the CRDs while the release is installed. Deleting the Machine CRD would drain every node.
  protect: true

logs:
  # json or text.
  format: json
  # error, warn, info, debug or trace.
  level: info

monitoring:
  # Create a PodMonitor, and a PrometheusRule with the alerts. Both need the Prometheus Operator's CRDs.
  podMonitor: false
  alerts: false
  # Create a ConfigMap with the dashboard, and with the label that Grafana's sidecar looks for.
  dashboard: false
  # Extra labels for these three objects, in case your Prometheus selects them by label.
  labels: {}

# One replica is the leader, and the others are standbys. Each needs a separate node.
replicas: 2
priorityClassName: system-cluster-critical
resources:
  requests: {cpu: 500m, memory: 512Mi}
  limits: {memory: 2Gi}
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - {key: CriticalAddonsOnly, operator: Exists}
# Use the node's resolver, because the cluster's DNS pods may be waiting for tenon to launch a node.
dnsPolicy: Default
podLabels: {}
podAnnotations: {}

# Extra arguments for `tenon run`, such as --cluster-endpoint, and extra settings for its container, such as HTTPS_PROXY.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
