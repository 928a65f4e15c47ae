apiVersion: v1
kind: Namespace
metadata:
  name: tenon
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tenon
  namespace: tenon
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenon
rules:
  # What decides where pods may run, and whether they may be evicted.
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, storageclasses]
    verbs: [list, watch]

  # tenon's own records.
  - apiGroups: [tenon.sh]
    resources: [provisioners]
    verbs: [list, watch]
  - apiGroups: [tenon.sh]
    resources: [provisioners/status]
    verbs: [patch]
  - apiGroups: [tenon.sh]
    resources: [machines]
    verbs: [list, watch, create, patch, delete]

  # Labelling, tainting and removing nodes.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch, delete]
  # Seating and draining pods. tenon cannot create or delete one.
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # Only for Deployments annotated tenon.sh/surge-before-evict. Remove this rule if there are none.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tenon
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tenon}
subjects:
  - {kind: ServiceAccount, name: tenon, namespace: tenon}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tenon
  namespace: tenon
rules:
  # Leader election. RBAC cannot limit `create` to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [tenon]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tenon
  namespace: tenon
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tenon}
subjects:
  - {kind: ServiceAccount, name: tenon, namespace: tenon}
