{{- define "foveate.name" -}}
{{ ternary .Release.Name (printf "%s-foveate" .Release.Name) (contains "foveate" .Release.Name) | trunc 45 | trimSuffix "-" }}
{{- end }}

{{- define "foveate.selector" -}}
app.kubernetes.io/name: foveate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* What every pod needs for the restricted Pod Security level. */}}
{{- define "foveate.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "foveate.container" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "foveate.token" -}}
{{- with .Values.tokenSecret }}
env:
  - name: FOVEATE_TOKEN
    valueFrom:
      secretKeyRef: {name: {{ quote . }}, key: token}
{{- end }}
{{- end }}

{{- define "foveate.volumes" -}}
- {name: tmp, emptyDir: {}}
{{- with .Values.tls.secret }}
- {name: tls, secret: {secretName: {{ quote . }}}}
{{- end }}
{{- end }}

{{- define "foveate.modelsVolume" -}}
- name: models
{{- if .Values.models.claim }}
  persistentVolumeClaim: {claimName: {{ quote .Values.models.claim }}}
{{- else if .Values.models.volume }}
  {{- toYaml .Values.models.volume | nindent 2 }}
{{- else if .Values.models.exports }}
  emptyDir: {}
{{- else }}
  {{- fail "set models.claim, models.volume or models.exports" }}
{{- end }}
{{- end }}

{{/* A container for each export. Its arguments reach the shell as arguments, never as code. */}}
{{- define "foveate.exports" -}}
{{- range $name, $arguments := .Values.models.exports }}
- name: export-{{ regexReplaceAll "[^a-z0-9]+" (lower $name) "-" | trunc 50 | trimSuffix "-" }}
  image: {{ quote $.Values.models.exportImage }}
  command: [sh, -c, 'test -d "$0" || exec foveate export --out "$0" "$@"']
  args: {{ toJson (prepend (toStrings $arguments) (printf "/models/%s" $name)) }}
  resources: {{ toJson $.Values.models.exportResources }}
  volumeMounts: [{name: models, mountPath: /models}, {name: tmp, mountPath: /tmp}]
  {{- include "foveate.container" $ | nindent 2 }}
{{- end }}
{{- end }}
