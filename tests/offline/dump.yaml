# A little of everything that a plan reads.
apiVersion: v1
kind: List
items:
  - {apiVersion: tenon.sh/v1alpha1, kind: Provisioner, metadata: {name: general}, spec: {limits: {cpu: 64, nodes: 9}}}
  - apiVersion: v1
    kind: Node
    metadata: {name: old, labels: {kubernetes.io/hostname: old, topology.kubernetes.io/zone: us-east-1a}}
    spec: {providerID: "aws:///us-east-1a/i-1", taints: [{key: a, effect: PreferNoSchedule}]}
    status:
      allocatable: {cpu: 1930m, memory: 7Gi, pods: 29}
      conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-07-01T00:00:00Z"}]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: db-0
      labels: {app: db}
      creationTimestamp: "2026-07-01T00:00:00Z"
      ownerReferences: [{kind: StatefulSet, name: db, controller: true}]
    spec: {nodeName: old, priority: 1, containers: [{name: main, resources: {requests: {cpu: 1, memory: 1Gi}}}]}
  - {apiVersion: v1, kind: LimitRange, metadata: {name: r}, spec: {limits: [{type: Container, default: {memory: 1Gi}}]}}
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: agent}
    spec: {template: {spec: {containers: [{name: main, resources: {limits: {cpu: 0.1}}}]}}}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: db}
    spec:
      replicas: 3
      ordinals: {start: 0}
      volumeClaimTemplates: [{metadata: {name: data}}]
      template:
        metadata: {labels: &db {app: db}}
        spec:
          containers: [{name: main, ports: [{containerPort: 1, hostPort: 1}], resources: {requests: {cpu: 1500m}}}]
          topologySpreadConstraints:
            - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, minDomains: 2, labelSelector: {matchLabels: *db}}
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: report}
    spec:
      parallelism: 2
      completions: 5
      template:
        spec:
          containers: [{name: main, resources: {requests: {cpu: 500m, memory: 2Gi}}}]
          affinity:
            podAntiAffinity:
              preferredDuringSchedulingIgnoredDuringExecution:
                - {weight: 5, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: *db}}}
    status: {succeeded: 1}
