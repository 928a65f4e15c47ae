# Stateless services run on spot where they can, and on either architecture.
apiVersion: tenon.sh/v1alpha1
kind: Provisioner
metadata: {name: general}
spec:
  requirements:
    - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}
    - {key: kubernetes.io/arch, operator: In, values: [amd64, arm64]}
    - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
  limits: {cpu: "200"}
  disruption:
    consolidateAfter: 10m
    budgets: [{nodes: 30%}]
---
# The database has on-demand nodes to itself, which are never consolidated.
apiVersion: tenon.sh/v1alpha1
kind: Provisioner
metadata: {name: data}
spec:
  requirements:
    - {key: karpenter.k8s.aws/instance-category, operator: In, values: [r]}
  labels: {role: data}
  taints: [{key: role, value: data, effect: NoSchedule}]
  disruption: {consolidateAfter: Never}
