apiVersion: v1
kind: Service
metadata:
  {{- include "drover.metadata" . | nindent 2 }}
spec:
  # Only the leader listens for the autoscaler, which tries each address in turn.
  clusterIP: None
  selector:
    {{- include "drover.selector" . | nindent 4 }}
  ports:
    {{- if .Values.autoscaler.enabled }}
    - {name: grpc, port: 8086}
    {{- end }}
    - {name: metrics, port: 8087}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "drover.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "drover.selector" . | nindent 6 }}
{{- end }}
