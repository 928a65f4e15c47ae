# Every action that a Scenario had in version 0.1.0, with every field and keyword.
{apiVersion: tenon.sh/v1alpha1, kind: Provisioner, metadata: {name: general}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {replicas: 0, template: {spec: {containers: [{name: main}]}}}
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Node, metadata: {name: web}}
  - {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: &pod {containers: [{name: main}]}}
  - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 0}}
  - {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {template: {spec: *pod}}}
  - {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: cache}, spec: {template: {spec: *pod}}}
  - {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {template: {spec: *pod}}}
  - {apiVersion: batch/v1, kind: Job, metadata: {name: report}, spec: {template: {spec: *pod}}}
---
apiVersion: tenon.sh/v1alpha1
kind: Scenario
metadata: {name: everything}
spec:
  duration: 1s
  endsAtRest: false
  steps:
    - {at: 1s, scale: {workload: default/web, replicas: 2}}
    - {at: 1s, rollout: {workload: web}}
    - {at: 1s, apply: {apiVersion: tenon.sh/v1alpha1, kind: Provisioner, metadata: {name: other}}}
    - {at: 1s, invalidate: {provisioner: other}}
    - {at: 1s, deleteMachine: {nodes: 1, zone: us-east-1a, provisioner: general, hosting: web}}
    - {at: 1s, deleteNode: {}}
    - {at: 1s, loseMachine: {}}
    - {at: 1s, protect: {}}
    - {at: 1s, noCapacity: {instanceType: m5.large, zone: us-east-1a, capacityType: spot, for: 1m}}
    - {at: 1s, quota: {familyClass: standard, capacityType: on-demand, vcpus: 8, for: 1m}}
    - {at: 1s, fullSubnet: {zone: us-east-1a, addresses: 1, for: 1m}}
    - {at: 1s, shortLaunches: {most: 1, for: 1m}}
    - {at: 1s, refuseLaunches: {provisioner: general, for: 1m}}
    - {at: 1s, dnsDelay: {delay: 1m, for: 1m}}
    - {at: 1s, reuseAddresses: {for: 1m}}
    - {at: 1s, newImage: {}}
    - {at: 1s, bootTime: {time: 1m, jitter: 10s, for: 1m}}
    - {at: 1s, neverRegister: {provisioner: general, instances: 1, for: 1m}}
    - {at: 1s, smallAllocatable: {instanceType: m5.large, percent: 10, for: 1m}}
    - {at: 1s, strayTaint: {key: a, value: b, effect: NoSchedule, for: 1m}}
    - {at: 1s, interrupt: {}}
    - {at: 1s, rebalance: {}}
    - {at: 1s, scheduledChange: {}}
    - {at: 1s, stop: {}}
    - {at: 1s, vanish: {}}
    - {at: 1s, notReady: {for: 1m}}
    - {at: 1s, zoneOutage: {zone: us-east-1a, for: 1m}}
    - {at: 1s, leak: {cluster: other}}
    - {at: 1s, strayMessages: {}}
    - {at: 1s, ec2Outage: {percent: 50, for: 1m}}
    - {at: 1s, throttle: {percent: 50, for: 1m}}
    - {at: 1s, lostReplies: {percent: 50, for: 1m}}
    - {at: 1s, failTerminations: {for: 1m}}
    - {at: 1s, laggingReads: {delay: 1m, for: 1m}}
    - {at: 1s, partialReads: {percent: 50, for: 1m}}
    - {at: 1s, apiOutage: {for: 1m}}
    - {at: 1s, conflicts: {percent: 50, for: 1m}}
    - {at: 1s, watchLag: {delay: 1s, of: pods, for: 1m}}
    - {at: 1s, watchLag: {delay: 1s, of: nodes, for: 1m}}
    - {at: 1s, watchLag: {delay: 1s, of: machines, for: 1m}}
    - {at: 1s, watchLag: {delay: 1s, of: provisioners, for: 1m}}
    - {at: 1s, watchLag: {delay: 1s, of: others, for: 1m}}
    - {at: 1s, watchBreak: {for: 1m}}
    - {at: 1s, restart: {clockAhead: 1s, clockBehind: 2s, for: 1m}}
    - {at: 1s, clockJump: {ahead: 1s, behind: 2s}}
    - {at: 1s, standby: {}}
    - {at: 1s, splitBrain: {for: 1m}}
    - {at: 1s, hostDaemon: {workload: web}}
    - {at: 1s, trip: {fault: crashBefore, skip: 1}}
    - {at: 1s, trip: {fault: crashAfter, skip: 1}}
    - {at: 1s, trip: {fault: fail, skip: 1}}
    - {at: 1s, trip: {fault: loseReply, skip: 1}}
    - {at: 1s, trip: {fault: stall, skip: 1}}
    - {at: 1s, trip: {fault: hang, skip: 1}}
    - {at: 1s, trip: {fault: fail, call: createMachine}}
    - {at: 1s, trip: {fault: fail, call: updateMachine}}
    - {at: 1s, trip: {fault: fail, call: removeMachine}}
    - {at: 1s, trip: {fault: fail, call: machineVersions}}
    - {at: 1s, trip: {fault: fail, call: updateProvisioner}}
    - {at: 1s, trip: {fault: fail, call: patchNode}}
    - {at: 1s, trip: {fault: fail, call: removeNode}}
    - {at: 1s, trip: {fault: fail, call: podsOn}}
    - {at: 1s, trip: {fault: fail, call: bind}}
    - {at: 1s, trip: {fault: fail, call: nominate}}
    - {at: 1s, trip: {fault: fail, call: evict}}
    - {at: 1s, trip: {fault: fail, call: restart}}
    - {at: 1s, trip: {fault: fail, call: publish}}
    - {at: 1s, trip: {fault: fail, call: lease}}
    - {at: 1s, trip: {fault: fail, call: putLease}}
    - {at: 1s, trip: {fault: fail, call: catalog}}
    - {at: 1s, trip: {fault: fail, call: resolve}}
    - {at: 1s, trip: {fault: fail, call: launch}}
    - {at: 1s, trip: {fault: fail, call: describe}}
    - {at: 1s, trip: {fault: fail, call: list}}
    - {at: 1s, trip: {fault: fail, call: terminate}}
    - {at: 1s, trip: {fault: fail, call: notices}}
    - {at: 1s, trip: {fault: fail, call: acknowledge}}
    - {at: 1s, trip: {fault: fail, call: tidy}}
    - {at: 1s, delete: {kind: Provisioner, name: other}}
    - {at: 1s, delete: {kind: Node, name: web}}
    - {at: 1s, delete: {kind: PodDisruptionBudget, name: web}}
    - {at: 1s, delete: {kind: DaemonSet, name: agent}}
    - {at: 1s, delete: {kind: ReplicaSet, name: cache}}
    - {at: 1s, delete: {kind: StatefulSet, name: db}}
    - {at: 1s, delete: {kind: Job, name: report}}
    - {at: 1s, delete: {kind: Pod, name: web}}
    - {at: 1s, delete: {kind: Deployment, name: web}}
