# The values of the chart of version 0.1.0.
clusterName: ""

image:
  repository: ""
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

dryRun: false

region: ""
interruptionQueue: ""

serviceAccount:
  annotations: {}

surgeBeforeEvict: true

crds:
  check: true
  protect: true

logs:
  format: json
  level: info

monitoring:
  podMonitor: false
  alerts: false
  dashboard: false
  labels: {}

replicas: 2
priorityClassName: system-cluster-critical
resources:
  requests: {cpu: 500m, memory: 512Mi}
  limits: {memory: 2Gi}
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - {key: CriticalAddonsOnly, operator: Exists}
dnsPolicy: Default
podLabels: {}
podAnnotations: {}

extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
