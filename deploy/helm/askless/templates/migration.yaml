# A migration that fails stops the upgrade before any pod is replaced.
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "askless.metadata" (list $ "migrate") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata:
      labels:
        {{- include "askless.selector" (list $ "migrate") | nindent 8 }}
    spec:
      {{- include "askless.pod" $ | nindent 6 }}
      restartPolicy: Never
      {{- range $key, $value := pick .Values.services.store "nodeSelector" "tolerations" }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      containers:
        - name: migrate
          {{- include "askless.container" (list $ "slim") | nindent 10 }}
          args: [migrate]
          env:
            {{- range $key, $value := mergeOverwrite dict .Values.env (.Values.services.store.env | default dict) }}
            - {name: {{ $key }}, value: {{ quote $value }}}
            {{- end }}
            {{- include "askless.secret" (list $ "database-url") | nindent 12 }}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: scratch, emptyDir: {}}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
