{{- if .Values.fleets }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "drover.metadata" . | nindent 2 }}
data:
  {{- range $name, $fleet := .Values.fleets }}
  {{ $name | quote }}: {{ kindIs "string" $fleet | ternary $fleet (toYaml $fleet) | toJson }}
  {{- end }}
{{- end }}
