{{- /*
Kubernetes gives leader elections their own share of the API server only in kube-system. Elsewhere the lease would
queue behind the daemon's own bindings and evictions, and the leader would step down in the middle of a burst.
*/}}
{{- if and .Values.flowSchema (not .Values.dryRun) -}}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ .Release.Name }}-leader-election
  labels: {{ include "tenon.labels" . }}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: [{{ .Release.Namespace }}]
          verbs: [create, get, update]
{{- end }}
