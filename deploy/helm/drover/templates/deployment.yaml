{{- $name := include "drover.name" . }}
{{- $fleets := or .Values.fleets .Values.fleetsConfigMap }}
{{- $tls := and .Values.autoscaler.enabled (not .Values.autoscaler.insecure) }}
{{- if and .Values.fleets .Values.fleetsConfigMap }}
{{- fail "set fleets or fleetsConfigMap, not both" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "drover.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "drover.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "drover.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: {{ $name | quote }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      affinity: {{- toYaml .Values.affinity | nindent 8 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "drover.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: drover
          image: {{ printf "%s:%s" .Values.image.repository (toString .Values.image.tag) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --output=json
            - --http-listen=:8087
            - --in-cluster
            - --lease={{ .Release.Namespace }}/{{ $name }}
            - --refresh-interval={{ .Values.refreshInterval }}
            - --listen={{ .Values.autoscaler.enabled | ternary ":8086" "none" }}
            {{- if $tls }}
            - --tls-cert=/etc/drover/tls/tls.crt
            - --tls-key=/etc/drover/tls/tls.key
            - --tls-client-ca=/etc/drover/tls/ca.crt
            {{- else if .Values.autoscaler.enabled }}
            - --insecure
            {{- end }}
            {{- if $fleets }}
            - --file=/etc/drover/fleets
            {{- end }}
            {{- range .Values.nodeGroupAutoDiscovery }}
            - {{ printf "--node-group-auto-discovery=%s" . | quote }}
            {{- end }}
            {{- range .Values.nodes }}
            - {{ printf "--nodes=%s" . | quote }}
            {{- end }}
            {{- with .Values.region }}
            - {{ printf "--region=%s" . | quote }}
            {{- end }}
            {{- with .Values.project }}
            - {{ printf "--project=%s" . | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env: {{- toYaml .Values.env | nindent 12 }}
          ports:
            - {name: grpc, containerPort: 8086}
            - {name: metrics, containerPort: 8087}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            {{- if $tls }}
            - {name: tls, mountPath: /etc/drover/tls, readOnly: true}
            {{- end }}
            {{- if $fleets }}
            - {name: fleets, mountPath: /etc/drover/fleets, readOnly: true}
            {{- end }}
      volumes:
        {{- if $tls }}
        - name: tls
          secret:
            secretName: {{ .Values.autoscaler.tlsSecret | default (printf "%s-tls" $name) | quote }}
            defaultMode: 0440
        {{- end }}
        {{- if $fleets }}
        - name: fleets
          configMap: {name: {{ .Values.fleetsConfigMap | default $name | quote }}}
        {{- end }}
