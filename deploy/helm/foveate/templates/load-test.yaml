{{- if .Values.loadTest.enabled }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "foveate.name" . }}-load
  annotations:
    helm.sh/hook: test
spec:
  backoffLimit: 0
  template:
    spec:
      {{- include "foveate.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: load
          image: {{ quote .Values.image }}
          args:
            - load
            - --server={{ include "foveate.name" . }}.{{ .Release.Namespace }}.svc:50051
            {{- if .Values.tls.secret }}
            - --ca=/tls/ca.crt
            {{- end }}
            {{- if .Values.tls.mutual }}
            - --cert=/tls/tls.crt
            - --key=/tls/tls.key
            {{- end }}
            {{- toStrings .Values.loadTest.args | toYaml | nindent 12 }}
          {{- include "foveate.token" . | nindent 10 }}
          resources:
            requests: {cpu: "1", memory: 256Mi}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.tls.secret }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
          {{- include "foveate.container" . | nindent 10 }}
      volumes: {{- include "foveate.volumes" . | nindent 8 }}
{{- end }}
