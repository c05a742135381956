{{- define "drover.name" -}}
{{ .Release.Name | trunc 58 | trimSuffix "-" }}
{{- end }}

{{- define "drover.selector" -}}
app.kubernetes.io/name: drover
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "drover.metadata" -}}
name: {{ include "drover.name" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "drover.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "drover.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "drover.name" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
