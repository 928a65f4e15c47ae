# What every random cluster has in common.
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: bank, labels: {guarded: "yes"}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: lab, labels: {guarded: "yes"}}}
  - apiVersion: v1
    kind: LimitRange
    metadata: {name: defaults, namespace: bank}
    spec:
      limits: [{type: Container, defaultRequest: {cpu: 700m}, default: {memory: 5Gi}}]
  - apiVersion: node.k8s.io/v1
    kind: RuntimeClass
    metadata: {name: sandbox}
    handler: sandbox
    overhead: {podFixed: {cpu: 450m, memory: 1Gi}}
    scheduling:
      nodeSelector: {tier: gold}
      tolerations: [{key: dedicated, value: b}]
  - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 100, preemptionPolicy: Never}
  - apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
    provisioner: ebs.csi.aws.com
    volumeBindingMode: WaitForFirstConsumer
  - apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata: {name: zonal}
    provisioner: ebs.csi.aws.com
    volumeBindingMode: WaitForFirstConsumer
    allowedTopologies:
      - matchLabelExpressions: [{key: topology.ebs.csi.aws.com/zone, values: [us-east-1b, us-east-1c]}]
  - {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: immediate}, provisioner: ebs.csi.aws.com}
