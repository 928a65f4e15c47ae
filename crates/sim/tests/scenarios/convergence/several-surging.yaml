# Once both old pods are gone, the spread constraint keeps the surge's second new pod pending.
apiVersion: tenon.sh/v1alpha1
kind: Provisioner
metadata: {name: general}
spec:
  aws: {volumeSize: 40Gi}
  disruption:
    budgets:
    - {nodes: 10%}
    consolidateAfter: 5m
  limits: {nodes: 3}
  registrationTimeout: 5m
  requirements:
  - key: node.kubernetes.io/instance-type
    operator: In
    values: [c5.large, c5.xlarge, m5.large, m5.xlarge, m5.2xlarge, r5.large]
  - key: karpenter.sh/capacity-type
    operator: In
    values: [on-demand]
  seating: true
  startupTaints:
  - {effect: NoSchedule, key: example.com/starting}
  weight: 0
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  annotations: {tenon.sh/surge-before-evict: 'true'}
  name: web
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector:
              matchLabels: {app: web}
            topologyKey: kubernetes.io/hostname
      containers:
      - name: web
        resources:
          requests: {cpu: 1500m, memory: 6Gi}
      topologySpreadConstraints:
      - labelSelector:
          matchLabels: {app: web}
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations: {tenon.sh/surge-before-evict: 'true'}
  name: api
spec:
  replicas: 3
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
      - name: api
        resources:
          requests: {cpu: 500m, memory: 3Gi}
      topologySpreadConstraints:
      - labelSelector:
          matchLabels: {app: api}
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
      tolerations:
      - {operator: Exists}
---
apiVersion: tenon.sh/v1alpha1
kind: Scenario
metadata: {name: several-surging}
spec:
  endsAtRest: true
  steps:
  - at: 0s
    delete: {kind: Provisioner, name: general}
  - at: 263s
    scale: {replicas: 0, workload: web}
  - at: 330s
    leak: {cluster: other}
  - at: 343s
    restart: {clockAhead: 89s}
  - at: 343s
    trip: {fault: crashBefore, skip: 0}
  - at: 389s
    leak: {cluster: other}
  - at: 419s
    apiOutage: {for: 211s}
  - at: 539s
    apply:
      apiVersion: tenon.sh/v1alpha1
      kind: Provisioner
      metadata: {name: general}
      spec:
        aws: {volumeSize: 40Gi}
        disruption:
          budgets:
          - {nodes: '2'}
          consolidateAfter: 2m
        limits: {nodes: 3}
        registrationTimeout: 15m
        requirements:
        - key: node.kubernetes.io/instance-type
          operator: In
          values: [c5.large, c5.xlarge, m5.large, m5.xlarge, m5.2xlarge, r5.large]
        - key: karpenter.sh/capacity-type
          operator: In
          values: [spot, on-demand]
        seating: true
        weight: 0
  - at: 602s
    zoneOutage: {for: 325s, zone: us-east-1a}
  - at: 662s
    neverRegister: {for: 48s, instances: 100}
  - at: 691s
    scale: {replicas: 2, workload: api}
  - at: 691s
    clockJump: {ahead: 81s}
  - at: 751s
    loseMachine: {nodes: 1}
  - at: 887s
    zoneOutage: {for: 151s, zone: us-east-1c}
