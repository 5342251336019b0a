{{- if .Values.networkPolicy.enabled }}
{{- $shared := .Values.networkPolicy.egress | default list }}
{{- $byRole := and .Values.storage.url (not .Values.storage.existingSecret) }}
{{- $role := $byRole | empty | ternary list (.Values.networkPolicy.roleEgress | default list) }}
{{- range $name, $service := .Values.services }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "askless.metadata" (list $ $name) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "askless.selector" (list $ $name) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- /* An empty `from` would admit everybody. */}}
    {{- with $.Values.networkPolicy.metricsFrom }}
    - ports: [{port: 9100}]
      from: {{ toJson . }}
    {{- end }}
    {{- if and (eq $name "gateway") $.Values.networkPolicy.gatewayFrom }}
    - ports: [{port: 8000}]
      from: {{ toJson $.Values.networkPolicy.gatewayFrom }}
    {{- end }}
    {{- with $service.callers }}
    - ports: [{port: 50051}]
      from:
        {{- range . }}
        - podSelector:
            matchLabels:
              {{- include "askless.selector" (list $ .) | nindent 14 }}
        {{- end }}
    {{- end }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports: [{port: 50051}]
      to:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: askless
              app.kubernetes.io/instance: {{ $.Release.Name | quote }}
    {{- range concat $shared $role ($service.egress | default list) }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
---
# A hook, since the migration runs before anything else is installed or upgraded.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "askless.metadata" (list $ "migrate") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  podSelector:
    matchLabels:
      {{- include "askless.selector" (list $ "migrate") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- range concat $shared (.Values.services.store.egress | default list) }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
