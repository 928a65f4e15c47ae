# Apply crds/ and rbac.yaml first. Set the image, the cluster's name and the region.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tenon
  namespace: tenon
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: tenon}
  strategy:
    # Each replica takes a node of its own, and there may be no third.
    rollingUpdate: {maxUnavailable: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tenon}
    spec:
      serviceAccountName: tenon
      priorityClassName: system-cluster-critical
      # The cluster's DNS may be waiting for a node that only tenon can bring.
      dnsPolicy: Default
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
      affinity:
        # Never on a node of its own making: if those all went, nothing would bring them back.
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: tenon.sh/provisioner, operator: DoesNotExist}
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: tenon}
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: tenon}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: tenon
          image: registry.example/tenon:0.1.0
          args: [run, --cluster-name=my-cluster, "--listen=0.0.0.0:8080", --log-format=json]
          env:
            - {name: AWS_REGION, value: us-east-1}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tenon
  namespace: tenon
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: tenon}
