# Provisioners and Machines as version 0.1.0 stores them at 07:00, with every field and every phase.
apiVersion: v1
kind: List
items:
  - apiVersion: tenon.sh/v1alpha1
    kind: Provisioner
    metadata: {name: general}
    spec:
      weight: 0
      kubelet: {}
      registrationTimeout: 15m
      seating: true
      pricing: {nodeFee: 0.0}
      disruption:
        consolidateAfter: Never
        minSavingPerPod: 0.005
        maxAge: Never
        repairAfter: 10m
        atLimit: Wait
        budgets: [{nodes: 100%}]
      aws: &general-aws
        instanceProfile: nodes
        imageFamily: AL2023
        volumeSize: 20Gi
        network: {prefixDelegation: false, reservedEnis: 0, podEni: false}
    status:
      conditions:
        - &ready
          type: Ready
          status: "True"
          reason: Resolved
          message: ""
          observedGeneration: 1
          lastTransitionTime: &earlier "2026-07-01T06:00:00.123456789Z"
        - {<<: *ready, type: Scaling, reason: NotBackingOff}
        - {<<: *ready, type: LivePrices, reason: Fetched}
      usage: {nodes: 11, capacity: {cpu: "22", memory: 88Gi}}
      costPerHour: 0.96
      resolved:
        subnets: &subnets [{id: subnet-00000000000000001, zone: us-east-1a, freeAddresses: 65519}]
        securityGroups: &groups [sg-00000000000000001]
        images: [{id: ami-00000000000001000, architecture: amd64, nvidia: false}]
      lastGoodScaleUp: *earlier

  - apiVersion: tenon.sh/v1alpha1
    kind: Provisioner
    metadata: {name: full}
    spec:
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [spot]}
        - {key: karpenter.k8s.aws/instance-cpu, operator: Gt, values: ["1"]}
        - {key: karpenter.k8s.aws/instance-gpu-count, operator: DoesNotExist}
        - {key: example.com/tier, operator: In, values: [gold, silver]}
      labels: {team: data}
      taints: &taints [{key: dedicated, value: data, effect: NoSchedule}]
      startupTaints: [&starting {key: example.com/starting, effect: NoExecute}]
      weight: -3
      limits: {cpu: "100", memory: 1Ti, nodes: "20"}
      resources: {example.com/fuse: "10"}
      kubelet: &kubelet
        maxPods: 20
        kubeReserved: {cpu: 250m}
        systemReserved: {memory: 512Mi}
        evictionHard: {memory.available: 500Mi, nodefs.available: 15%}
        clusterDNS: [172.20.0.10]
      registrationTimeout: 1h30m
      seating: false
      pricing: {discounts: [{family: m5, percent: 30}], nodeFee: 0.025}
      spareRoom: [{pods: 1, requests: {cpu: 100m}}]
      disruption:
        consolidateAfter: Never
        minSavingPerPod: 0.01
        maxAge: 720h
        repairAfter: 1m30s
        atLimit: DrainFirst
        budgets: [{nodes: "3"}, {nodes: 50%, schedule: 0 9 * * mon-fri, duration: 8h, timeZone: Europe/Berlin}]
      aws: &full-aws
        instanceProfile: data-nodes
        imageFamily: Bottlerocket
        images: [{id: ami-00000000000001100}]
        subnets: [{tags: {tier: private}}]
        securityGroups: [{id: sg-00000000000000001}]
        volumeSize: 100Gi
        blockDevices:
          - {deviceName: /dev/xvdc, volumeSize: 1Ti, volumeType: io2, iops: 4000, kmsKeyId: key, snapshotId: snap-1}
          - {deviceName: /dev/xvdd, volumeSize: 10Gi, volumeType: gp3, throughput: 250}
        userData: "[settings]\nmotd = 'hello'\n"
        network: {prefixDelegation: true, reservedEnis: 1, podEni: true}
        tags: {owner: data}
    status:
      conditions:
        - *ready
        - {<<: *ready, type: Scaling, status: "False", reason: LaunchFailed, message: scale-up failed}
        - {<<: *ready, type: LivePrices, status: "False", reason: Estimated, message: no answer}
      usage: {nodes: 1, capacity: &large {cpu: "2", memory: 8Gi}}
      costPerHour: 0.0612
      resolved:
        subnets: *subnets
        securityGroups: *groups
        images: [{id: ami-00000000000001100, architecture: amd64}]
      backoff:
        cause: LaunchFailed
        message: scale-up failed
        failures: 4
        failedAt: &now "2026-07-01T07:00:00Z"
        retryAt: &later "2026-07-01T07:30:00Z"
        generation: 1
      lastGoodScaleUp: *earlier
      unavailable:
        offerings: [{instanceType: m5.xlarge, zone: us-east-1b, capacityType: spot, failures: 2, until: *later}]
        quotas: [{familyClass: standard, capacityType: spot, refusedVcpus: 8, usedVcpus: 2, failures: 1, until: *later}]
        subnets: [{subnet: subnet-00000000000000003, until: *later}]
      launching: [{machine: full-unwritten, capacity: *large, at: *now}]
      disrupting: [{machine: full-departed, capacity: *large, at: *now}]
      learned: [{instanceType: m5.xlarge, estimated: {memory: 14Gi}, allocatable: {memory: 13Gi}}]
      misses:
        - workload: default/batch
          footprint: 0123456789abcdef
          machines: [full-departed]
          message: the node has too little memory
          at: *now
          generation: 1

  - &machine
    apiVersion: tenon.sh/v1alpha1
    kind: Machine
    metadata: &metadata
      # A Machine is named after its token, and the daemon would store a second one if it found none of that name.
      name: general-notyets-0
      labels: {tenon.sh/provisioner: general}
      finalizers: [tenon.sh/termination]
    spec: &spec
      decidedAt: *now
      provisionerGeneration: 1
      planned: &offering {instanceType: m5.large, zone: us-east-1a, capacityType: on-demand}
      maxCapacity: *large
      index: 0
      launch: &launch
        token: notyetsent
        count: 1
        provisioner: general
        capacityType: on-demand
        overrides:
          - &override
            instanceType: m5.large
            zone: us-east-1a
            subnet: subnet-00000000000000001
            image: ami-00000000000001000
        node:
          labels: {karpenter.sh/nodepool: general, tenon.sh/provisioner: general}
          taints: []
          startupTaints: [{key: tenon.sh/held, effect: NoSchedule}]
          kubelet: {}
          securityGroups: *groups
          aws: *general-aws
    status:
      phase: Launching
      since: *now
      seats: &seats [{workload: default/web, footprint: fedcba9876543210, count: 1}]

  - <<: *machine
    metadata: {<<: *metadata, name: general-registering}
    spec: &launched {<<: *spec, decidedAt: *earlier, launch: {<<: *launch, token: sent, count: 10}}
    status:
      phase: Registering
      since: *now
      seats: *seats
      instance: &instance
        <<: *offering
        id: i-01
        subnet: subnet-00000000000000001
        image: ami-00000000000001000
        pricePerHour: 0.096
        capacity: *large
        launchedAt: *now

  - <<: *machine
    metadata: {<<: *metadata, name: general-initializing}
    spec: {<<: *launched, index: 1}
    status:
      phase: Initializing
      since: *now
      instance: {<<: *instance, id: i-02, privateDnsName: node-02}
      node: node-02
      seats: *seats
      serves: expiry

  - <<: *machine
    metadata: {<<: *metadata, name: general-seating}
    spec: {<<: *launched, index: 2}
    status:
      phase: Seating
      since: *now
      instance: {<<: *instance, id: i-03, privateDnsName: node-03}
      node: node-03
      seats: *seats
      seatedBy: {daemon: tenon-7d9c-old, since: *now}

  - <<: *machine
    metadata: {<<: *metadata, name: general-running}
    spec: {<<: *launched, index: 3}
    status:
      phase: Running
      since: *earlier
      instance: &old {<<: *instance, id: i-04, privateDnsName: node-04, launchedAt: *earlier}
      node: node-04

  - <<: *machine
    metadata: {<<: *metadata, name: general-cancelled}
    spec: {<<: *launched, index: 4}
    status:
      phase: Running
      since: *earlier
      instance: {<<: *old, id: i-05, privateDnsName: node-05}
      node: node-05
      message: no room came for its pods

  - <<: *machine
    metadata: {<<: *metadata, name: general-replacing}
    spec: {<<: *launched, index: 5}
    status:
      phase: Replacing
      since: *now
      instance: {<<: *old, id: i-06, privateDnsName: node-06}
      node: node-06
      departure: {reason: Expired, id: expiry, replacements: [general-initializing]}
      message: it has reached its deadline

  - <<: *machine
    metadata: {<<: *metadata, name: general-draining}
    spec: {<<: *launched, index: 6}
    status:
      phase: Draining
      since: *now
      instance: {<<: *old, id: i-07, privateDnsName: node-07}
      node: node-07
      departure: {reason: Underused, id: saving}
      message: its pods cost less elsewhere

  - <<: *machine
    metadata: {<<: *metadata, name: general-detaching}
    spec: {<<: *launched, index: 7}
    status:
      phase: Detaching
      since: *now
      instance: {<<: *old, id: i-08, privateDnsName: node-08}
      node: node-08
      departure: {reason: Empty, id: emptiness}
      message: it runs no workload

  - <<: *machine
    metadata: {<<: *metadata, name: general-terminating}
    spec: {<<: *launched, index: 8}
    status:
      phase: Terminating
      since: *now
      instance: {<<: *old, id: i-09}
      failure: NotRegistered
      message: it has not registered a node after 15m

  - <<: *machine
    metadata: {<<: *metadata, name: general-gone}
    spec: {<<: *launched, index: 9}
    status: {phase: Gone, since: *now, failure: InsufficientCapacity, message: EC2 has no capacity}

  - <<: *machine
    metadata: {<<: *metadata, name: full-running, labels: {tenon.sh/provisioner: full}}
    spec:
      <<: *launched
      planned: {<<: *offering, capacityType: spot}
      launch:
        token: full
        count: 1
        provisioner: full
        capacityType: spot
        overrides: [{<<: *override, image: ami-00000000000001100, maxPods: 20}]
        node:
          labels: {karpenter.sh/nodepool: full, tenon.sh/provisioner: full, team: data, example.com/tier: gold}
          taints: *taints
          startupTaints: [*starting]
          kubelet: *kubelet
          securityGroups: *groups
          aws: *full-aws
    status:
      phase: Running
      since: *earlier
      instance:
        <<: *old
        id: i-10
        privateDnsName: node-10
        capacityType: spot
        image: ami-00000000000001100
        pricePerHour: 0.0612
      node: node-10
