# Every field of a Provisioner, with a value that is not its default.
apiVersion: tenon.sh/v1alpha1
kind: Provisioner
metadata: {name: full}
spec:
  requirements:
    - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}
    - {key: karpenter.k8s.aws/instance-cpu, operator: Gt, values: ["2"]}
    - {key: karpenter.k8s.aws/instance-gpu-count, operator: DoesNotExist}
  labels: {team: web, example.com/empty: ""}
  taints: [{key: dedicated, value: web, effect: NoSchedule}]
  startupTaints: [{key: node.cilium.io/agent-not-ready, effect: NoExecute}]
  weight: -3
  limits: {cpu: 1000, memory: 4Ti, nodes: "100", nvidia.com/gpu: 8}
  resources: {hugepages-2Mi: 512Mi, example.com/fuse: 10}
  kubelet:
    maxPods: 110
    kubeReserved: {cpu: 250m}
    systemReserved: {memory: 1.5Gi}
    evictionHard: {memory.available: 500Mi, nodefs.available: 15%}
    clusterDNS: [10.0.0.10, "fd00::a"]
  registrationTimeout: 1h30m
  seating: false
  pricing: {discounts: [{family: m7i, percent: 30}], nodeFee: 0.025}
  resilience: {maxNodeShare: 25%, maxSpotPoolShare: 40%, maxZoneShare: 50%, maxPremium: {onDemand: 10%, spot: 20%}}
  disruption:
    consolidateAfter: Never
    minSavingPerPod: 0
    waitToEmpty: 20m
    maxAge: 7d
    repairAfter: 90s
    atLimit: DrainFirst
    budgets:
      - {nodes: 3}
      - {nodes: 0%, schedule: "0 9 * * mon-fri", duration: 8h, timeZone: Europe/Berlin}
  aws:
    instanceProfile: nodes
    imageFamily: Custom
    images: [{id: ami-0123456789abcdef0}]
    subnets: [{tags: {tier: private}}]
    securityGroups: [{id: sg-0123456789abcdef0}]
    volumeSize: 100Gi
    blockDevices:
      - {deviceName: /dev/xvdc, volumeSize: 1Ti, volumeType: io2, iops: 4000, kmsKeyId: key, snapshotId: snap-1}
      - {deviceName: /dev/xvdd, volumeSize: 10Gi, throughput: 250}
    userData: "#!/bin/sh\necho hello\n"
    network: {prefixDelegation: true, reservedEnis: 1, podEni: true}
    tags: {owner: web, karpenter.sh/discovery: shop}
