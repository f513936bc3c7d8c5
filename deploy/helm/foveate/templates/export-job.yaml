{{- if and .Values.models.exports .Values.models.claim }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "foveate.name" . }}-export
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
spec:
  backoffLimit: 2
  template:
    spec:
      {{- include "foveate.pod" . | nindent 6 }}
      restartPolicy: Never
      containers: {{- include "foveate.exports" . | nindent 8 }}
      volumes:
        {{- include "foveate.modelsVolume" . | nindent 8 }}
        - {name: tmp, emptyDir: {}}
{{- end }}
