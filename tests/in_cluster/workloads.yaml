apiVersion: tenon.sh/v1alpha1
kind: Provisioner
metadata: {name: general}
spec:
  requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot]}]
  # A kubelet may set the first label, and would refuse to start with the second.
  labels: {team: shop, node-role.kubernetes.io/shop: "true"}
  taints: [{key: team, value: shop, effect: PreferNoSchedule}]
  kubelet: {maxPods: 12, kubeReserved: {cpu: 200m, memory: 700Mi}, evictionHard: {memory.available: 200Mi}}
  # So that the number of nodes follows from the number of pods.
  resilience: {maxNodeShare: 100%, maxSpotPoolShare: 100%}
  aws: {instanceProfile: nodes}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs}
spec:
  selector: {matchLabels: {app: logs}}
  template:
    metadata: {labels: {app: logs}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: main, image: "registry.example/busybox:1", resources: {requests: {cpu: 100m}}}]
---
# Two of its pods fill a node. Each takes five seconds to shut down, and then exits with status 0.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      nodeSelector: {team: shop}
      containers:
        - name: main
          image: registry.example/busybox:1
          command: [sh, -c, "trap 'sleep 5; echo shut down >/dev/termination-log; exit 0' TERM; sleep infinity & wait"]
          resources: {requests: {cpu: 800m}}
