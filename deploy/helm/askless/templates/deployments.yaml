{{- range $name, $service := .Values.services }}
{{- $it := list $ $name }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "askless.metadata" $it | nindent 2 }}
spec:
  {{- if not (include "askless.scaler" $it) }}
  replicas: {{ $service.replicas }}
  {{- end }}
  {{- if eq $service.image "gpu" }}
  # There may be no second GPU for a new pod beside the old one.
  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  {{- end }}
  selector:
    matchLabels:
      {{- include "askless.selector" $it | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "askless.selector" $it | nindent 8 }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9100"
    spec:
      {{- include "askless.pod" $ | nindent 6 }}
      serviceAccountName: {{ $.Release.Name | quote }}
      terminationGracePeriodSeconds: {{ add (include "askless.stopSeconds" $it) 30 }}
      {{- range $key, $value := pick $service "nodeSelector" "tolerations" "affinity" }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "askless.selector" $it | nindent 14 }}
      containers:
        - name: {{ $name }}
          {{- include "askless.container" (list $ $service.image) | nindent 10 }}
          args: [serve, {{ $service.serve | default $name }}]
          env:
            {{- $settings := include "askless.settings" $it | fromYaml }}
            {{- range $key, $value := mergeOverwrite $settings $.Values.env ($service.env | default dict) }}
            - {name: {{ $key }}, value: {{ quote $value }}}
            {{- end }}
            {{- $own := ternary (list "database-url" "admin-key") list (eq $name "store") }}
            {{- range concat (list "broker-url" "service-token") $own }}
            {{- include "askless.secret" (list $ .) | nindent 12 }}
            {{- end }}
          {{- with $.Values.storage.existingSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: metrics, containerPort: 9100}
            {{- if eq $name "gateway" }}
            - {name: http, containerPort: 8000}
            {{- else if $service.callers }}
            - {name: grpc, containerPort: 50051}
            {{- end }}
          # Over HTTP, since the kubelet's gRPC probes cannot speak TLS.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
            failureThreshold: 6
          {{- if or (eq $name "gateway") $service.callers }}
          # Callers take a moment to learn that a pod is leaving.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          {{- end }}
          resources: {{ toJson $service.resources }}
          volumeMounts:
            - {name: scratch, mountPath: /tmp, subPath: tmp}
            - {name: scratch, mountPath: /encoders, subPath: encoders}
            {{- if $.Values.storage.existingClaim }}
            - {name: files, mountPath: /files}
            {{- end }}
            {{- if $.Values.tls.existingSecret }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
            {{- range $.Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: scratch, emptyDir: {sizeLimit: {{ $.Values.scratchSize }}}}
        {{- with $.Values.storage.existingClaim }}
        - {name: files, persistentVolumeClaim: {claimName: {{ quote . }}}}
        {{- end }}
        {{- with $.Values.tls.existingSecret }}
        - {name: tls, secret: {secretName: {{ quote . }}, defaultMode: 288}}  # 0440
        {{- end }}
        {{- range $.Values.volumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "askless.metadata" $it | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "askless.selector" $it | nindent 6 }}
{{- end }}
