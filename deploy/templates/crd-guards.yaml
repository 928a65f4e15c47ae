{{- /* Under an old CRD, the API server would drop the fields that a newer daemon writes, and say nothing. */}}
{{- if .Values.crds.check }}
{{- range .Files.Get "crds/tenon.sh.yaml" | splitList "\n---\n" }}
{{- $wanted := fromYaml . }}
{{- $present := lookup $wanted.apiVersion $wanted.kind "" $wanted.metadata.name }}
{{- if and $present (ne (toJson $present.spec.versions) (toJson $wanted.spec.versions)) }}
{{- fail (print "the CRD " $wanted.metadata.name " differs from this chart's. First run: kubectl apply --server-side --force-conflicts --filename deploy/crds") }}
{{- end }}
{{- end }}
{{- end }}

{{- if and .Values.crds.protect (not .Values.dryRun) -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ .Release.Name }}-crds
  labels: {{ include "tenon.labels" . }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: ["*"]
        resources: [customresourcedefinitions]
        resourceNames: [machines.tenon.sh, provisioners.tenon.sh]
        operations: [DELETE]
  validations:
    - expression: "false"
      message: tenon would drain its nodes and terminate their instances. Uninstall it first.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .Release.Name }}-crds
  labels: {{ include "tenon.labels" . }}
spec:
  policyName: {{ .Release.Name }}-crds
  validationActions: [Deny]
{{- end }}
