# A replacement in a new zone changes where a spread pod may go, so the room planned for it cannot be used.
apiVersion: tenon.sh/v1alpha1
kind: Provisioner
metadata: {name: general}
spec:
  aws: {volumeSize: 20Gi}
  disruption:
    budgets:
    - {nodes: '1'}
    consolidateAfter: 30s
  limits: {}
  registrationTimeout: 5m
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
apiVersion: tenon.sh/v1alpha1
kind: Provisioner
metadata: {name: spare}
spec:
  aws: {volumeSize: 20Gi}
  disruption:
    budgets:
    - {nodes: 10%}
    consolidateAfter: Never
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
  weight: 10
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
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
      topologySpreadConstraints:
      - labelSelector:
          matchLabels: {app: web}
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: api}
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
          requests: {cpu: 250m, memory: 6Gi}
---
apiVersion: tenon.sh/v1alpha1
kind: Scenario
metadata: {name: new-zone}
spec:
  endsAtRest: true
  steps:
  - at: 0s
    scale: {replicas: 3, workload: web}
  - at: 211s
    rollout: {workload: web}
  - at: 282s
    rollout: {workload: web}
  - at: 317s
    apply:
      apiVersion: tenon.sh/v1alpha1
      kind: Provisioner
      metadata: {name: spare}
      spec:
        aws: {volumeSize: 20Gi}
        disruption:
          budgets:
          - {nodes: 50%}
          consolidateAfter: 30s
        limits: {}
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
  - at: 365s
    splitBrain: {for: 267s}
  - at: 632s
    deleteMachine: {nodes: 1}
