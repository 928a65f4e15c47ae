# Every option of the chart that needs no CRD of the Prometheus Operator.
clusterName: shop
image:
  repository: registry.example/tenon
  digest: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
  pullSecrets: [registry]
region: eu-west-1
interruptionQueue: https://sqs.example/123456789012/notices
serviceAccount:
  annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::123456789012:role/tenon"}
surgeBeforeEvict: false
crds: {check: false, protect: false}
logs: {format: text, level: debug}
monitoring:
  dashboard: true
  labels: {release: prometheus}
replicas: 3
priorityClassName: ""
tolerations: []
dnsPolicy: ClusterFirst
podLabels: {team: platform}
podAnnotations: {prometheus.io/scrape: "true"}
extraArgs: [--cluster-endpoint=https://api.example, --cluster-ca-file=/ca/ca.crt, --service-cidr=10.100.0.0/16]
extraEnv: [{name: NO_PROXY, value: api.example}]
extraVolumes: [{name: ca, configMap: {name: kube-root-ca.crt}}]
extraVolumeMounts: [{name: ca, mountPath: /ca}]
