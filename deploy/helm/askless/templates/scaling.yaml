{{- range $name, $service := .Values.services }}
{{- $it := list $ $name }}
{{- $scaler := include "askless.scaler" $it }}
{{- if eq $scaler "queue" }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "askless.metadata" $it | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ include "askless.name" $it }}}
  minReplicaCount: {{ $service.scaling.min }}
  maxReplicaCount: {{ $service.scaling.max }}
  pollingInterval: 5
  cooldownPeriod: {{ $.Values.keda.cooldownSeconds }}
  triggers:
    # The store's count, not the length of Redis's list, which a running job has already left.
    - type: metrics-api
      metadata:
        url: http://{{ include "askless.name" (list $ "store") }}.{{ $.Release.Namespace }}.svc:9100/metrics
        format: prometheus
        valueLocation: askless_live_jobs{queue="{{ $service.scaling.queue }}"}
        targetValue: "1"
{{- else if eq $scaler "cpu" }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "askless.metadata" $it | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "askless.name" $it }}}
  minReplicas: {{ $service.scaling.min }}
  maxReplicas: {{ $service.scaling.max }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $service.scaling.cpu }}}
{{- end }}
{{- end }}
