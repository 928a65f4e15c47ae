# With seating off, the scheduler fills a replacement with other pods than it was bought for.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 4
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        resources:
          requests: {cpu: 250m, memory: 1Gi}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  annotations: {tenon.sh/surge-before-evict: 'true'}
  name: api
spec:
  replicas: 4
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
      - name: api
        resources:
          requests: {cpu: 250m, memory: 3Gi}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      containers:
      - name: agent
        resources:
          requests: {cpu: 100m, memory: 128Mi}
      tolerations:
      - {operator: Exists}
---
apiVersion: tenon.sh/v1alpha1
kind: Scenario
metadata: {name: unheld-replacement}
spec:
  endsAtRest: true
  steps:
  - at: 0s
    scale: {replicas: 6, workload: api}
  - at: 6s
    apply:
      apiVersion: tenon.sh/v1alpha1
      kind: Provisioner
      metadata: {name: general}
      spec:
        aws: {volumeSize: 20Gi}
        disruption:
          budgets:
          - {nodes: '2'}
          consolidateAfter: 2m
        limits: {}
        registrationTimeout: 5m
        requirements:
        - key: node.kubernetes.io/instance-type
          operator: In
          values: [c5.large, c5.xlarge, m5.large, m5.xlarge, m5.2xlarge, r5.large]
        - key: karpenter.sh/capacity-type
          operator: In
          values: [on-demand]
        seating: false
        weight: 0
  - at: 225s
    scale: {replicas: 1, workload: web}
  - at: 628s
    zoneOutage: {for: 1000s, zone: us-east-1c}
  - at: 658s
    deleteMachine: {nodes: 1}
  - at: 658s
    neverRegister: {for: 322s, instances: 2}
  - at: 839s
    scale: {replicas: 1, workload: web}
  - at: 1149s
    refuseLaunches: {for: 504s}
