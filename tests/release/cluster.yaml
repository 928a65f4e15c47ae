# Nodes and pods for some of the Machines in 0.1.0/stored.yaml, and a node of another manager.
apiVersion: v1
kind: List
items:
  - &node
    apiVersion: v1
    kind: Node
    metadata: &metadata
      name: node-04
      labels:
        node.kubernetes.io/instance-type: m5.large
        topology.kubernetes.io/zone: us-east-1a
        karpenter.sh/capacity-type: on-demand
        karpenter.sh/nodepool: general
        tenon.sh/provisioner: general
      annotations: {tenon.sh/expires-at: "2026-07-16T07:00:00Z"}
      finalizers: [tenon.sh/termination]
    spec: {providerID: "aws:///us-east-1a/i-04"}
    status:
      allocatable: {cpu: 1930m, memory: 6903Mi, pods: "29"}
      conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-07-01T06:00:00Z"}]
  - {<<: *node, metadata: {<<: *metadata, name: node-02}, spec: {providerID: "aws:///us-east-1a/i-02"}}
  - {<<: *node, metadata: {<<: *metadata, name: node-07}, spec: {providerID: "aws:///us-east-1a/i-07"}}
  - {<<: *node, metadata: {name: foreign}, spec: {providerID: "aws:///us-east-1a/i-99"}}

  - apiVersion: v1
    kind: Pod
    metadata:
      name: placed
      ownerReferences: &owner [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: "1", controller: true}]
    spec: {nodeName: node-04, containers: [{name: main, image: app, resources: {requests: {cpu: "1"}}}]}
  - apiVersion: v1
    kind: Pod
    metadata: {name: gated}
    spec: {schedulingGates: [{name: example.com/wait}], containers: [{name: main, image: app}]}
  - &pending
    apiVersion: v1
    kind: Pod
    metadata: {name: large, ownerReferences: *owner}
    spec: {containers: [{name: main, image: app, resources: {requests: {cpu: "7"}}}]}
    status: {conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
  - <<: *pending
    metadata: {name: huge}
    spec: {containers: [{name: main, image: app, resources: {requests: {cpu: "9999"}}}]}
