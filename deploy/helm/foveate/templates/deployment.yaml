apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "foveate.name" . }}
  labels: {{- include "foveate.selector" . | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "foveate.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "foveate.selector" . | nindent 8 }}
    spec:
      {{- include "foveate.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds .Values.graceSeconds 15 }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      {{- with .Values.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "foveate.selector" . | nindent 14 }}
      {{- if and .Values.models.exports (not .Values.models.claim) }}
      initContainers: {{- include "foveate.exports" . | nindent 8 }}
      {{- end }}
      containers:
        - name: foveate
          image: {{ quote .Values.image }}
          args:
            - serve
            - /models
            - --host=0.0.0.0
            - --health-port=50052
            - --drain-seconds={{ .Values.drainSeconds }}
            - --grace-seconds={{ .Values.graceSeconds }}
            {{- if .Values.tls.secret }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- else if .Values.tls.mutual }}
            {{- fail "tls.mutual needs tls.secret" }}
            {{- end }}
            {{- if .Values.tls.mutual }}
            - --tls-client-ca=/tls/ca.crt
            {{- end }}
            {{- range $name, $value := .Values.settings }}
            {{- /* As JSON, because Helm prints a million as 1e+06. */}}
            - {{ printf "--%s=%s" $name (ternary (toString $value) (toJson $value) (kindIs "string" $value)) | quote }}
            {{- end }}
          {{- include "foveate.token" . | nindent 10 }}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: health, containerPort: 50052}
            - {name: metrics, containerPort: 9090}
          # The kubelet's probes have no TLS and no token, so they have a port of their own.
          startupProbe:
            grpc: {port: 50052}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: {{ div .Values.startupSeconds 2 }}
          readinessProbe:
            grpc: {port: 50052}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            grpc: {port: 50052, service: liveness}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.tls.secret }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
          {{- include "foveate.container" . | nindent 10 }}
      volumes:
        {{- include "foveate.modelsVolume" . | nindent 8 }}
        {{- include "foveate.volumes" . | nindent 8 }}
