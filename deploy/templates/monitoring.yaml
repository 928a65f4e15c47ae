{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "tenon.monitoringLabels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{ include "tenon.labels" . }}
  podMetricsEndpoints:
    - port: http
{{- end }}
{{- /* A dry run has no leader, and makes no pod's wait shorter. */}}
{{- if and .Values.monitoring.alerts (not .Values.dryRun) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "tenon.monitoringLabels" . | nindent 4 }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-dashboard
  namespace: {{ .Release.Namespace }}
  labels: {{- merge (include "tenon.monitoringLabels" . | fromYaml) (dict "grafana_dashboard" "1") | toYaml | nindent 4 }}
data:
  tenon.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
