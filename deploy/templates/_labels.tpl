{{/* The labels of every object, which also select the pods. */}}
{{- define "tenon.labels" -}}
{app.kubernetes.io/name: tenon, app.kubernetes.io/instance: {{ quote .Release.Name }}}
{{- end }}

{{/* The same, with those that Prometheus and Grafana select by. */}}
{{- define "tenon.monitoringLabels" -}}
{{ merge (include "tenon.labels" . | fromYaml) .Values.monitoring.labels | toYaml }}
{{- end }}
