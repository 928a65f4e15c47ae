# The first replacements turn out too small, and the disruption must wait for the next.
apiVersion: tenon.sh/v1alpha1
kind: Provisioner
metadata: {name: general}
spec:
  aws: {volumeSize: 20Gi}
  disruption:
    budgets:
    - {nodes: '2'}
    consolidateAfter: 30s
  limits: {cpu: 12}
  registrationTimeout: 15m
  requirements:
  - key: node.kubernetes.io/instance-type
    operator: In
    values: [c5.large, c5.xlarge, m5.large, m5.xlarge, m5.2xlarge, r5.large]
  - key: karpenter.sh/capacity-type
    operator: In
    values: [on-demand]
  seating: true
  weight: 0
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations: {tenon.sh/surge-before-evict: 'true'}
  name: web
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        resources:
          requests: {cpu: '3', memory: 1Gi}
      topologySpreadConstraints:
      - labelSelector:
          matchLabels: {app: web}
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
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
          requests: {cpu: '1', memory: 256Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: queue}
spec:
  replicas: 1
  selector:
    matchLabels: {app: queue}
  template:
    metadata:
      labels: {app: queue}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector:
              matchLabels: {app: queue}
            topologyKey: kubernetes.io/hostname
      containers:
      - name: queue
        resources:
          requests: {cpu: 250m, memory: 6Gi}
      topologySpreadConstraints:
      - labelSelector:
          matchLabels: {app: queue}
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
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
---
apiVersion: tenon.sh/v1alpha1
kind: Scenario
metadata: {name: small-replacement}
spec:
  endsAtRest: true
  steps:
  - at: 1s
    fullSubnet: {for: 385s, zone: us-east-1c}
  - at: 459s
    invalidate: {provisioner: general}
  - at: 519s
    clockJump: {ahead: 72s}
  - at: 852s
    apply:
      apiVersion: tenon.sh/v1alpha1
      kind: Provisioner
      metadata: {name: general}
      spec:
        aws: {volumeSize: 20Gi}
        disruption:
          budgets:
          - {nodes: '1'}
          consolidateAfter: 2m
        limits: {}
        registrationTimeout: 5m
        requirements:
        - key: node.kubernetes.io/instance-type
          operator: In
          values: [c5.large, c5.xlarge, m5.large, m5.xlarge, m5.2xlarge, r5.large]
        - key: karpenter.sh/capacity-type
          operator: In
          values: [spot]
        seating: false
        weight: 0
  - at: 861s
    apply:
      apiVersion: tenon.sh/v1alpha1
      kind: Provisioner
      metadata: {name: spare}
      spec:
        aws: {volumeSize: 40Gi}
        disruption:
          budgets:
          - {nodes: '1'}
          consolidateAfter: 5m
        limits: {}
        registrationTimeout: 15m
        requirements:
        - key: node.kubernetes.io/instance-type
          operator: In
          values: [c5.large, c5.xlarge, m5.large, m5.xlarge, m5.2xlarge, r5.large]
        - key: karpenter.sh/capacity-type
          operator: In
          values: [spot, on-demand]
        seating: true
        weight: 10
