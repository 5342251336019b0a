{{/* The helpers below take (list $ NAME), where NAME is a key of `services`, or "migrate". */}}

{{- define "askless.name" -}}
{{ (first .).Release.Name }}-{{ last . }}
{{- end }}

{{- define "askless.selector" -}}
app.kubernetes.io/name: askless
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "askless.metadata" -}}
name: {{ include "askless.name" . }}
labels:
  {{- include "askless.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
{{- end }}

{{/* (list $ TARGET) */}}
{{- define "askless.container" -}}
{{- $ := first . -}}
{{- $repository := required "Set image.repository." $.Values.image.repository -}}
image: "{{ $repository }}:{{ $.Values.image.tag | default $.Chart.AppVersion }}-{{ last . }}"
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "askless.pod" -}}
automountServiceAccountToken: false
# A Service's variables, such as ASKLESS_PORT, would be read as settings.
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* (list $ KEY): the setting that the Secret's key is named after. */}}
{{- define "askless.secret" -}}
- name: ASKLESS_{{ last . | upper | replace "-" "_" }}
  valueFrom:
    secretKeyRef:
      name: {{ required "Set existingSecret." (first .).Values.existingSecret | quote }}
      key: {{ last . }}
{{- end }}

{{/* The settings that are no secret, as a YAML map. */}}
{{- define "askless.settings" -}}
{{- $ := first . -}}
{{- $storage := $.Values.storage -}}
{{- if eq (empty $storage.url) (empty $storage.existingClaim) -}}
{{- fail "Set one of storage.url and storage.existingClaim." -}}
{{- end -}}
{{- if and $storage.url (not (hasPrefix "s3://" $storage.url)) -}}
{{- fail "storage.url must start with s3://; a folder needs storage.existingClaim." -}}
{{- end -}}
ASKLESS_STORAGE_URL: {{ $storage.url | default "/files" | quote }}
ASKLESS_HOST: 0.0.0.0
ASKLESS_PORT: 8000
ASKLESS_LISTEN: 0.0.0.0:50051
ASKLESS_METRICS_PORT: 9100
ASKLESS_STOP_SECONDS: {{ include "askless.stopSeconds" . }}
{{- range list "store" "scoring" "rules" }}
ASKLESS_{{ upper . }}_ADDRESS: dns:///{{ include "askless.name" (list $ .) }}:50051
{{- end }}
{{- with $.Values.ingress.host }}
ASKLESS_PUBLIC_URL: {{ print "https://" . | quote }}
{{- end }}
{{- if $.Values.tls.existingSecret }}
ASKLESS_TLS_CERTIFICATE: /tls/tls.crt
ASKLESS_TLS_KEY: /tls/tls.key
ASKLESS_TLS_CA: /tls/ca.crt
{{- end }}
{{- end }}

{{- define "askless.stopSeconds" -}}
{{ (get (first .).Values.services (last .)).stopSeconds | default 10 }}
{{- end }}

{{/* What sets the number of replicas: "queue", "cpu" or nothing. */}}
{{- define "askless.scaler" -}}
{{- $scaling := (get (first .).Values.services (last .)).scaling | default dict -}}
{{- if and (first .).Values.keda.enabled $scaling.queue }}queue{{ else if $scaling.cpu }}cpu{{ end -}}
{{- end }}
