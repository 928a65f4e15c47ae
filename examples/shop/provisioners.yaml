# Stateless services run on spot where they can, and on either architecture.
apiVersion: tenon.sh/v1alpha1
kind: Provisioner
metadata: {name: general}
spec:
  requirements:
    - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}
    - {key: kubernetes.io/arch, operator: In, values: [amd64, arm64]}
    - {key: karpenter.k8s.aws/instance-family, operator: In, values: [c6a, m6a, c7g, m7g]}
    - {key: karpenter.k8s.aws/instance-cpu, operator: In, values: ["2", "4", "8"]}
  limits: {cpu: "200"}
  disruption:
    consolidateAfter: 20m
    budgets: [{nodes: 30%}]
---
# The database has on-demand nodes to itself, which are never consolidated.
apiVersion: tenon.sh/v1alpha1
kind: Provisioner
metadata: {name: data}
spec:
  requirements:
    - {key: karpenter.k8s.aws/instance-family, operator: In, values: [r6a, r6i]}
  labels: {role: data}
  taints: [{key: role, value: data, effect: NoSchedule}]
  disruption: {consolidateAfter: Never}
