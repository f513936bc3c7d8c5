apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "foveate.name" . }}
spec:
  maxUnavailable: {{ .Values.maxUnavailable }}
  selector:
    matchLabels: {{- include "foveate.selector" . | nindent 6 }}
{{- if .Values.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ include "foveate.name" . }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "foveate.name" . }}}
  minReplicas: {{ .Values.autoscaling.minReplicas }}
  maxReplicas: {{ .Values.autoscaling.maxReplicas }}
  # Not the queue alone, which is empty until the batches are full, nor CPU, which one call fills.
  metrics:
    - type: Pods
      pods:
        metric: {name: foveate_work_tokens}
        target: {type: AverageValue, averageValue: {{ toJson .Values.autoscaling.workTokens | quote }}}
{{- end }}
