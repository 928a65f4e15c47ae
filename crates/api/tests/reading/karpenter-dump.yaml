apiVersion: v1
items:
- apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata:
    annotations:
      karpenter.sh/nodepool-hash: "6821555240594823858"
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"karpenter.sh/v1","kind":"NodePool"}
    creationTimestamp: "2026-03-02T10:00:00Z"
    generation: 3
    name: gpu
    resourceVersion: "81234"
    uid: 0b6f6b0e-5d0c-4d55-9f0e-3c1f0a6d2b11
  spec:
    disruption:
      budgets:
      - nodes: 20%
      - duration: 8h0m0s
        nodes: "0"
        schedule: 0 9 * * mon-fri
      consolidateAfter: 30s
      consolidationPolicy: WhenEmptyOrUnderutilized
    limits:
      cpu: 1k
      memory: 1000Gi
      nvidia.com/gpu: 8
    template:
      metadata:
        creationTimestamp: null
        labels:
          approved: "yes"
          build: "0123"
      spec:
        expireAfter: 168h0m0s
        nodeClassRef:
          group: karpenter.k8s.aws
          kind: EC2NodeClass
          name: bottlerocket
        requirements:
        - key: kubernetes.io/arch
          operator: In
          values:
          - amd64
        - key: karpenter.sh/capacity-type
          operator: In
          values:
          - on-demand
        startupTaints:
        - effect: NoExecute
          key: node.cilium.io/agent-not-ready
          value: "true"
        taints:
        - effect: NoSchedule
          key: nvidia.com/gpu
    weight: 10
  status:
    conditions:
    - lastTransitionTime: "2026-03-02T10:00:05Z"
      message: ""
      reason: Ready
      status: "True"
      type: Ready
    resources:
      cpu: "8"
      nodes: "2"
- apiVersion: karpenter.k8s.aws/v1
  kind: EC2NodeClass
  metadata:
    annotations:
      karpenter.k8s.aws/ec2nodeclass-hash-version: v4
    finalizers:
    - karpenter.k8s.aws/termination
    name: bottlerocket
    uid: 7c1d2a90-0f43-4b7e-8a55-2f9b1e6c4d22
  spec:
    amiSelectorTerms:
    - alias: bottlerocket@v1.40.0
    blockDeviceMappings:
    - deviceName: /dev/xvdb
      ebs:
        deleteOnTermination: true
        encrypted: true
        kmsKeyID: alias/nodes
        throughput: 500
        volumeSize: 200Gi
        volumeType: gp3
      rootVolume: true
    detailedMonitoring: false
    kubelet:
      evictionHard:
        memory.available: 5%
      maxPods: 58
      systemReserved:
        cpu: 100m
    metadataOptions:
      httpEndpoint: enabled
      httpProtocolIPv6: disabled
      httpPutResponseHopLimit: 1
      httpTokens: required
    role: nodes
    securityGroupSelectorTerms:
    - name: cluster
    - id: sg-0b
    subnetSelectorTerms:
    - tags:
        tier: '*'
    tags:
      owner: ml
    userData: |
      [settings.kubernetes]
        image-gc-high-threshold-percent = 80
  status:
    amis:
    - id: ami-0a
      name: bottlerocket-aws-k8s-1.34-nvidia-x86_64-v1.40.0
      requirements:
      - key: karpenter.k8s.aws/instance-gpu-count
        operator: Exists
    instanceProfile: shop_1234567890
    securityGroups:
    - id: sg-0a
      name: cluster
    - id: sg-0b
      name: database
    subnets:
    - id: subnet-0a
      zone: us-east-1a
kind: List
metadata:
  resourceVersion: ""
